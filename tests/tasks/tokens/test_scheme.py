from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from labelsieve.tasks.tokens.corruption import corrupt
from labelsieve.tasks.tokens.scheme import IOB1, IOB2, Scheme, find_scheme

SPANS = [(0, 1, "a"), (1, 4, "a"), (5, 7, "b-c"), (8, 9, "a")]
every_scheme = pytest.mark.parametrize("prefixes", [IOB2, IOB1, "BIES", "BILU", "BMES"])


def found(prefixes):
    tags = Scheme((), prefixes).spelled(SPANS, 10)
    return find_scheme([tags], sorted(set(tags)))


def is_valid(scheme, tags):
    return all(scheme.may_follow(*pair) for pair in pairwise([None, *tags, None]))


@every_scheme
def test_a_scheme_is_known_by_its_tags_and_spells_spans(prefixes):
    scheme = found(prefixes)
    assert scheme.prefixes == prefixes and scheme.spans(scheme.spelled(SPANS, 10)) == SPANS


@given(st.lists(st.sampled_from(found("BIES").tags)))
def test_broken_sequences_are_read_as_seqeval_reads_them(tags):
    spans = [(name, start, end - 1) for start, end, name in found("BIES").spans(tags)]
    assert spans == get_entities(tags)


@every_scheme
@given(lengths=st.lists(st.integers(0, 7), min_size=1, max_size=5), seed=st.integers(0, 99))
def test_best_paths_and_slips_are_valid(prefixes, lengths, seed):
    scheme, rng = found(prefixes), np.random.default_rng(seed)
    gains = rng.normal(size=(sum(lengths), len(scheme.tags)))
    path = scheme.best_paths(gains, np.array(lengths))
    for own in np.split(path, np.cumsum(lengths)[:-1]):
        tags = [scheme.tags[code] for code in own]
        slipped = corrupt(tags, scheme, rng)
        assert is_valid(scheme, tags) and is_valid(scheme, slipped)
        assert slipped != tags or not tags
    unchanged = scheme.best_paths(np.eye(len(scheme.tags))[path], np.array(lengths))
    assert unchanged.tolist() == path.tolist()


def test_parts_of_speech_are_plain_tags():
    scheme = find_scheme([["I", "VB", "NN", "S"]], ["I", "NN", "S", "VB"])
    assert (scheme.prefixes, scheme.outside) == ("", None) and scheme.allowed.all()
