import numpy as np
import pandas as pd
import pytest

import labelsieve
from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.api.estimators import estimator_for
from labelsieve.io.splits import is_test, splits_of_images, splits_of_paths
from tests.tasks.cases import case_of


def blobs(count, seed=0):
    truth = np.arange(count) % 3
    return 3 * np.eye(3, 6)[truth] + np.random.default_rng(seed).normal(size=(count, 6)), truth


def test_names():
    assert all(
        map(is_test, ["TEST", "Validation", "val", "dev", "hold-out", "test_matched", "val2"])
    )
    assert not any(map(is_test, ["train", "trainval", "train_val", "latest", "device", "0"]))
    assert splits_of_paths(["lab_test_train.csv", "lab_test_test.csv"]) == ["train", "test"]
    assert splits_of_paths(["test_may.csv", "test_june.csv"]) is None


def test_images_are_split_by_folder_or_by_list(tmp_path):
    assert list(splits_of_images(tmp_path, ["im/train/1.png", "im/val/1.png"])) == ["train", "val"]
    assert splits_of_images(tmp_path, images := ["im/test.png", "im/2.png"]) is None
    for name, lines in {"trainval": "test\n2", "train": "test", "val": "2"}.items():
        (tmp_path / f"{name}.txt").write_text(lines)
    assert list(splits_of_images(tmp_path, images)) == ["train", "val"]


@pytest.mark.parametrize(
    ("values", "found"),
    [
        (["Train", "train", "VAL"], ("Train", "VAL")),
        (["train", "test", None], ("train", "test", "other")),
        (["train", "bus", "car"], None),
        (["dev", "test", "prod"], None),
        (["blood test", "train ride", "blood test"], None),
    ],
)
def test_a_column_counts_only_if_it_plainly_holds_splits(values, found):
    X, y = blobs(60)
    X = pd.DataFrame(X).assign(usage=np.repeat(values, 20))
    dataset = make_dataset(X, y, splits=None)
    assert (dataset.splits and dataset.splits.names) == found
    assert ("usage" in dataset.inputs.schema) == (found is None)
    assert make_dataset(X, y, splits=None, keep=["usage"]).splits is None


def test_given_splits_are_no_input_and_unknown_names_are_trained_on():
    X, y = blobs(60)
    X = pd.DataFrame(X).assign(part=np.repeat(["a", "b", "dev"], 20))
    for splits in ("part", X["part"], list(X["part"])):
        dataset = make_dataset(X, y, splits=splits)
        assert "part" not in dataset.inputs.schema and "'a', 'b'" in dataset.warnings[0]
        assert len(dataset.for_training()) == 40
    with pytest.raises(InputError, match="splits has 2 values"):
        make_dataset(X, y, splits=["train", "test"])
    with pytest.raises(InputError, match="Every row is a test row"):
        labelsieve.RobustClassifier().fit(X, y, splits=["test"] * 60)


def test_each_split_has_its_own_rate_and_learns_from_answers(tmp_path):
    X, truth = blobs(900)
    splits, rows = np.repeat(["train", "test"], [600, 300]), np.arange(900)
    y = (truth + ((rows < 600) & (rows % 4 == 0))) % 3
    X[-1] = X[1].round(2)
    result = labelsieve.audit(X, y, splits=splits, effort="fast")
    train, test = (result.splits[name]["noise_rate_interval"] for name in ("train", "test"))
    assert test[0] < 0.01 and test[1] < 0.1 and train[0] < 0.25 < train[1]
    assert result.split_leaks == (1, 899)
    answered = result.with_reviews({row: truth[row] for row in result.next_to_review(200)})
    low, high = answered.splits["train"]["noise_rate_interval"]
    assert low < 0.25 < high and high - low < train[1] - train[0]
    answered.save(tmp_path / "audit")
    assert labelsieve.load_audit(tmp_path / "audit").summary() == answered.summary()
    settled = result.with_reviews({row: (y[row] + (row < 630)) % 3 for row in range(600, 900)})
    assert settled.splits["test"]["noise_rate_interval"] == pytest.approx([0.1, 0.1])


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_a_model_is_that_of_the_training_rows_alone(task):
    case = case_of(task)
    kept = np.arange(len(case.given)) % 3 > 0
    models = [estimator_for(task, effort="fast") for _ in range(2)]
    models[0].fit(case.X, case.given, splits=np.where(kept, "train", "Holdout"))
    models[1].fit(case.X[kept], [label for label, k in zip(case.given, kept, strict=True) if k])
    assert models[0].predict(case.X).tolist() == models[1].predict(case.X).tolist()
    assert models[0].noise_rate_ == models[1].noise_rate_


def test_votes_and_trust_follow_the_training_rows():
    X, y = blobs(60)
    votes = pd.DataFrame({"row": range(60), "annotator": "a", "label": y})
    splits = np.where(np.arange(60) < 10, "test", "train")
    trusted = np.arange(60) == 12
    own = make_dataset(X, y, annotations=votes, trusted=trusted, splits=splits).for_training()
    assert np.array_equal(own.votes.codes, y[10:][own.votes.rows]) and len(own.votes.rows) == 50
    assert np.flatnonzero(own.trusted).tolist() == [2]
