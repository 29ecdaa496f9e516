import doctest

import pytest

from labelsieve import noise


@pytest.mark.parametrize("name", [name for name in noise.__all__ if not name.isupper()])
def test_every_public_name_has_an_example_that_runs(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(noise, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
