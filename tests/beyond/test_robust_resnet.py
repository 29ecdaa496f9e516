import pytest
import torch

from labelsieve import InputError, RobustClassifier, load
from labelsieve.beyond import RobustResNet
from labelsieve.beyond.estimator import seeded
from labelsieve.networks import NetworkFactory
from labelsieve.networks.bodies import Residual

CPU, IMAGE = torch.device("cpu"), (3, 8, 8)


def blocks(network):
    return [part for part in network.modules() if isinstance(part, Residual)]


@pytest.mark.parametrize("inputs, seen", [(5, (64,)), (IMAGE, (16, 8, 8))])
def test_the_step_scales_the_branch_after_its_batch_norm_and_not_the_shortcut(inputs, seen):
    def made(**step):
        with seeded(0):
            return blocks(RobustResNet(inputs, 2, depth=8, **step))

    x = torch.randn(6, *seen, generator=torch.Generator().manual_seed(0))
    for short, whole in zip(made(), made(step=1), strict=True):
        shortcut, before = whole.shortcut(x), x
        x = whole(x)
        assert (x - shortcut).std() > 0.5
        assert torch.allclose(short(before) - shortcut, 0.1 * (x - shortcut), atol=1e-5)


def test_with_no_step_the_stack_returns_its_input():
    stack = RobustResNet(5, 2, depth=12, step=0, width=4, batch_norm=False).body[3:]
    x = torch.linspace(-1, 1, 12).view(3, 4)
    assert torch.equal(stack(x), x.relu()) and len(blocks(stack)) == 5


def test_the_papers_network_has_its_size_and_step():
    with torch.device("meta"):
        network = NetworkFactory("robust-resnet-110", (3, 32, 32), torch.device("meta"))(10)
    assert sum(weights.numel() for weights in network.parameters()) == 1_730_714
    assert [block.branch[-1].length for block in blocks(network)] == [0.1] * 54


@pytest.mark.parametrize("name, block", [("wrn-10-1", "2"), ("resnet18", "3.0")])
def test_other_residual_networks_take_a_step(name, block):
    def change(name):
        with seeded(0):
            part = NetworkFactory(name, IMAGE, CPU)(2).body.get_submodule(block)
            x = 10 + torch.rand(2, 16 if name.startswith("wrn") else 64, 4, 4)  # above the ReLU
        return part(x) - x

    assert change(name).std() > 0.05
    assert torch.allclose(change(f"{name}[step=0.25]"), change(name) / 4, atol=1e-4)


def test_a_model_on_a_table_is_stored_with_its_step(blobs, tmp_path):
    X, _, truth = blobs(rows=90)
    model = RobustClassifier(method="ce", network="robust-mlp-6[step=0.5]", epochs=8).fit(X, truth)
    model.save(tmp_path / "model")
    assert model.score(X, truth) > 0.9
    assert (load(tmp_path / "model").predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: RobustResNet(IMAGE, 2, depth=10), r"6n \+ 2"),
        (lambda: RobustResNet((8, 8), 2), "channels, height, width"),
        (lambda: RobustResNet(4, 2, 4, step=-0.1), "step must be a number, at least 0"),
        (lambda: NetworkFactory("mlp[step=0.1]", (4,), CPU)(2), "for a residual network"),
        (lambda: NetworkFactory("cnn[step=short]", IMAGE, CPU)(2), r"resnet18\[step=0.1\]"),
        (lambda: NetworkFactory("robust-resnet-8", (4,), CPU)(2), "cannot read rows"),
        (lambda: NetworkFactory("resnet9[step=0.1]", IMAGE, CPU, True)(2), "no pretrained"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
