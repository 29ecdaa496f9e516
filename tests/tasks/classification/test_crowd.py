import json

import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve._utils.errors import InputError

SKILLS = {"ann": 0.85, "bob": 0.75, "<b>eve</b>": 0.4}


def cast(truth, skills=SKILLS, seed=1):
    rng, count = np.random.default_rng(seed), len(truth)
    return pd.concat(
        pd.DataFrame(
            {
                "row": np.arange(count),
                "annotator": name,
                "label": (truth + (rng.random(count) > skill) * rng.integers(1, 3, count)) % 3,
            }
        )
        for name, skill in skills.items()
    )


@pytest.fixture(scope="module")
def crowd(blobs):
    X, _, truth = blobs(gap=2.5)
    votes = cast(truth)
    y = votes["label"].to_numpy()[300:600]
    return X, y, truth, votes, labelsieve.audit(X, y, annotations=votes)


def test_votes_without_inputs_or_labels_are_told_a_call_that_works(crowd):
    _, y, _, votes, _ = crowd
    with pytest.raises(InputError, match=r"y=\[None\] \* rows"):
        labelsieve.audit(None, None, annotations=votes)
    result = labelsieve.audit(None, [None] * len(y), annotations=votes)
    labelled = labelsieve.audit(None, y, annotations=votes)
    assert result.rows["suggested"].equals(labelled.rows["suggested"])


def test_inputs_add_to_the_votes_and_the_rest_follows_the_consensus(crowd):
    _, y, truth, votes, result = crowd
    alone = labelsieve.audit(None, y, annotations=votes)
    accuracy = (result.rows["suggested"] == truth).mean()
    assert accuracy > 0.93 and accuracy > (alone.rows["suggested"] == truth).mean() + 0.05
    assert result.rows["flagged"].equals(result.rows["suggested"] != y)
    assert result.noise_rate == pytest.approx((y != truth).mean(), abs=0.04)
    assert result.annotators["quality"].to_dict() == pytest.approx(SKILLS, abs=0.06)
    assert result.annotators["votes"].tolist() == [300] * 3
    np.testing.assert_allclose(
        result.annotator_confusion("ann"), 0.775 * np.eye(3) + 0.075, atol=0.1
    )
    assert result.rows["reason"].str.contains("of 3 votes").all()


def test_a_label_made_from_the_votes_is_not_counted_twice(crowd):
    X, _, _, votes, result = crowd
    for y in (votes["label"].to_numpy()[600:], None):
        other = labelsieve.audit(X, y, annotations=votes)
        assert other.rows["suggested"].equals(result.rows["suggested"])


def test_labels_from_another_source_count_as_an_annotator(crowd):
    _, _, truth, _, _ = crowd
    votes = cast(truth, {"a": 0.6, "b": 0.6, "c": 0.6, "d": 0.5}).sample(frac=0.7, random_state=0)
    result = labelsieve.audit(None, truth, annotations=votes)
    assert result.rows["flagged"].mean() < 0.08
    assert len(result.annotators) == 4


def test_odd_rows_and_annotators(crowd):
    X, y, truth, votes, _ = crowd
    extra = [(10, f"passer-by {i}", (truth[10] + 1) % 3) for i in range(300)]
    extra += [(row, "stuck", 0) for row in range(5, 300)] + [(11, "alone", 7)]
    votes = pd.concat([votes[votes["row"] >= 5], pd.DataFrame(extra, columns=votes.columns)])
    y = y.astype(object)
    y[:5], y[[0, 5]], y[6] = truth[:5], None, (truth[6] + 1) % 3
    result = labelsieve.audit(X, y, trusted=np.arange(300) == 6, annotations=votes)
    rows = result.rows
    assert result.classes == (0, 1, 2, 7)
    assert rows["suggested"][10] == (truth[10] + 1) % 3
    assert rows["suggested"][5] == truth[5] and rows["given"][5] is None
    assert rows["suggested"][6] == y[6] and not rows["error_probability"][[0, 5, 6]].any()
    assert (rows["suggested"] == truth).mean() > 0.9
    assert rows["error_probability"].between(0, 1).all()
    np.testing.assert_allclose(result.annotator_confusion("alone").sum(axis=1), 1)
    wanted = result.next_to_vote(1000)
    assert 6 not in wanted and wanted.index(10) > 250


def test_annotators_who_never_err_are_believed(blobs):
    X, _, truth = blobs(gap=1.5)
    result = labelsieve.audit(X, truth, annotations=cast(truth, {"a": 1, "b": 1}))
    assert not result.rows["flagged"].any() and result.noise_rate < 0.01


def test_one_vote_a_row_still_exposes_a_careless_annotator(blobs):
    X, _, truth = blobs()
    votes = cast(truth, {"careful": 1, "careless": 0.5}).iloc[np.r_[0:300:2, 301:600:2]]
    result = labelsieve.audit(X, None, annotations=votes)
    assert result.annotators["quality"].tolist() == pytest.approx([1, 0.5], abs=0.1)


def test_the_rows_worth_a_vote_hold_more_of_the_errors(crowd):
    _, _, truth, _, result = crowd
    wrong = (result.rows["suggested"] != truth).to_numpy()
    assert wrong[result.next_to_vote(30)].mean() > 3 * wrong.mean()


def test_it_is_stored_reported_and_reviewed(crowd, tmp_path):
    _, _, truth, _, result = crowd
    (row,) = result.next_to_vote(1)
    result.with_reviews({row: truth[row]}).save(tmp_path / "audit")
    loaded = labelsieve.load_audit(tmp_path / "audit")
    pd.testing.assert_frame_equal(loaded.annotators, result.annotators)
    assert row not in loaded.next_to_vote(300)
    assert (loaded.rows["suggested"] == result.rows["suggested"]).mean() > 0.98
    summary = json.loads((tmp_path / "audit" / "summary.json").read_text())
    assert (
        summary["annotators"][0]["confusion"] == result.annotator_confusion("ann").values.tolist()
    )
    assert [item["row"] for item in summary["next_to_vote"]] == loaded.next_to_vote(100)
    page = (tmp_path / "audit" / "report.html").read_text()
    assert "&lt;b&gt;eve" in page and "<b>eve" not in page


def test_outputs_stay_small_with_thousands_of_annotators(tmp_path):
    rows = np.arange(3000) // 3
    votes = pd.DataFrame({"row": rows, "annotator": np.arange(3000), "label": rows % 50})
    labelsieve.audit(None, np.arange(1000) % 50, annotations=votes).save(tmp_path / "a")
    assert len(pd.read_csv(tmp_path / "a" / "annotators.csv")) == 3000
    assert (tmp_path / "a" / "summary.json").stat().st_size < 5e6
    assert (tmp_path / "a" / "report.html").stat().st_size < 3e5


@pytest.mark.parametrize("method", ["auto", "ce"])
def test_models_train_on_the_consensus(crowd, method):
    X, _, truth, _, _ = crowd
    y = np.where(truth == 0, 1, truth)  # the label column has lost a class
    votes = cast(truth, {"a": 0.9, "b": 0.9, "c": 0.9})
    model = labelsieve.RobustClassifier(method).fit(X, y, None, None, votes)
    assert (model.predict(X) == truth).mean() > 0.85
    assert model.noise_rate_ == pytest.approx(1 / 3, abs=0.06)


def test_refusals(crowd):
    X, y, _, votes, result = crowd
    with pytest.raises(InputError, match="cannot use annotations"):
        labelsieve.audit(X, y, annotations=votes, method="aum")
    with pytest.raises(InputError, match="no annotator 'zed'"):
        result.annotator_confusion("zed")
