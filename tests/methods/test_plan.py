from dataclasses import dataclass
from pathlib import Path

import pytest

from labelsieve import InputError
from labelsieve._utils.options import option
from labelsieve.methods import GCE, Method
from labelsieve.methods.plan import Plan


@dataclass(frozen=True)
class Own(Method):
    momentum: float = option(0.5, "It shares its name with one of the recipe's.")


def test_options_go_to_the_method_or_the_recipe_and_make_the_plan_again():
    plan = Plan.of("gce", {"q": "0.5", "batch-size": "8"}, epochs=3)
    assert plan == Plan(GCE(q=0.5), {"batch_size": 8, "epochs": 3}, {}, "mlp")
    assert (plan.name, plan.pretrained, plan.frozen) == ("gce", False, False)
    assert plan.options() == {"q": 0.5, "batch_size": 8, "epochs": 3}


def test_a_class_that_is_no_method_is_refused():
    with pytest.raises(InputError, match="no method <class 'int'>"):
        Plan.of(int)


def test_a_prefix_reaches_the_recipe_past_an_option_of_the_users_own_method():
    options = {"momentum": 0.1, "recipe.momentum": 0.2}
    plan = Plan.of(Own, options, network=Path("folder"), image_size=8)
    assert plan == Plan(Own(0.1), {"momentum": 0.2}, {}, "folder", image_size=8)
    assert (plan.name, plan.record, plan.options()) == ("Own", None, options)
    assert Plan.of("ce", network="resnet18", pretrained=True).pretrained


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"options": {"epochs": 2}, "epochs": 2}, "given twice"),
        ({"options": {"p": 1}}, "no option 'p'. Its own options: q"),
        ({"options": ["q"]}, "must be a dict"),
        ({"network": 3}, "network must be"),
        ({"pretrained": True}, "needs an image network"),
        ({"image_size": 7}, "at least 8"),
        ({"image_size": 8.5}, "whole number"),
    ],
)
def test_a_wrong_plan_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        Plan.of("gce", **given)
