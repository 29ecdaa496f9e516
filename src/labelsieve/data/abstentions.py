"""Telling a vote that means "no opinion", as labelling rules give with -1, from a class."""

import re

import numpy as np
import pandas as pd

from labelsieve._utils.names import canonical, listing

_ABSTAINS = {"-1", "abstain", "abstained"}
_ENOUGH_LABELS = 30  # to show every one of three classes


def find_abstentions(votes: pd.DataFrame, labels: np.ndarray, warnings: list[str]) -> np.ndarray:
    """A mask over the votes. `labels` are the label column's filled cells."""
    codes, distinct = pd.factorize(votes["label"].to_numpy(object))
    names = np.array([canonical(value).lower() for value in distinct])
    abstains = np.isin(names, list(_ABSTAINS))
    marked, others = abstains[codes], set(names[~abstains])
    if not marked.any() or len(others) < 2 or any(re.fullmatch(r"-\d+", n) for n in others):
        return np.zeros_like(marked)  # as with -1 and 1, or a scale from -2 to 2
    named = listing(distinct[abstains])
    is_class = any(canonical(label).lower() in _ABSTAINS for label in pd.unique(labels))
    if (
        not is_class and len(others) == 2 and len(labels) < _ENOUGH_LABELS
    ):  # -1, 0, 1 may be a scale
        is_class = _used_like_a_class(votes.assign(label=names[codes]), marked)
    if is_class:
        warnings.append(
            f"The vote {named} was read as a class. If it means that an annotator abstains, "
            "name it with --missing, or leave out those lines."
        )
        return np.zeros_like(marked)
    warnings.append(
        f"Votes of {named} were skipped as abstentions: {marked.sum():,}. If that is a class, use "
        "--exact-labels (exact_labels=True in Python)."
    )
    return marked


def _used_like_a_class(votes: pd.DataFrame, marked: np.ndarray) -> bool:
    """A rule often knows just one class, and rules agree less on abstaining than on classes."""
    cast = votes[~marked]
    if (cast.groupby("annotator", sort=False)["label"].nunique() == 1).mean() > 0.5:
        return False
    on_classes = _agreement(cast["row"], (cast["label"] == cast["label"].iloc[0]).to_numpy())
    return not _agreement(votes["row"], marked) < on_classes / 3


def _agreement(rows: pd.Series, chosen: np.ndarray) -> float:
    """Fleiss's kappa for one answer against the rest; NaN if no row has two votes."""
    codes = pd.factorize(rows)[0]
    count, yes = np.bincount(codes), np.bincount(codes, chosen)
    by_chance = (count * (count - 1)).sum() * chosen.var()
    return float(1 - (yes * (count - yes)).sum() / by_chance) if by_chance else np.nan
