import numpy as np
import pytest

from labelsieve import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.weak.marks import Marks


def read(cells, **settings):
    X = np.random.default_rng(0).normal(size=(6 * len(cells), 2))
    return make_dataset(X, cells * 6, kind=Marks(**settings)).labels


@pytest.mark.parametrize(
    ("cells", "settings", "codes", "classes"),
    [
        ([1, 0], {}, [1, 0], (0, 1)),
        ([-1, 1], {}, [0, 1], (-1, 1)),
        ([1.0, np.nan], {}, [1, 0], (0.0, 1.0)),
        ([True, None], {}, [1, 0], (False, True)),
        (["spam", "spam", " Spam", ""], {}, [1, 1, 1, 0], ("not spam", "spam")),
        (["a", "b", None], {"positive": "A"}, [1, 0, 0], ("b", "a")),
        (["yes", "Unknown"], {"positive": "yes"}, [1, 0], ("not yes", "yes")),
        ([0, 1, 2], {"positive": "0"}, [1, 0, 0], ("not 0", 0)),
        ([1, 0, -1], {"positive": 1, "negative": -1}, [1, 0, 2], (-1, 1)),
    ],
)
def test_one_label_marks_and_the_rest_are_unlabelled(cells, settings, codes, classes):
    labels = read(cells, **settings)
    assert labels.codes.tolist() == codes * 6
    assert repr(labels.classes[:2]) == repr(classes)


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (["pos", "unlabelled"], {}, "Name the label"),
        (["cat", "dog"], {"positive": "owl"}, "labelled 'owl', and 0 are.*'cat', 'dog'"),
        ([None, None], {}, "all empty"),
        ([1, 1], {}, "must be unlabelled"),
        (["a", ""], {"positive": " "}, "An empty label means"),
        (["a", "b", ""], {"positive": "a", "negative": ""}, "An empty label means"),
        (["a", ""], {"positive": "a", "negative": "A"}, "both read as 'a'"),
    ],
)
def test_refusals(cells, settings, message):
    with pytest.raises(InputError, match=message):
        read(cells, **settings)
