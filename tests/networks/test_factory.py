import copy
import shutil

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from labelsieve._utils.errors import InputError
from labelsieve.networks import CUSTOM, NetworkFactory, default_architecture

CPU = torch.device("cpu")
IMAGE = (3, 12, 12)


@pytest.fixture(autouse=True)
def seeded_torch(monkeypatch):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "float32")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def weights(module):
    return sum(parameter.numel() for parameter in module.parameters())


def rebuilt(network, shape):
    fresh = NetworkFactory(network.architecture, shape, CPU)(network.head.out_features)
    fresh.load_state_dict(network.state_dict())
    return fresh.eval()


@pytest.mark.parametrize("name", ["linear", "mlp", "cnn", "resnet9", "wrn-10-2", "test_resnet"])
@pytest.mark.parametrize("shape", [(1, 3, 3), (3, 70, 33)])
def test_a_network_trains_on_one_row_and_is_rebuilt_from_its_name(name, shape):
    network, x = NetworkFactory(name, shape, CPU)(5), torch.rand(2, *shape)
    network(x[:1]).sum().backward()
    assert all(part.training for part in network.modules())
    assert network.features(x).shape == (2, network.width)
    assert torch.equal(network.eval()(x), rebuilt(network, shape)(x))


@pytest.mark.parametrize(
    "name, side, classes, count",
    [
        ("resnet18", 32, 10, 11_173_962),
        ("resnet18", 224, 1000, 11_689_512),
        ("resnet34", 32, 10, 21_282_122),
        ("resnet50", 224, 1000, 25_557_032),
        ("wrn-28-2", 32, 10, 1_467_610),
    ],
)
def test_standard_networks_have_their_published_sizes(name, side, classes, count):
    with torch.device("meta"):
        assert (
            weights(NetworkFactory(name, (3, side, side), torch.device("meta"))(classes)) == count
        )


def test_the_cnn_keeps_to_its_budget():
    network = NetworkFactory("cnn", (1, 28, 28), CPU)(10).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, 28, 28))
    assert 140_000 < weights(network) < 165_000
    assert 8e6 < counter.get_total_flops() / 2 < 10e6


def test_only_convolutions_use_bfloat16_and_logits_never_do(monkeypatch):
    monkeypatch.setenv("LABELSIEVE_PRECISION", "bfloat16")
    factory = NetworkFactory("cnn", IMAGE, CPU)
    assert (factory(2).precision, factory(2, "mlp").precision) == (torch.bfloat16, torch.float32)
    assert factory(2)(torch.rand(2, *IMAGE)).dtype == torch.float32


def test_the_default_suits_the_inputs_and_the_device():
    cases = [((9,), "cuda"), (IMAGE, "cpu"), (IMAGE, "cuda"), ((3, 224, 224), "mps")]
    names = [default_architecture(shape, torch.device(kind)) for shape, kind in cases]
    assert names == ["mlp", "cnn", "resnet9", "resnet18"]


@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 28, 28)])
def test_a_pretrained_network_is_rebuilt_without_its_files(tiny_image_encoder, tmp_path, shape):
    folder = shutil.copytree(tiny_image_encoder, tmp_path / "model")
    network = NetworkFactory(folder, shape, CPU, pretrained=True)(3).eval()
    assert torch.equal(
        network.body[-1].pos_embed, load_file(folder / "model.safetensors")["pos_embed"]
    )
    shutil.rmtree(folder)
    x = torch.rand(2, *shape)
    assert torch.equal(network(x), rebuilt(network, shape)(x))


def test_a_frozen_body_stays_in_evaluation_mode(tiny_image_encoder):
    factory = NetworkFactory(tiny_image_encoder, IMAGE, CPU, pretrained=True, frozen=True)
    network = copy.deepcopy(factory(3)).train()
    assert network.training and not any(part.training for part in network.body.modules())
    assert [n for n, p in network.named_parameters() if p.requires_grad] == [
        "head.weight",
        "head.bias",
    ]
    assert all(parameter.requires_grad for parameter in factory(3, "mlp").parameters())


class Own(nn.Module):
    """Declares its output layer first, and calls `view`."""

    def __init__(self, inputs, classes):
        super().__init__()
        self.out = nn.Linear(7, classes)
        self.conv, self.hidden = nn.Conv2d(inputs, 2, 3), nn.Linear(200, 7)

    def forward(self, x):
        return self.out(self.hidden(self.conv(x).view(len(x), -1)).relu())


@pytest.mark.parametrize(
    "maker", [Own, lambda classes: Own(3, classes), lambda: Own(3, 9), Own(3, 9)]
)
def test_the_users_module_in_any_form_gives_fresh_networks(maker):
    factory = NetworkFactory(maker, IMAGE, CPU)
    first, second = factory(4), factory(4, CUSTOM)
    x = torch.rand(2, *IMAGE).contiguous(memory_format=torch.channels_last)
    assert first(x).shape == (2, 4) and first.width == 7
    assert not torch.equal(first.features(x), second.features(x))
    assert repr(factory) == repr(NetworkFactory(copy.deepcopy(maker), IMAGE, CPU))
    assert "0x" not in repr(factory)


def test_a_pretrained_module_keeps_its_weights_and_is_left_alone():
    module = Own(3, 9)
    factory = NetworkFactory(module, IMAGE, CPU, pretrained=True, frozen=True)
    assert torch.equal(factory(4).body[1].conv.weight, module.conv.weight)
    assert module.conv.weight.requires_grad and module.out.out_features == 9
    assert repr(factory) != repr(NetworkFactory(Own(3, 9), IMAGE, CPU, True, True))


@pytest.mark.parametrize(
    "architecture, shape, extras, message",
    [
        ("cnn", (9,), {}, "cannot read rows of features"),
        ("no-such-net", IMAGE, {}, "There is no network 'no-such-net'"),
        ("wrn-11-2", IMAGE, {}, "depth must be"),
        ("cnn", IMAGE, {"pretrained": True}, "no pretrained weights"),
        ("cnn", IMAGE, {"frozen": True}, "random weights"),
        ("./no/such/folder", IMAGE, {"pretrained": True}, "does not exist"),
        (CUSTOM, IMAGE, {}, "network="),
        (3, IMAGE, {}, "must be a name"),
        (lambda: "a net", IMAGE, {}, "returned str"),
        (lambda a, b, c: None, IMAGE, {}, "must take no arguments"),
        (lambda: nn.Linear(4, 2), (9,), {}, r"shape \(2, 9\)"),
        (lambda: nn.Sequential(nn.Linear(9, 2), nn.Softmax(1)), (9,), {}, "softmax"),
    ],
)
def test_a_network_that_cannot_be_made_is_explained(architecture, shape, extras, message):
    with pytest.raises(InputError, match=message):
        NetworkFactory(architecture, shape, CPU, **extras)(2)
