import numpy as np
import pandas as pd
import pytest

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset

X = np.random.default_rng(0).normal(size=(12, 2))
PETS = ["cat", "dog"] * 6


def votes(*lines):
    return pd.DataFrame(lines, columns=["row", "annotator", "label"])


def voted(dataset):
    return [dataset.labels.classes[code] for code in dataset.votes.codes]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_file_with_headers_in_any_case_meets_labels_of_another_type(tmp_path, suffix):
    table = pd.DataFrame({"LABEL": ["10", "2.0", "3"], "Row": [0, 1, 1], " Annotator": list("aab")})
    path = tmp_path / f"votes.{suffix}"
    {
        "csv": lambda: table.to_csv(path, index=False),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "parquet": lambda: table.to_parquet(path),
    }[suffix]()
    dataset = make_dataset(X, [2, 10] * 6, annotations=path)
    assert dataset.labels.classes == (2, 3, 10)
    assert dataset.labels.codes.tolist() == [0, 2] * 6
    assert voted(dataset) == [10, 2, 3]
    assert dataset.votes.rows.tolist() == [0, 1, 1]


def test_spellings_are_merged_as_in_the_label_column():
    table = votes((0, 1, " CAT"), (1, 1, "ant"), (2, 1, "ant"), (3, 1, "Ant"))
    assert voted(make_dataset(X, PETS, annotations=table)) == ["cat", "ant", "ant", "ant"]
    exact = make_dataset(X, PETS, annotations=table, exact_labels=True)
    assert voted(exact) == [" CAT", "ant", "ant", "Ant"]


def test_a_row_without_a_label_keeps_none_and_is_not_trusted():
    table = votes((0, "a", "dog"), (1, "a", "dog"))
    dataset = make_dataset(X, [None, *PETS[1:]], trusted=[True] * 12, annotations=table)
    assert dataset.labels.codes[0] == -1 and dataset.labels.given[0] is None
    assert dataset.trusted.tolist() == [False] + [True] * 11


@pytest.mark.parametrize("y", [None, [None] * 12, np.full(12, np.nan)])
def test_without_any_label_the_majority_stands_in(y):
    lines = [(row, name, PETS[row + (name == "a")]) for row in range(10) for name in "abc"]
    dataset = make_dataset(X, y, annotations=votes(*lines))
    assert dataset.labels.given.tolist() == [*PETS[:10], None, None]
    assert any("majority" in warning for warning in dataset.warnings)


def test_repeats_share_one_vote_and_blanks_are_skipped():
    table = votes((0, "a", "cat"), (0, "a", "dog"), (0, "b", "cat"), (1, "b", None), (2, "b", ""))
    dataset = make_dataset(X, PETS, annotations=table)
    assert dataset.votes.weights.tolist() == [0.5, 0.5, 1]
    assert len(dataset.warnings) == 2


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        *[(votes((row, "a", "cat")), "from 0 to 11") for row in (12, -1, 0.5, "x", None, np.inf)],
        (votes((0, None, "cat")), "no annotator"),
        (votes((0, "a", ["cat", "dog"])), "lists"),
        (votes(), "no votes"),
        (votes((0, "a", "cat")).drop(columns="annotator"), "no column 'annotator'"),
        (np.zeros((3, 3)), "a line for each vote"),
    ],
)
def test_refusals(annotations, message):
    with pytest.raises(InputError, match=message):
        make_dataset(X, PETS, annotations=annotations)
