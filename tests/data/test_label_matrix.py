import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import labelsieve
from labelsieve.api.datasets import make_dataset

RNG = np.random.default_rng(0)
TRUTH = np.arange(60) % 3
X = 3 * np.eye(3)[TRUTH] + RNG.normal(size=(60, 3))
L = np.where(RNG.random((60, 4)) < 0.4, -1, TRUTH[:, None])


def matrix_of(annotations, y=None):
    dataset = make_dataset(X, y, annotations=annotations)
    votes, found = dataset.votes, np.full(L.shape, -1, object)
    columns = np.argsort(np.argsort(votes.names))[votes.annotators]
    found[votes.rows, columns] = np.array(dataset.labels.classes, object)[votes.codes]
    return found.tolist()


FORMS = {
    "array": L,
    "lists": L.tolist(),
    "frame": pd.DataFrame(L, columns=list("abcd"), index=range(100, 160)),
    "gaps": np.where(L < 0, np.nan, L),
    "sparse": sparse.csr_matrix(L),
    "stored votes": sparse.coo_array((L[L >= 0], np.nonzero(L >= 0)), L.shape),
}
FILES = {
    "L.npy": lambda path: np.save(path, L),
    "L.npz": lambda path: sparse.save_npz(path, sparse.csr_matrix(L)),
    "packed.npz": lambda path: np.savez(path, L=L),
    "L.txt": lambda path: np.savetxt(path, L),
    "bare.csv": lambda path: np.savetxt(path, L, "%d", ","),
    "indexed.csv": pd.DataFrame(L).to_csv,
    "numbered.csv": lambda path: pd.DataFrame(L).to_csv(path, index=False),
    "named.csv": lambda path: FORMS["frame"].to_csv(path, index=False),
    "L.parquet": FORMS["frame"].to_parquet,
}


@pytest.mark.parametrize("form", [*FORMS, *FILES])
def test_every_form_gives_the_same_votes(tmp_path, form):
    if form in FILES:
        FILES[form](tmp_path / form)
    annotations = FORMS.get(form, tmp_path / form)
    assert matrix_of(annotations) == matrix_of(annotations, TRUTH) == L.tolist()


@given(st.permutations(["ham", "spam", "eggs"]))
def test_numbers_become_the_classes_that_they_agree_with(names):
    assert matrix_of(L, np.array(names)[TRUTH]) == np.array([*names, -1], object)[L].tolist()


def test_zero_abstains_where_the_labels_show_that_it_does():
    assert matrix_of(sparse.csr_matrix(L + 1), TRUTH + 1) == np.where(L < 0, -1, L + 1).tolist()
    signs = np.where(TRUTH, 1, -1)
    votes = make_dataset(X, signs, annotations=signs[:, None] * (L >= 0)).votes
    assert len(votes.rows) == (L >= 0).sum()


@pytest.mark.parametrize(
    ("annotations", "y", "message"),
    [
        (L[1:], None, r"60 rows.*shape \(59, 4\)"),
        (L[:, 0], None, "shape"),
        (sparse.csr_matrix(L + 1), TRUTH, "may be a vote for 0"),
        (L * 0 - 1, TRUTH, "no votes"),
        (L, np.array(["a", "b", "b"])[TRUTH], "numbers from 0 to 2"),
        (pd.DataFrame({"item": range(60), "who": "ann", "vote": TRUTH}), None, "column 'item'"),
    ],
)
def test_what_is_no_label_matrix_is_refused(annotations, y, message):
    with pytest.raises(labelsieve.InputError, match=message):
        make_dataset(X, y, annotations=annotations)


def test_the_command_takes_a_matrix(command):
    pd.DataFrame(X, columns=list("xyz")).to_csv("rows.csv", index=False)
    np.save("L.npy", L)
    command("audit", "rows.csv", "--annotations", "L.npy", "--effort", "fast", "--out", "audit")
    found = labelsieve.load_audit("audit")
    assert found.annotators["votes"].sort_index().tolist() == (L >= 0).sum(axis=0).tolist()
    assert (found.rows["suggested"].astype(int) == TRUTH).mean() > 0.95
