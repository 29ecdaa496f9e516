import copy

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from labelsieve.methods import Decoupling
from labelsieve.methods.optimisation.decoupling import DecouplingStage
from labelsieve.training.recipe import OPTIMISERS
from tests.methods.paper import ce
from tests.methods.stepping import Step, mixed


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_identical_networks_stand_still_after_the_warm_up(optimiser, make_run, batch_at):
    stage = DecouplingStage(make_run(optimiser=optimiser, weight_decay=0.1), warm_up=0.5)
    stage.networks[1] = copy.deepcopy(stage.net)
    optimisers = stage.optimisers(stage.run.recipe)

    def moves(epoch):
        before = parameters_to_vector(stage.parameters())
        stage.update(batch_at(stage, epoch), optimisers)
        return not torch.equal(before, parameters_to_vector(stage.parameters()))

    assert [moves(epoch) for epoch in (0, 49, 50, 99)] == [True, True, False, False]
    stage.nets[1].head.weight.data.neg_()
    assert moves(99)


@pytest.mark.parametrize("epoch", [9, 10])
def test_after_the_warm_up_both_step_on_the_disputed_and_trusted_rows(epoch):
    s = Step(Decoupling(), epoch)
    p, q = s.p(net=0), s.p(net=1)
    chosen = mixed(p.argmax(1) != q.argmax(1)) | s.trusted | (epoch < 10)
    s.check((ce(p, s.y) + ce(q, s.y))[chosen].mean())
