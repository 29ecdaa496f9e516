import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

import labelsieve
from labelsieve import InputError, audit


def f1(result, wrong):
    flagged = result.rows["flagged"].to_numpy()
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


def test_finds_errors_their_rate_and_their_direction(blobs):
    X, y, truth = blobs(rows=900)
    result = audit(pd.DataFrame(X, index=np.arange(900) * 2), y)
    rows = result.rows
    assert list(rows) == ["given", "suggested", "error_probability", "flagged", "reason"]
    assert rows.index[1] == 2 and (rows["given"] == y).all()
    assert f1(result, y != truth) > 0.95 and (rows["suggested"] == truth).mean() > 0.98
    assert result.noise_rate == pytest.approx((y != truth).mean(), abs=0.02)
    realised = pd.crosstab(truth, y, normalize="index").to_numpy()
    assert result.transition.to_numpy() == pytest.approx(realised, abs=0.03)
    assert result.noise_rate_interval[0] < (y != truth).mean() < result.noise_rate_interval[1]
    assert rows["reason"][rows["flagged"]].str.startswith("The inputs point to").all()


@pytest.mark.parametrize(
    "names", [["z", "b", "a"], [200, 10, -1], [(1, 2), "x", 0.5], [True, False, "maybe"]]
)
def test_class_names_change_nothing_and_come_back_as_typed(blobs, names):
    X, y, _ = blobs(rows=90, gap=2.5)
    plain, named = audit(X, y).rows, audit(X, [names[k] for k in y]).rows
    assert named["error_probability"].tolist() == plain["error_probability"].tolist()
    assert named["suggested"].tolist() == [names[k] for k in plain["suggested"]]


def test_rows_without_a_label_get_a_suggestion(blobs):
    X, y, truth = blobs()
    rows = audit(X, [None] * 20 + y[20:].tolist()).rows[:20]
    assert rows["given"].isna().all() and not rows["flagged"].any()
    assert rows["suggested"].tolist() == truth[:20].tolist()
    assert (rows["error_probability"] == 0).all()


def test_trusted_rows_are_never_flagged(blobs):
    X, y, truth = blobs()
    trusted = (y != truth) & (np.arange(300) < 30)
    rows = audit(X, y, trusted=trusted).rows[trusted]
    assert len(rows) and (rows["error_probability"] == 0).all() and not rows["flagged"].any()
    assert (rows["suggested"] == rows["given"]).all()


def test_a_tiny_class_is_named_and_not_flagged(blobs):
    X, y, _ = blobs()
    y[:2], y[2] = 7, 8
    result = audit(X, y)
    assert not result.rows["flagged"][:3].any() and result.rows["flagged"].sum() > 40
    assert any("too few rows" in w and "7" in w and "8" in w for w in result.warnings)


@pytest.mark.parametrize("width, gap", [(5, 2.0), (5, 4.0), (300, 4.0), (300, 8.0)])
def test_a_small_correct_class_is_not_flagged_wholesale(width, gap):
    rng = np.random.default_rng(0)
    y = (np.arange(1530) < 30).astype(int)
    X = rng.normal(size=(1530, width)) + gap * y[:, None] / np.sqrt(width)
    flagged = audit(X, y).rows["flagged"]
    assert flagged[y == 1].mean() <= 0.25 and flagged.mean() < 0.02


@pytest.mark.parametrize("rows, width, classes", [(60, 4, 2), (600, 10, 3), (400, 300, 5)])
def test_uninformative_inputs_cannot_tell(rows, width, classes):
    rng = np.random.default_rng(0)
    result = audit(rng.normal(size=(rows, width)), rng.integers(classes, size=rows))
    assert not result.conclusive and not result.rows["flagged"].any()
    assert "cannot tell" in result.warnings[-1] and result.noise_rate == 0


def test_overlapping_classes_are_not_noise(blobs):
    X, y, _ = blobs(rows=3000, classes=2, noise=0, gap=1.2)
    assert audit(X, y).rows["flagged"].mean() < 0.03


def test_wrong_labels_that_follow_the_input_are_not_taken_for_overlap(blobs):
    X, _, truth = blobs(rows=2400, classes=6, width=8, gap=6)
    step = 1 + (X[:, 6] > 0) + 2 * (X[:, 7] > 0)
    y = np.where(np.random.default_rng(1).random(2400) < 0.35, (truth + step) % 6, truth)
    result = audit(X, y, effort="fast")
    assert result.noise_rate == pytest.approx((y != truth).mean(), abs=0.04)
    assert f1(result, y != truth) > 0.93


def test_each_effort_finds_the_errors(blobs):
    X, y, truth = blobs(rows=150, gap=5)
    results = [audit(X, y, effort=effort) for effort in ("fast", "normal", "thorough")]
    assert all(f1(result, y != truth) > 0.9 for result in results)
    assert len({result.noise_rate for result in results}) == 3
    with pytest.raises(InputError, match="fast, normal, thorough"):
        audit(X, y, effort="huge")


def test_copies_and_groups_do_not_vouch_for_each_other(blobs):
    X, y, truth = blobs(rows=200, noise=0.1, gap=6)
    plainly_wrong = np.flatnonzero((y != truth) & (X.max(axis=1) > 5.5))[:4]
    repeats = np.concatenate([np.arange(200), np.repeat(plainly_wrong, 8)])
    assert audit(X[repeats], y[repeats]).rows["flagged"][200:].all()
    shaken = X[repeats] + np.random.default_rng(0).normal(0, 1e-3, (232, 6))
    assert audit(shaken, y[repeats], groups=repeats).rows["flagged"][200:].all()


def test_conflicting_duplicates_and_outliers_are_named(blobs):
    X, y, _ = blobs(noise=0)
    X[5], y[5] = X[9], (y[9] + 1) % 3
    X[20] = [30, -30, 30, -30, 30, -30]
    result = audit(X, y)
    assert result.conflicting_duplicates == ((5, 9),) and result.outliers == (20,)
    assert "row 9" in result.rows["reason"][5] and "unlike all others" in result.rows["reason"][20]


def test_a_column_that_restates_the_label_hides_nothing(blobs):
    X, y, truth = blobs()
    result = audit(pd.DataFrame(X).assign(label_id=y * 10), y)
    assert result.columns["label_id"].startswith("left out") and f1(result, y != truth) > 0.9


def test_wide_and_sparse_inputs(blobs):
    X, y, truth = blobs(rows=400, width=300, gap=12)
    assert f1(audit(X, y), y != truth) > 0.85
    X, y, truth = blobs(rows=400)
    assert f1(audit(sparse.csr_matrix(X * (X > 1.5)), y), y != truth) > 0.85


def test_texts_with_a_table(blobs, tiny_text_encoder):
    X, y, truth = blobs(rows=240)
    rng = np.random.default_rng(0)
    filler = ["the", "a", "some", "very", "old", "new", "big", "small", "day", "we", "saw", "home"]
    words = [["purr", "whiskers"], ["bark", "fetch"], ["hoot", "feathers"]]
    texts = [" ".join(rng.permutation([*words[k], *rng.choice(filler, 6)])) for k in truth]
    for frame in (pd.DataFrame({"note": texts}), pd.DataFrame({"note": texts, "n": X[:, 5]})):
        assert f1(audit(frame, y, text_encoder=tiny_text_encoder), y != truth) > 0.85


def test_own_probabilities(blobs):
    X, y, truth = blobs()
    probabilities = softmax(X[:, :3], axis=1).round(2)
    by_position = audit(None, y, pred_probs=probabilities)
    assert f1(by_position, y != truth) > 0.9
    named = pd.DataFrame(probabilities).assign(unseen=0.0)[["unseen", 2, 0, 1]]
    assert audit(None, y, pred_probs=named).rows.equals(by_position.rows)
    assert "in-sample" in audit(None, y, pred_probs=np.eye(3)[y]).warnings[0]
    with pytest.raises(InputError, match="pred_probs"):
        audit(None, y)


def test_the_same_seed_gives_the_same_audit_and_touches_nothing(blobs, tmp_path):
    X, y, _ = blobs()
    X = X.astype(np.float32)
    before = X.copy(), y.copy(), random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    result = audit(X, y, random_state=3)
    assert audit(X, y, random_state=3).rows.equals(result.rows)
    assert (before[0] == X).all() and (before[1] == y).all() and before[2] == random.getstate()
    assert (before[3] == np.random.get_state()[1]).all()  # noqa: NPY002
    result.save(tmp_path / "audit")
    assert labelsieve.load_audit(tmp_path / "audit").rows.equals(result.rows)


def test_real_clean_and_noisy_tables(shared_data):
    def audited(name):
        frame = pd.read_parquet(shared_data / name / "train.parquet")
        y = frame["label_single" if "label_single" in frame else "label"]
        return audit(frame.filter(regex="^(?!label|gold$)"), y), (y != frame["gold"]).to_numpy()

    assert audited("clean_penguins")[0].rows["flagged"].mean() < 0.02
    assert f1(*audited("music_genre")) > 0.74


def test_stray_empty_texts_are_not_judged_unless_cells_remain_to_go_by():
    pets = ["cat", "dog", "eel"] * 40
    notes = [f"Visit {i * 7919}: the {pet} is doing well" for i, pet in enumerate(pets)]
    notes[:6] = ["", " ", None] * 2
    rows = labelsieve.audit(notes, pets, text_encoder="none").rows[:6]
    assert not rows["error_probability"].any() and rows["suggested"].tolist() == pets[:6]
    assert rows["reason"].str.startswith("Not judged: the text is blank.").all()
    table = pd.DataFrame({"note": notes, "age": np.arange(120) % 7})
    reasons = labelsieve.audit(table, pets, text_encoder="none").rows["reason"]
    assert not reasons.str.contains("blank").any()
