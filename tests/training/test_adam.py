import subprocess
import sys

import pytest
import torch

from labelsieve.training.adam import Adam


@pytest.mark.parametrize("decoupled", [False, True])
def test_the_steps_are_torchs_own_even_if_a_gradient_comes_late(decoupled):
    def trained(make):
        early, late = (torch.linspace(-1, 2, size).requires_grad_() for size in (5, 3))
        groups = [{"params": early}, {"params": iter([late]), "lr": 0.5}]
        optimiser = make(groups, 0.1, weight_decay=0.2, decoupled_weight_decay=decoupled)
        for step in range(6):
            optimiser.zero_grad()
            (early.sin().sum() + (late.cos().sum() if step > 2 else 0)).backward()
            optimiser.step()
        return torch.cat([early, late])

    theirs = trained(lambda *given, **options: torch.optim.Adam(*given, **options, fused=True))
    assert torch.equal(trained(Adam), theirs)


def test_a_step_does_not_import_the_compiler():
    program = (
        "import sys, torch; from labelsieve.training import Recipe;"
        "weight = torch.ones(1, requires_grad=True); optimiser = Recipe().make_optimiser([weight]);"
        "optimiser.zero_grad(); weight.backward(); optimiser.step();"
        "print(weight.item() < 1, 'torch._dynamo' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
