"""Noise by name: draw noisy labels, or inputs, from clean ones."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING
from labelsieve.data.labels import one_per_row
from labelsieve.noise import instances, matrices, open_set
from labelsieve.noise.arrays import as_codes
from labelsieve.noise.class_maps import ClassMap, map_targets

READ_INPUTS = ("idn", "boundary")
REPLACE_INPUTS = ("open-set", "damaged")
_FIXED = {
    "symmetric": matrices.symmetric_matrix,
    "pair": matrices.pair_matrix,
    "uniform": matrices.uniform_matrix,
}
KINDS = (*_FIXED, "flip", "asymmetric", *READ_INPUTS, *REPLACE_INPUTS)
"""The kinds of noise, by name."""


@dataclass(frozen=True, eq=False)
class Noisy:
    """The result of `add_noise`.

    Attributes:
        codes: The noisy labels as int64, with -1 where there was none.
        wrong: A mask of the rows whose label was changed or whose input was replaced.
        rate: The expected share of wrong rows, which is what small-loss methods need.
        truth: The clean codes, with -1 for a replaced input, which has no class.
        transition: The T drawn from, for class-conditional noise.
        inputs: A changed copy of all inputs, for `open-set` and `damaged`.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import add_noise
        >>> noisy = add_noise(np.array([0, 1, -1]), ["cat", "dog"], "pair:1")
        >>> noisy.codes, noisy.wrong
        (array([ 1,  0, -1]), array([ True,  True, False]))
    """

    codes: np.ndarray
    wrong: np.ndarray
    rate: float
    truth: np.ndarray
    transition: np.ndarray | None = None
    inputs: np.ndarray | None = None


def parse_noise(noise: str) -> tuple[str, float]:
    """Split a noise's name into its kind and its rate.

    Args:
        noise: `KIND:RATE`, such as `"pair:0.3"`.

    Returns:
        One of `KINDS`, and a rate from 0 to 1.

    Examples:
        >>> from labelsieve.noise import parse_noise
        >>> parse_noise("pair:0.3")
        ('pair', 0.3)
    """
    kind, _, text = str(noise).partition(":")
    try:
        rate = float(text)
    except ValueError:
        rate = np.nan
    if kind not in KINDS or not 0 <= rate <= 1:
        raise InputError(
            f"Cannot use the noise {noise!r}. Write KIND:RATE, such as symmetric:0.2, with a "
            f"rate from 0 to 1 and one of these kinds: {', '.join(KINDS)}."
        )
    return kind, rate


def add_noise(
    codes: np.ndarray,
    classes: Sequence[Hashable],
    noise: str,
    random_state: Any = 0,
    *,
    inputs: Any = None,
    class_map: ClassMap | None = None,
    pool: Any = None,
    scale: float = 1.0,
) -> Noisy:
    """Add noise to class codes, and say what changed.

    Each kind ignores the arguments that it does not use.

    Args:
        codes: Each row's position in `classes`. A code of -1 (no label) stays.
        classes: The names of the classes.
        noise: `KIND:RATE`, such as `"pair:0.3"`.
        random_state: A seed or a NumPy generator; None gives other draws each time.
        inputs: One row of numbers, or one image, for each label; used unscaled. `idn`, `boundary`,
            `open-set` and `damaged` need them.
        class_map: For `asymmetric`: which class becomes which, in any form that `map_targets`
            takes.
        pool: For `open-set`: inputs that belong to none of the classes.
        scale: For `idn`: a factor on the inputs. More is sharper, and 0 makes all wrong classes as
            likely.

    Returns:
        A `Noisy` with the noisy labels, the clean ones and the mask of the wrong rows.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import add_noise
        >>> noisy = add_noise(np.arange(900) % 3, ["cat", "dog", "owl"], "pair:0.3")
        >>> noisy.rate
        0.3
        >>> noisy.transition[0]
        array([0.7, 0.3, 0. ])
        >>> bool(0.25 < noisy.wrong.mean() < 0.35)
        True
    """
    kind, rate = parse_noise(noise)
    classes, n_classes, rng = list(classes), len(classes), np.random.default_rng(random_state)
    matrices.check_noise(n_classes, rate)
    codes = as_codes(codes, n_classes)
    if kind in READ_INPUTS + REPLACE_INPUTS and np.shape(inputs)[:1] != codes.shape:
        raise InputError(f"The noise {kind} needs inputs=, with one row for each label.")
    if kind in REPLACE_INPUTS:
        wrong = open_set.choose_rows(codes, rate, rng)
        if kind == "damaged":
            inputs = open_set.damage_inputs(inputs, wrong, rng)
        else:
            inputs = open_set.replace_inputs(inputs, wrong, pool, rng)
        return Noisy(codes, wrong, rate, np.where(wrong, MISSING, codes), inputs=inputs)
    rows, transition = np.flatnonzero(codes != MISSING), None
    if kind in READ_INPUTS:
        if kind == "idn":
            chances = instances.idn_chances(codes, inputs, n_classes, rate, rng, scale)
        else:
            posterior = instances.linear_posterior(codes, inputs, n_classes)
            chances = instances.boundary_chances(codes, posterior, rate)
        noisy, kept = instances.draw_labels(chances, rng), chances[rows, codes[rows]]
    else:
        if kind == "asymmetric":
            targets = map_targets(classes, class_map)
            transition = matrices.asymmetric_matrix(n_classes, rate, targets)
        elif kind == "flip":
            transition = matrices.flip_matrix(n_classes, rate, rng)
        else:
            transition = _FIXED[kind](n_classes, rate)
        noisy, kept = flip(codes, transition, rng), transition.diagonal()[codes[rows]]
    expected = round(float(np.sum(1 - kept)) / max(1, len(rows)), 12)
    return Noisy(noisy, noisy != codes, expected, codes, transition)


def flip(codes: np.ndarray, transition: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Redraw each class code from its row of a transition matrix.

    Args:
        codes: Each row's class as a number from 0. A code of -1 (no label) stays.
        transition: T, whose rows sum to 1.
        rng: The source of randomness.

    Returns:
        The new codes.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.noise import flip
        >>> swap = np.array([[0, 1], [1, 0]])
        >>> flip(np.array([0, 1, -1]), swap, np.random.default_rng(0))
        array([ 1,  0, -1])
    """
    transition = matrices.as_transition(transition)
    flipped = as_codes(codes, len(transition))
    draws = rng.random(len(flipped))
    for code, rows in pd.Series(flipped).groupby(flipped).indices.items():
        if code != MISSING:
            edges = transition[int(code)].cumsum()
            flipped[rows] = np.searchsorted(edges / edges[-1], draws[rows], side="right")
    return flipped


def corrupt(
    y: Any,
    noise: str,
    random_state: Any = 0,
    *,
    inputs: Any = None,
    class_map: ClassMap | None = None,
    scale: float = 1.0,
) -> Any:
    """Make some labels wrong. Missing labels stay missing, and classes are in sorted order.

    Args:
        y: One label for each row, of any type.
        noise: `KIND:RATE`, such as `"pair:0.3"`. For `open-set` and `damaged`, which change inputs,
            use `add_noise`.
        random_state: A seed or a NumPy generator; None gives other draws each time.
        inputs: One row of numbers for each label, which `idn` and `boundary` need.
        class_map: For `asymmetric`: which class becomes which, in any form that `map_targets`
            takes.
        scale: For `idn`: a factor on the inputs. More is sharper, and 0 makes all wrong classes as
            likely.

    Returns:
        A noisy copy of `y`: a Series for a Series, a list for a list or tuple, else an array.

    Examples:
        >>> from labelsieve.noise import corrupt
        >>> corrupt(["cat", "dog", None, "owl"], "pair:1")
        ['dog', 'owl', None, 'cat']
    """
    if parse_noise(noise)[0] in REPLACE_INPUTS:
        raise InputError(f"{noise} changes inputs, not labels. Use labelsieve.noise.add_noise.")
    codes, classes = _factorize(one_per_row(y, "y"))
    noisy = add_noise(
        codes, classes, noise, random_state, inputs=inputs, class_map=class_map, scale=scale
    )
    # Copying a label from the first row of its class keeps its type and spelling.
    firsts = np.unique(codes, return_index=True)[1][-len(classes) :]
    donors = np.where(noisy.wrong, firsts[noisy.codes], np.arange(len(codes)))
    if isinstance(y, pd.Series):
        return y.iloc[donors].set_axis(y.index)
    if isinstance(y, list | tuple):
        return [y[donor] for donor in donors]
    return np.asarray(y)[donors]


def _factorize(labels: np.ndarray) -> tuple[np.ndarray, Any]:
    labels = labels.copy()
    labels[[isinstance(label, str) and not label for label in labels]] = None
    with suppress(TypeError):  # labels that cannot be sorted keep their order of appearance
        return pd.factorize(labels, sort=True)
    try:
        return pd.factorize(labels)
    except TypeError as error:
        raise InputError("The labels hold lists. Give one label for each row.") from error
