"""Each task's editor, in a real browser."""

import numpy as np
import pandas as pd

import labelsieve

RNG = np.random.default_rng(0)


def opened(serve, X, y, task):
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    labelsieve.audit(X, y, task=task, effort="fast").save("audit")
    return serve("data.csv")


def saved():
    return labelsieve.load_audit("audit").reviews


def test_a_value_is_typed_kept_or_accepted(serve):
    X = RNG.normal(size=(120, 2)).round(3)
    truth = (50 + 9 * X[:, 0] + RNG.normal(size=120)).round(1)
    y = np.where(np.arange(120) < 6, 1000 * truth, truth)
    tab = opened(serve, X, y, "regression")
    tab["#scope"].to_be_hidden()
    tab["#reason"].to_contain_text("1,000 times too large")
    slip = tab.press("a")
    typed = tab.press("c", *"1,200", "Enter")
    tab["#options"].to_contain_text("Type a number")
    tab.hit("Backspace", "Enter")
    kept = tab.press("k")
    assert saved() == {slip: truth[slip], typed: 1.2, kept: y[kept]}
    tab["#changed"].to_have_text("2")


def test_classes_are_ticked_and_saved_together(serve):
    names = np.array(["ant", "bee", "<i>cow"])
    truth = RNG.random((120, 3)) < 0.4
    marks = truth ^ (np.arange(120) < 8)[:, None] * [True, False, False]
    X = (truth + RNG.normal(0, 0.1, truth.shape)).round(3)
    tab = opened(serve, X, ["|".join(names[row]) for row in marks], "multilabel")
    slip = tab.press("a")
    ticked = tab.press("c", *"cow", "Enter", *"dog", "Enter")
    tab["#options"].to_contain_text("No class has that name")
    tab.hit(*["Backspace"] * 3, "Enter")
    flipped = marks[ticked] ^ [False, False, True]
    assert saved() == {slip: set(names[truth[slip]]), ticked: set(names[flipped])}

    tab.look().page.select_option("#scope", label="bee")
    assert marks[tab.press("k"), 1]
    tab.hit("f").page.select_option("#class", label="<i>cow")
    assert all(marks[row, 2] or row == ticked for row in tab.found()) and tab.found()
