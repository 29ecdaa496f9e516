import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve import AuditResult, InputError, evaluate
from labelsieve.review.session import Session

PETS = np.array(["cat", "dog", "owl"], object)
ROWS = np.arange(600)
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, 600)
GIVEN = (TRUE + (RNG.random(600) < 0.2)) % 3
GOOD = (TRUE + 2 * (RNG.random(600) < 0.1)) % 3
COPIER = (GIVEN + (RNG.random(600) < 0.05)) % 3
HINTS = np.exp(1.5 * (2 * np.eye(3)[TRUE] + RNG.normal(size=(600, 3))))
HINTS /= HINTS.sum(axis=1, keepdims=True)
MODELS = {"good": PETS[GOOD], "copier": PETS[COPIER]}
LEAD = np.mean(GOOD == TRUE) - np.mean(COPIER == TRUE)
TEST = ROWS % 4 == 1
IDS = 1 + RNG.permutation(600)


@pytest.fixture(scope="module")
def first():
    return labelsieve.audit(None, PETS[GIVEN], pred_probs=HINTS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from labelsieve.cli import main

    folder = tmp_path_factory.mktemp("evaluating")
    data = pd.DataFrame({"key": IDS, "x": HINTS[:, 0], "kind": PETS[GIVEN]})
    data.assign(part=np.where(TEST, "test", "train")).to_csv(folder / "data.csv", index=False)
    np.save(folder / "hints.npy", HINTS)
    words = f"audit {folder}/data.csv --label kind --id key --split part --out {folder}/audit"
    with pytest.raises(SystemExit):
        main([*words.split(), "--pred-probs", str(folder / "hints.npy")])
    return folder


@pytest.fixture(scope="module")
def with_splits(folder):
    return labelsieve.load_audit(folder / "audit")


def answered(result, rows):
    return result.with_reviews({row: PETS[TRUE[row]] for row in rows}, picked=rows)


def test_answers_show_that_the_model_which_fits_the_labels_is_the_worse(first):
    before = evaluate(first, MODELS)
    assert before.models["on_given_labels"].idxmax() == "copier"
    assert before.differences["better"][0] is None
    rows = before.next_to_review(120)
    assert np.mean(GOOD[rows] != COPIER[rows]) == pytest.approx(0.75, abs=0.02)
    after = evaluate(result := answered(first, rows), MODELS)
    gap = after.differences.iloc[0]
    assert gap["better"] == "good" and gap["difference"] == pytest.approx(LEAD, abs=0.06)
    assert -np.diff(after.models["accuracy"])[0] == pytest.approx(gap["difference"])
    assert not set(after.next_to_review()) & set(rows)
    assert result.noise_rate == pytest.approx(first.noise_rate, abs=0.03)


def test_intervals_cover_even_after_errors_were_picked_out(first):
    covered, errors = [], np.flatnonzero((GIVEN != TRUE) & (GOOD == TRUE))[:25].tolist()
    for start in np.random.default_rng(0).random(25):
        evidence = first.evidence | {"first_draw": np.array(start)}
        fresh = AuditResult(replace(first.record, evidence=evidence))
        rows = evaluate(fresh, MODELS).next_to_review(30)
        gap = evaluate(answered(fresh, [*errors, *rows]), MODELS).differences.iloc[0]
        covered.append(gap["low"] <= LEAD <= gap["high"] < gap["low"] + 0.25)
    assert np.mean(covered) > 0.8


def test_a_difference_is_exact_once_every_dispute_is_answered(first):
    result = answered(first, np.flatnonzero(GOOD != COPIER).tolist())
    found = evaluate(result, MODELS | {"twin": PETS[GOOD]}).differences
    assert pytest.approx(np.tile([LEAD, 0, -LEAD], (2, 1))) == found[["low", "high"]].to_numpy().T


SCORES = np.eye(3)[GOOD] * 0.7 + 0.1
PLAIN = pd.DataFrame({"predicted": PETS[GOOD]})
FILES = {
    "ours.csv": PLAIN.assign(row=ROWS, id=IDS, confidence=0.8, p_cat=0.1, p_dog=0.1, p_owl=0.8),
    "no_ids.csv": PLAIN.assign(row=ROWS, id=ROWS),
    "shuffled.parquet": PLAIN.assign(Key=IDS).sample(frac=1, random_state=0),
    "by_row.jsonl": PLAIN.assign(row=ROWS)[::-1],
    "beside.tsv": pd.DataFrame({"kind": PETS[GIVEN], "mine": [p.upper() for p in PETS[GOOD]]}),
    "scored.csv": pd.DataFrame({"y_true": PETS[GIVEN], "label": PETS[GOOD], "score": 0.9}),
    "named.csv": pd.DataFrame(SCORES, columns="prob_" + PETS).iloc[:, ::-1],
    "logits.csv": pd.DataFrame(np.log(SCORES)),
    "lists.jsonl": pd.DataFrame({"probs": SCORES.tolist()}),
    "array.npy": SCORES,
    "bare.txt": PETS[GOOD],
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(with_splits, tmp_path, name):
    from labelsieve.io.writing import write_results

    if isinstance(content := FILES[name], pd.DataFrame):
        write_results(content.rename(columns=str), tmp_path / name)
    elif name.endswith("npy"):
        np.save(tmp_path / name, content)
    else:
        np.savetxt(tmp_path / name, content, fmt="%s")
    found = evaluate(with_splits, {"file": tmp_path / name, "array": PETS[GOOD]})
    assert (found.rows, found.differences["disagree"][0]) == (600, 0)


@pytest.mark.parametrize(
    "predictions",
    [
        PETS[GOOD][TEST],
        PLAIN[TEST],
        PLAIN[TEST].reset_index(drop=True).assign(row=range(150), id=range(150)),
        PLAIN.assign(key=IDS)[TEST][::-1],
        np.where(TEST, PETS[GOOD], None),
    ],
)
def test_predictions_for_just_the_test_rows(with_splits, predictions):
    found = evaluate(with_splits, predictions)
    assert found.models.equals(evaluate(with_splits, PETS[GOOD], split="test").models)
    assert found.rows == 150 and TEST[found.next_to_review(200)].all() and not found.warnings


@pytest.mark.parametrize(
    "predictions, cause",
    [
        (PLAIN[:100].assign(row=range(100), id=range(100)), "100 lines for 600 or 150 rows"),
        (PLAIN.assign(key=7), "several lines"),
        (PLAIN.assign(row=ROWS + 1), "not audited"),
        (GOOD, "no labels of this audit"),
        (SCORES[:, 0], "are no classes"),
        (pd.DataFrame(MODELS), "unclear which"),
        (["absent.csv"], "does not exist"),
    ],
)
def test_refusals(with_splits, predictions, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(with_splits, predictions)


def test_gaps_count_as_wrong_and_shuffled_lines_are_noticed(first):
    found = evaluate(
        first, {"shy": np.where(ROWS < 60, None, PETS[GIVEN]), "mixed": PETS[GOOD[::-1]]}
    )
    assert found.models["on_given_labels"]["shy"] == 0.9
    assert "60 are empty" in found.warnings[0] and "mixed agrees" in found.warnings[1]


def test_one_probability_is_that_of_the_class_which_it_names():
    y, p = (GIVEN == 0).astype(int), HINTS[:, 0]
    result = labelsieve.audit(None, y, pred_probs=np.column_stack([1 - p, p]))
    found = evaluate(result, {"a": p, "b": pd.DataFrame({"p_0": 1 - p}), "c": 1 * (p > 0.5)})
    assert not found.differences["disagree"].any()


def test_the_command_and_the_review_that_it_suggests(command, folder):
    import shutil

    shutil.copytree(folder / "audit", "audit")
    for name, labels in MODELS.items():
        pd.DataFrame({"predicted": labels[TEST]}).to_csv(f"{name}.csv", index=False)
    words = "evaluate", "audit", "--predictions", "good.csv"
    assert "labelsieve review audit --predictions good.csv copier.csv" in command(
        *words, "copier.csv"
    )
    before = json.loads(command(*words, "copier.csv", "--json"))
    assert before == json.loads(command(*words, "--json", "--predictions", "copier.csv"))
    session = Session("audit")
    session.compare(["good.csv", "copier.csv"])
    rows = [item["row"] for item in session.next("tab", 20, [], [])]
    session.decide("one", {row: int(TRUE[row]) for row in rows})
    session.progress()  # starts the refit
    session._refit.result()
    shown = session.progress()["verdicts"]
    session.close()
    assert shown == labelsieve.evaluate("audit", ["good.csv", "copier.csv"]).verdicts()
    assert rows == before["next_to_review"] and labelsieve.load_audit("audit").picked == set(rows)
    after = json.loads(command(*words, "copier.csv", "--json"))
    widths = [np.ptp(one["differences"][0]["interval"]) for one in (before, after)]
    assert after["reviewed"] == 20 and widths[1] < widths[0] / 2
