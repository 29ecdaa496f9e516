"""Rows that show nothing: an empty text, a silent clip, or an image of one colour."""

import numpy as np

from labelsieve.data.dataset import MEDIA, MISSING, Inputs, Kind, Labels

_FEW_CELLS = 4  # beside the files; with more there is still something to go by
_MOST_BLANK = 0.2  # of the readable rows
_FEWEST_AGREEING, _AGREEING = 5, 0.75


def find_blank_rows(inputs: Inputs, labels: Labels) -> np.ndarray:
    """None where being blank says something, as with a class for silence or a set of colours."""
    nothing = np.zeros(len(inputs), bool)
    files = [column.values for column in inputs.columns if column.kind in MEDIA]
    texts = [column.values for column in inputs.columns if column.kind is Kind.TEXT]
    others = [column.kind for column in inputs.columns if column.kind not in (*MEDIA, Kind.TEXT)]
    room = 0 if texts else _FEW_CELLS  # a text beside cells is often an optional remark
    if not (files or texts) or len(others) > room or Kind.VECTOR in others:
        return nothing
    blank = np.all([*(text == "" for text in texts), *(m.find_blank() for m in files)], axis=0)
    labelled = labels.codes != MISSING
    sizes = np.bincount(labels.codes[labelled], minlength=1)
    counts = np.bincount(labels.codes[labelled & blank], minlength=len(sizes))
    agree = counts.max() >= max(_FEWEST_AGREEING, _AGREEING * counts.sum())
    are_class = labels.kind.codes_are_classes and (2 * counts > sizes).any()
    are_usual = blank.sum() > _MOST_BLANK * (~inputs.unreadable).sum()
    return nothing if agree or are_class or are_usual else blank
