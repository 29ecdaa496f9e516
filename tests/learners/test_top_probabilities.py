import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from labelsieve.learners.top_probabilities import LENGTH, TopProbabilities
from labelsieve.tasks.classification.posterior import suggest, true_class_posterior


def shortlisted(seed, classes):
    rng = np.random.default_rng(seed)
    logits, codes = rng.normal(size=(20, classes)), rng.integers(-1, classes, 20)
    chunks = ((rows, logits[rows]) for rows in np.array_split(rng.permutation(20), 3))
    return TopProbabilities.of(chunks, codes, classes), softmax(logits, axis=1), codes, rng


@given(st.integers(0, 999), st.integers(2, 30))
def test_they_read_like_the_array_of_the_given_and_likeliest_classes(seed, classes):
    lists, whole, codes, rng = shortlisted(seed, classes)
    dense, rows, order = np.asarray(lists), np.flatnonzero(codes >= 0), rng.permutation(classes)
    assert ((dense > 0).sum(axis=1) == min(LENGTH, classes)).all()
    assert np.allclose(dense, whole * (dense > 0))
    assert np.allclose(lists[rows, codes[rows]], whole[rows, codes[rows]])
    assert np.array_equal(lists.argmax(axis=1), whole.argmax(axis=1))
    assert np.array_equal(lists[3], dense[3]) and np.array_equal(lists[rows], dense[rows])
    assert np.array_equal(lists[:, order], dense[:, order])


@given(st.integers(0, 999))
def test_chances_keep_any_label_even_one_that_was_not_listed(seed):
    lists, _, _, rng = shortlisted(seed, 30)
    codes, errors, rows = rng.integers(30, size=20), rng.random(20), np.arange(20)
    chances = true_class_posterior(lists, sparse.csr_array(np.eye(30)), codes, errors)
    assert np.allclose(np.asarray(chances).sum(axis=1), 1)
    assert np.allclose(chances[rows, codes], 1 - errors)
    flagged = errors > 0.5
    assert np.array_equal(
        suggest(chances, codes, flagged), suggest(np.array(chances), codes, flagged)
    )
    truths = rng.integers(-1, 30, 20)
    assert np.array_equal(chances.settled(rows, truths), np.eye(31, 30)[truths])
