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


@dataclass(frozen=True, eq=False)
class Noisy:
    codes: np.ndarray  # int64: the labels as given; -1 where there was none
    wrong: np.ndarray  # bool: the label was changed, or the input replaced
    rate: float  # the expected share of wrong labels, which is what small-loss methods need
    truth: np.ndarray  # the clean codes, with -1 for a replaced input, which has no class
    transition: np.ndarray | None = None  # the T drawn from, for class-conditional noise
    inputs: np.ndarray | None = None  # a changed copy of all inputs, for open-set noise


def parse_noise(noise: str) -> tuple[str, float]:
    """Split "KIND:RATE"."""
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
    """Noise such as "idn:0.4" on positions in `classes`. A code of -1 (no label) stays.

    `idn`, `boundary`, `open-set` and `damaged` need `inputs`, and `open-set` also a `pool`.
    `class_map` is for `asymmetric`, and `scale` for `idn`. Each kind ignores what it does not use.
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
    """Redraw each class code from its row of `transition`. The code -1 (no label) stays."""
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
    """A copy of the labels with noise such as "pair:0.3". Missing labels stay missing.

    A Series or a list comes back as one, anything else as an array. Classes are in sorted order.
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
