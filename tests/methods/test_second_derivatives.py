import pytest
import torch

from labelsieve.methods import find_record
from labelsieve.methods.parts.look_ahead import twice_differentiable_losses

TINY_VIT = (
    'vit_tiny_patch16_224 {"img_size": 16, "patch_size": 8, "embed_dim": 16, "depth": 1, '
    '"num_heads": 2}'
)


def gated():
    """With the activations of MobileNetV3."""
    nn = torch.nn
    layers = [nn.Conv2d(3, 2, 1), nn.MaxPool2d(3, 8, 1), nn.Hardswish(), nn.Hardsigmoid()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8, 3))


@pytest.mark.parametrize("network", [TINY_VIT, gated], ids=["attention", "hard activations"])
@pytest.mark.parametrize("name", ["meta-weight-net", "learning-to-reweight", "ieg"])
def test_the_look_ahead_trains_layers_with_fused_kernels(name, network, make_rows, make_run):
    images, index = torch.randint(256, (24, 16, 16, 3), dtype=torch.uint8), torch.arange(24)
    run = make_run(make_rows(images, index % 3, trusted=index < 6), network=network, epochs=1)
    stage, batch = find_record(name).method().fit(run), run.batch(index)
    assert stage.verdict.suspicion.isfinite().all()
    usual = torch.nn.functional.cross_entropy(stage.net(batch.x), batch.y, reduction="none")
    assert torch.allclose(twice_differentiable_losses(stage.net, batch), usual, atol=0.02)
