import numpy as np
import pytest
from sklearn.metrics import f1_score

import labelsieve
from labelsieve.features.words import WordFeatures
from tests.tasks.tokens.case import GIVEN, SCHEME, TRUTH, WORDS

NAMES = 400


@pytest.fixture(scope="module")
def listed():
    """A third of the names are never tagged, and a tagger has half learnt which."""
    rng = np.random.default_rng(0)
    words = rng.integers(NAMES, size=(600, 8)) + NAMES * (rng.random((600, 8)) > 0.25)
    truth, given = words < NAMES, (words < NAMES) & (words % 3 > 0)
    logits = 6 * truth + given - 6 + rng.normal(size=words.shape)
    inside = 1 / (1 + np.exp(-logits))
    tags = np.array(["O", "name"])
    rest = {"task": "tokens", "pred_probs": np.stack([1 - inside, inside], axis=2)}
    result = labelsieve.audit(np.char.add("w", words.astype(str)), tags[given * 1], **rest)
    return result, words, truth != given, tags[truth * 1]


def test_names_that_a_list_lacks_are_found(listed):
    result, _, wrong, _ = listed
    assert f1_score(wrong.ravel(), result.parts["flagged"]) > 0.8
    assert "from a list or a rule" in result.warnings[-1]
    assert result.noise_rate_interval[0] < wrong.any(axis=1).mean() < result.noise_rate_interval[1]


def test_answers_about_a_word_move_its_other_occurrences(listed):
    result, words, wrong, _ = listed
    rows = np.flatnonzero(wrong.any(axis=1))[:60]
    kept, others = words[rows[:30]], words[rows[30:]]
    answers = {r: result.rows["given"][r] for r in rows[:30]} | {r: listed[3][r] for r in rows[30:]}
    errors = result.with_reviews(answers).parts["error_probability"].to_numpy().reshape(words.shape)
    left = wrong & ~np.isin(np.arange(len(words)), rows)[:, None]
    excused, accused = (errors[left & np.isin(words, some)].mean() for some in (kept, others))
    assert excused < accused - 0.2


def test_parts_of_speech_are_judged_too():
    def plain(rows):
        fillers = (zip(words, tags, strict=True) for words, tags in zip(WORDS, rows, strict=True))
        return [[f"{len(w) % 3}x" if t == "O" else t[2:] for w, t in row] for row in fillers]

    given, truth = plain(GIVEN), plain(TRUTH)
    result = labelsieve.audit(WORDS, given, task="tokens", text_encoder="none", effort="fast")
    assert result.kind.scheme.outside is None
    before, after = (np.array(y) != truth for y in (given, result.rows["suggested"].tolist()))
    assert after.sum() < before.sum() / 2 and (after & ~before).sum() <= 1


def test_a_tag_that_cannot_follow_the_one_before_is_mended():
    strays = [[tag.replace("B-", "I-") for tag in tags] for tags in TRUTH[:20]]
    result = labelsieve.audit(WORDS, strays + GIVEN[20:], task="tokens", pred_probs=TRUTH)
    assert result.kind.scheme == SCHEME and result.rows["suggested"].tolist() == TRUTH


def test_every_word_of_a_long_sentence_has_its_own_vector(tiny_text_encoder):
    sentences = [["Ada", "\u200b", "x" * 999, "\ud800"], [], ["long", "text"] * 100]
    features, matrix = WordFeatures.fit_transform(sentences, [tiny_text_encoder])
    assert matrix.shape[0] == 204 and np.isfinite(matrix).all()
    blank = -features.centre[:32] * features.scale[:32]
    assert not np.isclose(matrix[4:, :32], blank).all(axis=1).any()
    assert np.allclose(features.transform(sentences[2:])[:, :32], matrix[4:, :32], atol=0.1)


@pytest.mark.parametrize("count", [0, 15])
def test_a_few_errors_are_flagged_where_the_tagger_is_sure_of_every_word(count):
    rng = np.random.default_rng(0)
    truth = rng.random((300, 8)) < 0.25
    given = truth.copy()
    given[:count, 0] ^= True
    margins = np.where(rng.random(truth.shape) < 0.1, 4, 10) + rng.random(truth.shape)
    margins[:count, 0] = 4.5
    inside = 1 / (1 + np.exp(-margins * (2 * truth - 1)))
    rest = {"task": "tokens", "pred_probs": np.stack([1 - inside, inside], axis=2)}
    result = labelsieve.audit(None, np.where(given, "name", "O"), **rest)
    assert np.flatnonzero(result.rows["flagged"]).tolist() == [*range(count)]
