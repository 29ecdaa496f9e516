"""Answers that the queue and the audit's classes do not provide for."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve import DROP, InputError, NewClass, load_audit
from labelsieve.api.datasets import make_dataset
from labelsieve.io.reading import read_table

FOX = NewClass("fox")


def test_a_new_class_must_be_meant(audit_of, pets):
    audit_of("pets.csv")
    first = load_audit("audit")
    with pytest.raises(InputError, match=r"NewClass\('fox'\)"):
        first.with_reviews({20: "fox"})
    for label in (None, " ", DROP, ["fox"], float("nan")):
        with pytest.raises(InputError, match="cannot name a class"):
            NewClass(label)
    result = first.with_reviews({20: FOX, 21: NewClass("cat")}).with_reviews({22: "fox"})
    assert result.reviews == {20: FOX, 21: "cat", 22: FOX} and result.new_classes == ("fox",)
    row = result.rows.iloc[20]
    assert (row["suggested"], row["flagged"], row["error_probability"]) == ("fox", True, 1)
    assert "'fox', a new class" in row["reason"]


def test_a_new_class_is_stored_applied_and_met_again(audit_of, command, pets):
    audit_of("pets.csv", "--id", "tag")
    answers = {20: FOX, 21: DROP, 22: NewClass("bat"), 23: "cat"}
    load_audit("audit").with_reviews(answers, picked=[20]).save("audit")
    assert json.loads(Path("audit/summary.json").read_text())["new_classes"] == ["fox", "bat"]
    load_audit("audit").with_reviews({22: None}).save("audit")
    del answers[22]
    audit_of("pets.csv", "--id", "tag", "--seed", "1")
    for _ in ("from the log", "from the saved state"):
        result = load_audit("audit")
        assert (result.reviews, result.picked) == (answers, {20})
        Path("audit/reviews.sqlite").unlink(missing_ok=True)
    command("apply", "audit", "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv", index_col="tag")["kind"]["pet-20"] == "fox"
    command("audit", "fixed.csv", "--label=kind", "--id=tag", "--ignore=note", "--out=audit")
    assert load_audit("audit").reviews == {20: "fox", 22: "cat"}


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".jsonl"])
def test_a_new_class_reaches_the_copy_and_the_model(audit_of, command, pets, suffix):
    pets, data = pets.astype({"kind": "category"}).drop(columns=["tag", "note"]), f"pets{suffix}"
    if suffix == ".jsonl":
        pets.to_json(data, orient="records", lines=True)
    else:
        (pets.to_excel if suffix == ".xlsx" else pets.to_parquet)(data, index=False)
    audit_of(data)
    load_audit("audit").with_reviews({20: FOX}).save("audit")
    command("apply", "audit", "--out", f"fixed{suffix}")
    labels = read_table(Path(f"fixed{suffix}")).frame["kind"].tolist()
    assert labels == ["fox" if row == 20 else kind for row, kind in enumerate(pets["kind"])]
    if suffix == ".parquet":
        command("train", data, "--label=kind", "--effort=fast", "--audit=audit", "--out=model")
        assert list(labelsieve.load("model").classes_) == ["cat", "dog", "owl", "fox"]


@pytest.mark.parametrize(("classes", "method"), [(3, "auto"), (3, "gce"), (30, "auto")])
def test_a_model_learns_a_new_class(classes, method):
    rng, truth = np.random.default_rng(0), np.arange(180) % classes
    X = rng.normal(0, 4, (classes, 6))[truth] + rng.normal(size=(180, 6))
    X[:20] = 15 + rng.normal(size=(20, 6))
    result = labelsieve.audit(X, truth, effort="fast")
    result = result.with_reviews(dict.fromkeys(range(20), NewClass(-5)))
    model = labelsieve.RobustClassifier(method, effort="fast" if method == "auto" else "normal")
    model.fit_dataset(make_dataset(X, truth), audit=result)
    assert list(model.classes_) == [*range(classes), -5]
    assert (model.predict(X) == np.where(np.arange(180) < 20, -5, truth)).mean() > 0.9


def test_a_large_class_reviewed_whole_is_no_random_sample():
    """The large class is clean, and all of the small one is wrong."""
    given = np.where(np.arange(400) < 360, "a", "b")
    chances = np.where(given[:, None] == ["a", "b"], 0.9, 0.1)
    result = labelsieve.audit(None, given, pred_probs=chances)
    result = result.with_reviews(dict.fromkeys(range(360), "a"), picked=range(360))
    assert not len(result.review_model.sample.rows)
    result = result.with_reviews(dict.fromkeys(result.next_to_review(16), "a"))
    low, high = result.noise_rate_interval
    assert low < 0.1 <= high + 1e-9 and result.noise_rate == pytest.approx(0.1, abs=0.02)
    drawn = next(row for row in result.reviews if row >= 360)
    assert result.with_reviews({drawn: "b"}, picked=[drawn]).picked == set(range(360))
