import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "lean_crowdsourcing",
        "noise_tolerant_fairness",
        "noisy_fine_grained",
        "reporting_bias",
        "robust_gan",
    ],
)
def test_the_docstrings_examples_run(name):
    failed, attempted = doctest.testmod(import_module(f"labelsieve.methods.related.{name}"))
    assert attempted and not failed
