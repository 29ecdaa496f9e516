"""labelsieve train --positive"""

import json

import numpy as np
import pandas as pd
import pytest

TRAIN = ["train", "pets.csv", "--label", "kind", "--id", "tag", "--out", "model", "--epochs", "20"]


@pytest.fixture
def cats(pets, tmp_path):
    """Half of the 40 cats are marked, and no other row has a label."""
    pets["kind"] = np.where(np.isin(pets.index % 24, (0, 9, 15, 18)), "cat", "")
    pets.loc[3, "tag"] = "=1+1"
    pets.to_csv(tmp_path / "pets.csv", index=False)
    return pets


def test_it_lists_the_likely_positives_and_predicts(cats, command):
    printed = command(*TRAIN, "--positive", "Cat")
    assert "20 rows are marked 'cat'" in printed and "100 with no label." in printed
    assert float(printed.partition("Estimated prior: ")[2][:4]) == pytest.approx(33, abs=7)
    listed = pd.read_csv("model/unlabelled.csv")
    assert len(listed) == 100 and (listed["row"][:20] % 3 == 0).mean() >= 0.9
    assert f"row {listed['row'][0]} (" in printed and "'=1+1" in listed["id"].tolist()
    command("predict", "model", "pets.csv", "--out", "predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert list(predicted) == ["row", "id", "predicted", "confidence", "p_not cat", "p_cat"]
    assert ((predicted["predicted"] == "cat") == (cats.index % 3 == 0)).mean() > 0.9


def test_other_labels_count_as_unlabelled_and_json_has_every_row(cats, command):
    cats.loc[[1, 4, 2], "kind"] = ["dog", "dog", "owl"]
    cats.to_csv("pets.csv", index=False)
    words = [*TRAIN, "--positive", "cat", "--method", "upu", "--set", "prior=.33"]
    assert "97 with no label; 3 labelled 'dog', 'owl'.\nGiven prior: 33.0%" in command(*words)
    record = json.loads(command(*words, "--set", "batch-size=32", "--json"))
    assert (record["marked"], record["unlabelled"], record["prior"]) == (20, 100, 0.33)
    listed = pd.read_csv("model/unlabelled.csv")
    assert [one["row"] for one in record["likely_positive"]] == listed["row"].tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--task regression", "does not go with --task"),
        ("--effort fast --outcome", "--outcome, --effort"),
        ("--trusted x --audit a", "--trusted, --audit"),
        ("--pred-probs p.csv --confidence x", "--pred-probs, --confidence"),
        ("--method gce", "one of nnpu, upu, elkan-noto"),
        ("--method elkan-noto --set prior=0.3", "no option 'prior'. Its own options: weighted"),
        ("--set prior=30%", "got '30%'"),
        ("--set prior=0.1", "16.7% of the rows are marked"),
        ("--positive cow", "The labels are 'cat'"),
    ],
)
def test_what_does_not_apply_is_refused(cats, command, tmp_path, words, message):
    assert message in command(*TRAIN, "--positive", "cat", *words.split(), status=2)
    assert not (tmp_path / "model").exists()
