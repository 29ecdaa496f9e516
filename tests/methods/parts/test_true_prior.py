import torch

from labelsieve.methods.parts.true_prior import true_prior
from tests.methods.paper import T
from tests.methods.stepping import SHARES, close


def test_it_undoes_t_and_loses_no_class_that_is_given():
    close(true_prior(SHARES @ T, T), SHARES)
    assert true_prior(torch.tensor([0.9, 0.05, 0.05]), T).min() > 0.004
