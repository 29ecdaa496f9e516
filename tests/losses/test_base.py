"""What holds for every loss that needs only logits and labels."""

import math
from functools import partial
from inspect import signature

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve import InputError, losses

NAMES = """Abstention BarrierHinge GCE HardBootstrapping LabelSmoothing MAE NCE NFL NGCE
NegativeLearning Peer PHuberCE PHuberGCE RCE SCE SoftBootstrapping TruncatedGCE Unhinged"""
PER_ROW = {name: getattr(losses, f"{name}Loss") for name in NAMES.split()}
PER_ROW["ActivePassive"] = partial(losses.ActivePassiveLoss, losses.NFLLoss(), losses.MAELoss())
ALL = PER_ROW | {"Curriculum": losses.CurriculumLoss, "DMI": losses.DMILoss}
LABELS = torch.tensor([0, 1, 1, 0])


@pytest.fixture(autouse=True)
def own_random_state():
    with torch.random.fork_rng(devices=[]):
        yield


def width(name):
    return 2 if name in ("BarrierHinge", "Unhinged") else 3


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([-6e4, -30.0, 0.0, 1.0, 30.0, 6e4]), min_size=12, max_size=12),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float32]),
)
def test_extreme_logits_in_any_precision_give_finite_values_and_gradients(values, dtype):
    with torch.random.fork_rng(devices=[]):
        for name, make in ALL.items():
            z = torch.tensor(values, dtype=dtype).view(4, 3)[:, : width(name)].requires_grad_()
            loss = make()(z, LABELS)
            loss.backward()
            assert loss.dtype == torch.float32 and loss.isfinite(), name
            assert z.grad.isfinite().all(), name


@pytest.mark.parametrize("name", PER_ROW)
def test_reductions_agree(name):
    z = torch.arange(12.0).sin().view(4, 3)[:, : width(name)]
    values = {}
    for reduction in ("none", "mean", "sum"):
        torch.manual_seed(0)
        values[reduction] = PER_ROW[name](reduction=reduction)(z, LABELS.to(torch.uint8))
    assert values["none"].shape == (4,)
    assert torch.allclose(values["none"].mean(), values["mean"])
    assert torch.allclose(values["none"].sum(), values["sum"])


@pytest.mark.parametrize("name", ALL)
def test_no_rows_cost_nothing_and_wrong_inputs_are_refused(name):
    loss, z = ALL[name](), torch.zeros(4, width(name))
    assert loss(z[:0], LABELS[:0]) == 0
    for logits, labels in [(z, LABELS[:3]), (z[:, 0], LABELS), (z, LABELS.float())]:
        with pytest.raises(InputError, match="labels"):
            loss(logits, labels)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("MAE", "reduction", "average"),
        ("GCE", "q", 0),
        ("NGCE", "q", 1.5),
        ("TruncatedGCE", "threshold", 2),
        ("PHuberCE", "cap", 1),
        ("PHuberGCE", "cap", float("inf")),
        ("SCE", "log_zero", 4),
        ("NFL", "gamma", -1),
        ("ActivePassive", "alpha", float("nan")),
        ("BarrierHinge", "radius", 0),
        ("Abstention", "alpha", "1"),
        ("Curriculum", "noise_rate", 40),
        ("Peer", "floor", 0),
        ("NegativeLearning", "draws", 0.5),
        ("SoftBootstrapping", "beta", 1.1),
        ("HardBootstrapping", "beta", None),
        ("LabelSmoothing", "alpha", -0.1),
    ],
)
def test_a_bad_parameter_is_refused_by_name(name, parameter, value):
    with pytest.raises(InputError, match=f"{parameter} must be .*got {value!r}"):
        ALL[name](**{parameter: value})


DEFAULTS = {
    "Abstention": {"alpha": 1},
    "ActivePassive": {"alpha": 1, "beta": 1},
    "BarrierHinge": {"slope": 200, "radius": 50},
    "Curriculum": {"noise_rate": 0, "adaptive": True},
    "GCE": {"q": 0.7},
    "HardBootstrapping": {"beta": 0.8},
    "LabelSmoothing": {"alpha": 0.1},
    "NFL": {"gamma": 0.5},
    "NGCE": {"q": 0.7},
    "NegativeLearning": {"draws": 1},
    "PHuberCE": {"cap": 10},
    "PHuberGCE": {"q": 0.7, "cap": 10},
    "Peer": {"alpha": 1, "floor": 1e-5},
    "SCE": {"alpha": 0.1, "beta": 1, "log_zero": math.log(1e-4)},
    "SoftBootstrapping": {"beta": 0.95},
    "TruncatedGCE": {"q": 0.7, "threshold": 0.5},
}
SHARE, OPEN_SHARE = "at least 0, at most 1", "above 0, at most 1"
RANGES = dict.fromkeys(
    [
        "threshold",
        "noise_rate",
        "LabelSmoothing alpha",
        "HardBootstrapping beta",
        "SoftBootstrapping beta",
    ],
    SHARE,
)
RANGES |= {
    "q": OPEN_SHARE,
    "floor": OPEN_SHARE,
    "cap": "above 1",
    "slope": "above 1",
    "radius": "above 0",
}
RANGES |= {
    "draws": "at least 1",
    "gamma": "at least 0, at most 20",
    "log_zero": "at least -100, at most 0",
}


@pytest.mark.parametrize("name", DEFAULTS)
def test_the_defaults_are_the_papers_and_a_refusal_states_the_range(name):
    for parameter, default in DEFAULTS[name].items():
        assert signature(ALL[name]).parameters[parameter].default == default
        if default is not True:
            limits = RANGES.get(f"{name} {parameter}", RANGES.get(parameter, "at least 0"))
            kind = "a whole number" if parameter == "draws" else "a number"
            message = f"^{parameter} must be {kind}, {limits}; got True"
            with pytest.raises(InputError, match=message):
                ALL[name](**{parameter: True})


def test_one_class_is_refused_and_one_row_is_its_own_mean():
    with pytest.raises(InputError, match="at least two classes"):
        losses.MAELoss()(torch.zeros(4, 1), 0 * LABELS)
    assert losses.MAELoss()(torch.zeros(1, 2), LABELS[:1]) == 1
