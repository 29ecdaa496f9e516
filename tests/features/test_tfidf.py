import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from labelsieve.features.tfidf import TOKEN, Tfidf

OPTIONS = {
    "words": {"token_pattern": TOKEN, "ngram_range": (1, 2)},
    "chars": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}
texts = st.lists(st.text("abİ,猫 \n\x1c", max_size=12), min_size=1, max_size=4)


@given(st.sampled_from(list(OPTIONS)), texts, texts)
def test_any_texts_get_the_weights_that_scikit_learn_gives(view, known, new):
    known = ["a", *known]
    fitted, weights = Tfidf.fit_transform(view, np.array(known, object))
    peer = TfidfVectorizer(sublinear_tf=True, **OPTIONS[view]).fit(known)
    assert fitted.terms == peer.get_feature_names_out().tolist()
    np.testing.assert_allclose(weights.toarray(), peer.transform(known).toarray(), atol=1e-6)
    weights = fitted.transform(np.array(new, object))
    np.testing.assert_allclose(weights.toarray(), peer.transform(new).toarray(), atol=1e-6)
    assert fitted.transform(np.array([], object)).shape == (0, len(fitted.terms))
