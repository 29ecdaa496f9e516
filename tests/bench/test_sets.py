import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.bench.sets import DataSpec


def load(tmp_path, frame, test=None, **options):
    frame.to_csv(tmp_path / "train.csv", index=False)
    if test is not None:
        test.to_csv(options.setdefault("test", tmp_path / "test.csv"), index=False)
    options = {"label": "label", "gold": "truth"} | options
    return DataSpec(str(tmp_path / "train.csv"), **options).load()


def test_no_label_column_is_an_input(tmp_path, pets):
    votes = np.random.default_rng(0).choice(["cat", "dog", "owl"], (2, 400))
    frame = pets.frame.assign(second=votes[0], crowd=votes[1], label_width=pets.frame.u**2)
    loaded = load(tmp_path, frame, label_columns=("crowd", "pair:0.2"), ignore=("z",))
    assert set(loaded.train.schema) == {*"uvwxy", "label_width"}
    assert list(loaded.real_labels) == ["label", "crowd"]
    with pytest.raises(InputError, match="holds labels"):
        load(tmp_path, frame, keep=("truth",))


def test_where_classes_are_numbers_a_columns_name_decides(tmp_path, pets):
    label, truth = (pd.factorize(pets.frame[name], sort=True)[0] for name in ("label", "truth"))
    votes, legs = np.random.default_rng(0).integers(0, 3, (2, 400))
    frame = pets.frame.assign(label=label, truth=truth, label_single=votes, legs=legs)
    assert set(load(tmp_path, frame).train.schema) == {*"uvwxyz", "legs"}


def test_a_held_out_split_keeps_copies_together_and_tests_on_gold(tmp_path, pets):
    frame = pd.concat([pets.frame] * 2, ignore_index=True)
    loaded = load(tmp_path, frame)
    train, test = (np.asarray(inputs.index) for inputs in (loaded.train, loaded.test))
    assert (len(train), len(test)) == (640, 160)
    assert not set(train % 400) & set(test % 400)
    assert list(np.array(loaded.classes)[loaded.test_labels]) == list(frame.truth[test])
    assert list(np.array(loaded.classes)[loaded.given]) == list(frame.label[train])


def test_test_labels_are_matched_by_name(tmp_path, pets):
    test = pets.frame[:4].drop(columns="label").assign(truth=["owl", " Cat", "emu", None])
    loaded = load(tmp_path, pets.frame, test)
    assert loaded.classes == ("cat", "dog", "owl")
    assert loaded.test_labels.tolist() == [2, 0, 3, -1]


def test_the_fingerprint_follows_the_content(tmp_path, pets):
    first = load(tmp_path, pets.frame).fingerprint
    assert load(tmp_path, pets.frame[pets.frame.columns[::-1]]).fingerprint == first
    assert load(tmp_path, pets.frame, rows=100).fingerprint != first
    pets.frame.loc[7, "x"] += 1
    assert load(tmp_path, pets.frame).fingerprint != first


@pytest.mark.parametrize("form", ["column", "shards"])
def test_a_sets_own_test_rows_are_scored_and_never_trained_on(tmp_path, pets, form):
    frame, later = pets.frame, np.arange(400) >= 300
    if form == "column":
        loaded = load(tmp_path, frame.assign(part=np.where(later, "test", "train")))
    else:
        (tmp_path / "set").mkdir()
        frame[~later].to_parquet(tmp_path / "set" / "train-0.parquet", index=False)
        frame[later].to_parquet(tmp_path / "set" / "test-0.parquet", index=False)
        loaded = DataSpec(str(tmp_path / "set"), label="label", gold="truth").load()
    assert list(loaded.train.index) == [*range(300)] and set(loaded.train.schema) == {*"uvwxyz"}
    assert list(np.array(loaded.classes)[loaded.test_labels]) == list(frame.truth[later])


def test_test_rows_that_are_not_scored_stay_out_of_training(tmp_path, pets):
    frame = pets.frame.assign(part=["train"] * 300 + ["test"] * 100)
    assert len(load(tmp_path, frame, pets.frame[:4]).train) == 300
    frame.loc[300:, ["label", "truth"]] = None
    loaded = load(tmp_path, frame)
    assert sorted([*loaded.train.index, *loaded.test.index]) == [*range(300)]
