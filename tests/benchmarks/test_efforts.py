from contextlib import nullcontext

import numpy as np
import pandas as pd

from benchmarks import efforts
from benchmarks.sets import LabelledSet
from labelsieve._utils.effort import EFFORTS


def test_a_sample_keeps_rows_with_their_labels(monkeypatch):
    monkeypatch.setattr(efforts, "SAMPLED_ROWS", {"long": 4})
    monkeypatch.setattr(efforts, "TEST_ROWS", 3)
    rows = np.arange(10)
    whole = pd.DataFrame({"row": rows}), rows + 10, rows + 20, pd.DataFrame({"row": -rows}), rows
    data = efforts.sampled(LabelledSet("long", *whole))
    assert (len(data.y), len(data.gold_test)) == (4, 3)
    assert list(data.X["row"]) == list(data.y - 10) == list(data.gold - 20)
    assert list(data.X_test["row"]) == list(-data.gold_test)
    assert list(efforts.sampled(LabelledSet("short", *whole[:3])).y) == list(rows + 10)


def test_an_effort_is_scored_on_true_labels(blobs, monkeypatch):
    monkeypatch.setattr(efforts, "leaving_out", nullcontext)
    (X, y, gold), (X_test, _, gold_test) = blobs(gap=8), blobs(gap=8, seed=1)
    names = np.array(["c", "a", "b"], object)
    data = LabelledSet("blobs", X, names[y], names[gold], X_test, names[gold_test])
    figures = efforts.at_effort(data, EFFORTS["fast"])
    assert min(figures["ap"], figures["f1"], figures["accuracy"]) > 0.97
