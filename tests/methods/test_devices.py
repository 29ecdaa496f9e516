"""Every method on a pretended MPS device, whose tensors really lie on the CPU."""

import pytest
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from labelsieve.methods import Need, feeding, find_record, fitting, records
from labelsieve.methods.auto import Auto
from labelsieve.networks import NetworkFactory
from labelsieve.training import Recipe, Rows
from labelsieve.training.sources import InMemory

CPU, MPS = torch.device("cpu"), torch.device("mps")


def tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def is_far(tensor):
    """The mark is on the storage, so that views and parameters share it."""
    return hasattr(tensor.untyped_storage(), "far")


def first_derivative_only(_):
    assert not torch.is_grad_enabled(), "max_pool2d has no second derivative on MPS"


class PretendedMPS(TorchFunctionMode):
    """Fails where devices are mixed, and on what PyTorch is known not to support there."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__ is Tensor.device:
            return MPS if is_far(args[0]) else CPU
        if name in ("to", "cpu"):
            return self.moved(args[0], *(args[1:] if name == "to" else [CPU]), **kwargs)
        inputs = tensors((args, kwargs))
        far = any(map(is_far, inputs))
        if far:
            self.check(name, args, inputs)
        if kwargs.get("device") is not None:
            far, kwargs["device"] = torch.device(kwargs["device"]).type == "mps", CPU
            if name == "as_tensor" and inputs:
                args = (args[0].clone(),)
        result = function(*args, **kwargs)
        if far and function is functional.max_pool2d and result.requires_grad:
            result.register_hook(first_derivative_only)
        return self.marked(result) if far and name != "copy_" else result

    def moved(self, tensor, *args, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        far = is_far(tensor) if device is None else device.type == "mps"
        far = is_far(args[0]) if args and isinstance(args[0], Tensor) else far
        layout = layout or torch.preserve_format
        result = tensor.to(CPU, dtype, copy=far != is_far(tensor), memory_format=layout)
        return self.marked(result) if far else result

    def marked(self, result):
        for tensor in tensors(result):
            assert tensor.dtype != torch.float64, "MPS has no float64"
            tensor.untyped_storage().far = True
        return result

    def check(self, name, args, inputs):
        assert name not in ("numpy", "__array__"), "NumPy cannot read a device's tensor"
        if name == "adaptive_avg_pool2d":
            sides, cells = torch.tensor(args[0].shape[-2:]), torch.tensor(args[1])
            assert not (sides % cells).any(), "on MPS, pooling needs sizes that divide"
        if name in ("__getitem__", "__setitem__"):  # an index may lie on the CPU
            inputs = tensors([args[0], *args[2:]])
        if name not in ("copy_", "__set__", "_has_compatible_shallow_copy_type", "__deepcopy__"):
            assert all(is_far(t) or not t.ndim for t in inputs), f"{name} mixes devices"


@pytest.fixture(autouse=True)
def pretended(monkeypatch):
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda _: None)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda *_: None)
    monkeypatch.setattr(torch.mps, "manual_seed", lambda _: None)
    with PretendedMPS():
        yield


def fit_and_predict(method, shape, network, needs=(), rows=60, **settings):
    classes, index, images = 2 if Need.TWO_CLASSES in needs else 3, torch.arange(rows), shape[1:]
    inputs = torch.randint(256, (rows, *shape), dtype=torch.uint8 if images else torch.float32)
    source = InMemory(inputs if images else inputs / 128 - 1, MPS)
    data = Rows.of(source, index % classes, classes, index < 6, confidences=torch.rand(rows))
    usual = {"epochs": 2, "validation": 0.45, "augmentation": "crop-flip" if images else "jitter"}
    factory = NetworkFactory(network, source.shape, MPS)
    outcome = fitting.fit_method(method, data, factory, Recipe(**usual | settings), 0.3)
    assert {p.device for net in outcome.networks for p in net.parameters()} == {MPS}
    assert feeding.probabilities(outcome.networks, source, classes).sum() == pytest.approx(rows)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda far: far + torch.ones(5, 5),
        lambda far: torch.ones(5)[far[0, 0].long()],
        lambda far: torch.nn.Linear(5, 1)(far),
        lambda far: far.numpy(),
        lambda far: far.double(),
        lambda far: functional.adaptive_avg_pool2d(far, 2),
        lambda far: torch.autograd.grad(
            functional.max_pool2d(far.requires_grad_(), 2).sum(), far, create_graph=True
        ),
    ],
)
def test_the_pretended_device_notices_mistakes(mistake):
    mistake(torch.ones(1, 5, 5))
    with pytest.raises(AssertionError, match=r"MPS|device"):
        mistake(torch.ones(1, 5, 5, device=MPS))


@pytest.mark.parametrize("record", records().values(), ids=list(records()))
def test_every_method_keeps_to_its_device(record, monkeypatch):
    monkeypatch.setattr(fitting, "check_needs", lambda *_: None)  # no pretrained weights
    method = record.method(**({"mask": [[1] * 3] * 3} if Need.MASK in record.needs else {}))
    shape = (5, 5, 1) if Need.IMAGES in record.needs else (4,)
    fit_and_predict(method, shape, "mlp", record.needs)


@pytest.mark.parametrize(
    "name", ["causalnl", "reidvae", "promix", "simifeat", "vat", "attend-in-groups"]
)
def test_steps_that_are_particular_to_pixels(name):
    fit_and_predict(find_record(name).method(), (9, 9, 3), "cnn")


@pytest.mark.parametrize("name", ["meta-weight-net", "learning-to-reweight"])
def test_second_derivatives_pass_through_max_pooling(name):
    fit_and_predict(find_record(name).method(), (4, 4, 1), "resnet9", rows=8, epochs=1)


def test_auto_on_pixels_of_a_size_that_its_coarse_images_do_not_divide():
    fit_and_predict(Auto(), (25, 25, 3), "cnn", rows=96, validation=0)
