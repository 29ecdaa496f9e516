"""The systems that train a policy, by name."""

import inspect
from collections.abc import Callable
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.demonstrations.adversarial import gail
from labelsieve.beyond.demonstrations.agent import Imitation
from labelsieve.beyond.demonstrations.extrapolation import learn_reward, t_rex
from labelsieve.beyond.demonstrations.mixture import ic_gail
from labelsieve.beyond.demonstrations.two_step import two_iwil
from labelsieve.beyond.demonstrations.variational import vild

# Each method's function, and what it takes besides states. The first that fits is the default.
_METHODS: dict[str, tuple[Callable[..., Imitation], list[str]]] = {
    "gail": (gail, ["actions"]),
    "2iwil": (two_iwil, ["actions", "confidence"]),
    "ic-gail": (ic_gail, ["actions", "confidence"]),
    "t-rex": (t_rex, ["ranks"]),
    "vild": (vild, ["actions", "demonstrators"]),
}


def imitate(
    env: Any,
    states: Any,
    actions: Any = None,
    *,
    confidence: Any = None,
    ranks: Any = None,
    demonstrators: Any = None,
    method: str | None = None,
    steps: int = 100_000,
    random_state: RandomState = 0,
    **options: Any,
) -> Imitation:
    """A policy and a reward, from demonstrations of mixed quality. Needs `labelsieve[control]`.

    The environment's own reward is never used. Where episodes can end early, a learned reward's
    sign alone favours long or short ones, so prefer episodes of a fixed length.

    Args:
        env: A Gymnasium environment whose spaces are `Box` or `Discrete`. A list of separately
            made copies, such as 16, is stepped together, which is several times as fast.
        states: A state for each demonstrated step. With `ranks`, a list of such arrays, one for
            each trajectory.
        actions: The action taken in each state. T-REX takes none.
        confidence: Each pair's chance of being optimal, or NaN. Score a random sample.
        ranks: A number for each trajectory: *higher is better*.
        demonstrators: Who made each pair.
        method: By default `"2iwil"` given `confidence`, `"t-rex"` given `ranks`, `"vild"` given
            `demonstrators`, and otherwise `"gail"`, which trusts every pair. `"ic-gail"` also
            takes `confidence`.
        steps: How long the agent trains, in steps of the environment, rounded up to whole rounds.
        random_state: Seeds the networks and the environment.
        **options: Those of `two_iwil`, `ic_gail`, `learn_reward` or `vild`.

    Returns:
        The policy and the reward, with 2IWIL's confidences or VILD's variances.

    Examples:
        >>> import gymnasium
        >>> from labelsieve.beyond import imitate
        >>> env, states = gymnasium.make("CartPole-v1"), [[0, 0, 0.1, 0], [0, 0, 0.1, 0]]
        >>> learned = imitate(env, states, [1, 0], confidence=[0.9, 0.2], steps=8)
        >>> action, _ = learned.policy.predict(env.reset()[0], deterministic=True)
        >>> env.action_space.contains(action)
        True
    """
    offered = {
        "actions": actions,
        "confidence": confidence,
        "ranks": ranks,
        "demonstrators": demonstrators,
    }
    given = {name: value for name, value in offered.items() if value is not None}
    names = list(_METHODS) if method is None else [checked("method", method, str, tuple(_METHODS))]
    fitting = [name for name in names if _METHODS[name][1] == list(given)]
    if not fitting:
        takes = ", ".join(f"{name} takes {' and '.join(_METHODS[name][1])}" for name in names)
        raise InputError(f"Besides states, {takes}; got {' and '.join(given) or 'nothing'}.")
    system = _METHODS[fitting[0]][0]
    known = inspect.getfullargspec(learn_reward if system is t_rex else system).kwonlyargs
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"{fitting[0]} has no option {unknown[0]!r}. Its options are: {', '.join(known)}."
        )
    return system(env, states, **given, steps=steps, random_state=random_state, **options)
