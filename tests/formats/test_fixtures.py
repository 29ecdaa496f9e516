"""Files that earlier versions stored must open. If one does not, mend the code, not the file."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve.api import model_store as store
from labelsieve.cli import main
from labelsieve.io import storage
from labelsieve.results import record as result
from labelsieve.results import review_log
from labelsieve.review.session import Session
from labelsieve.weak import store as weak_store

FIXTURES = Path(__file__).parent / "fixtures"


def every(kind):
    names = sorted(folder.name for folder in FIXTURES.glob(f"{kind}-*"))
    return pytest.mark.parametrize("expected", names, indirect=True)


@pytest.fixture
def expected(request, tmp_path, monkeypatch):
    """Moves into a copy of a fixture, and gives the values that were stored with it."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / request.param, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_bytes())


def run(line):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    assert stopped.value.code == 0


def reviews():
    audit = labelsieve.load_audit("audit")
    return {audit.ids[row]: repr(answer) for row, answer in audit.reviews.items()}


def test_the_present_versions_have_fixtures():
    audit = f"audit-{result.FORMAT_VERSION}-reviews-{review_log.FORMAT_VERSION}"
    for name in (audit, f"model-{store.FORMAT_VERSION}", f"weak-model-{weak_store.FORMAT_VERSION}"):
        assert (FIXTURES / name).is_dir(), "Run tests/formats/make_fixtures.py."


def test_fixtures_are_unaltered_and_name_no_machine():
    for manifest in FIXTURES.rglob(storage.MANIFEST):
        for name, checksum in json.loads(manifest.read_bytes())["files"].items():
            assert name == "report.html" or storage.checksum(manifest.with_name(name)) == checksum
    for path in (path for path in FIXTURES.rglob("*") if path.is_file()):
        assert not re.search(rb"/(home|root|tmp|work|Users)/|[A-Z]:\\\\Users", path.read_bytes())


@every("model")
@pytest.mark.parametrize("name", ["auto", "named"])
def test_a_model_predicts_what_it_did(expected, name):
    assert labelsieve.load(name).noise_rate_ == expected[name]
    check_predictions(name)


@pytest.mark.parametrize("expected", ["model-1"], indirect=True)
@pytest.mark.parametrize("name", ["auto", "named"])
def test_a_model_of_format_1_checks_labels_and_asks_for_retraining(expected, name):
    run(f"check {name} tickets.csv --out audit")
    audit = labelsieve.load_audit("audit")
    assert audit.rows["given"].tolist() == pd.read_csv("tickets.csv")["team"].tolist()
    assert audit.conclusive and audit.drift is None and "need retraining" in audit.warnings[-1]
    with pytest.raises(SystemExit, match="4"):
        main(f"check {name} tickets.csv --out audit --fail-on-drift".split())


@every("check")
def test_a_model_finds_the_drift_that_it_did(expected):
    run("check model tickets.csv --out now")
    then, now = map(labelsieve.load_audit, ("audit", "now"))
    assert then.drift_findings["what"].tolist() == expected["findings"]
    assert now.drift_findings["share"].tolist() == then.drift_findings["share"].tolist()
    for audit in (then, now):
        assert audit.new_classes == ("fraud",) and audit.outliers[0] == 0


@every("weak-model")
@pytest.mark.parametrize("name", ["nnpu", "elkan-noto"])
def test_a_weak_model_predicts_what_it_did(expected, name):
    assert labelsieve.load(name).prior_ == expected[name]
    check_predictions(name)


def check_predictions(name):
    labelsieve.load(name).save("again")
    for folder in (name, "again"):
        run(f"predict {folder} tickets.csv --id ticket --out now.csv")
        now, then = pd.read_csv("now.csv"), pd.read_csv(f"{name}.csv")
        pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)


@every("audit")
def test_an_audit_holds_what_it_did(expected):
    audit = labelsieve.load_audit("audit").without_reviews()
    assert audit.rows[list(expected["rows"])].to_dict("list") == expected["rows"]
    np.testing.assert_array_equal(audit.probabilities, expected["probabilities"])
    np.testing.assert_array_equal(audit.transition, expected["transition"])
    assert audit.noise_rate == expected["noise_rate"]
    assert audit.annotators["quality"].to_dict() == pytest.approx(expected["annotators"])
    assert reviews() == expected["reviews"]


@every("audit")
def test_an_audit_of_many_classes_holds_what_it_did(expected):
    audit, then = labelsieve.load_audit("many-classes"), expected["many_classes"]
    assert audit.rows["suggested"].tolist() == then["suggested"]
    assert audit.probabilities[0].tolist() == then["first_row"]
    assert audit.transition.to_numpy().diagonal().tolist() == then["diagonal"]
    assert audit.with_reviews({0: 0}).rows["flagged"][0]


@every("audit")
def test_its_decisions_are_applied_as_they_were(expected):
    labelsieve.apply("audit", "now.csv")
    assert Path("now.csv").read_bytes() == Path("corrected.csv").read_bytes()
    now, then = pd.read_csv("now.changes.csv"), pd.read_csv("corrected.changes.csv")
    pd.testing.assert_frame_equal(now[then.columns], then)


@every("audit")
def test_its_review_goes_on_and_trains_a_model(expected):
    session = Session("audit")
    (item,) = session.next("tab", 1, [], [])
    session.decide("later", {item["row"]: "drop"})
    session.close()
    assert item["texts"] and session.update_files().summary()["reviewed"] == len(reviews())
    assert reviews() == expected["reviews"] | {item["id"]: repr(labelsieve.DROP)}
    options = "--label team --id ticket --text-encoder none --annotations votes.csv --effort fast"
    run(f"train tickets.csv {options} --audit audit --out model")


@every("audit")
def test_its_fingerprints_still_find_their_rows(expected):
    """Without --id and in another order, only the stored fingerprints tell the rows apart."""
    header, *lines = Path("tickets.csv").read_bytes().splitlines(keepends=True)
    Path("tickets.csv").write_bytes(b"".join([header, *lines[::-1]]))
    run("audit tickets.csv --label team --ignore ticket --ignore message --effort fast --out audit")
    ids = pd.read_csv("tickets.csv")["ticket"]
    assert {ids[row]: answer for row, answer in reviews().items()} == expected["reviews"]


def test_the_names_in_stored_weights_stay():
    """No fixture has an isotron, whose network alone has buffers of our own naming."""
    from labelsieve.networks.bodies import SingleIndex

    assert list(SingleIndex((3,)).state_dict()) == ["direction", "knots", "chances"]


@every("tasks")
@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_other_tasks_hold_correct_and_predict_what_they_did(expected, task, monkeypatch):
    monkeypatch.chdir(task)
    check_task(expected[task])


@every("preference")
def test_preferences_hold_correct_and_predict_what_they_did(expected, monkeypatch):
    monkeypatch.chdir("preference")
    check_task(expected)


@every("masks")
def test_masks_hold_and_correct_what_they_did(expected):
    check_parts(expected)


@every("boxes")
def test_boxes_hold_and_correct_what_they_did(expected):
    check_parts(expected)


def check_parts(expected):
    assert labelsieve.load_audit("audit").without_reviews().parts.to_dict("list") == expected
    run("apply audit --data data.jsonl --accept-above 0.5 --out now.jsonl")
    assert Path("now.jsonl").read_bytes() == Path("corrected.jsonl").read_bytes()


@every("text-model")
def test_a_fine_tuned_transformer_predicts_what_it_did(expected):
    found = labelsieve.load("model").predict_proba(list(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-4)


@every("sound-model")
def test_a_model_of_sounds_predicts_what_it_did(expected, monkeypatch):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "float32")
    chances = labelsieve.load("model").predict_proba(list(expected))
    np.testing.assert_allclose(chances, list(expected.values()), atol=1e-3)


@every("tokens")
def test_tokens_hold_correct_and_predict_what_they_did(expected, monkeypatch):
    monkeypatch.chdir("tokens")
    check_task(expected)


def check_task(rows):
    audit = labelsieve.load_audit("audit")
    assert audit.without_reviews().rows.to_dict("list") == rows
    assert list(audit.reviews) == [0, 1]
    run("apply audit --out now.csv")
    assert Path("now.csv").read_bytes() == Path("corrected.csv").read_bytes()
    run("predict model data.csv --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("predicted.csv"), atol=1e-3)


@every("votes")
def test_votes_are_still_a_models(expected):
    audit = labelsieve.load_audit("audit")
    assert audit.summary()["judge"]["model"] == expected["model"] and not audit.reviews
    assert audit.issues().sort_values("row")["model_vote"].dropna().tolist() == expected["votes"]
