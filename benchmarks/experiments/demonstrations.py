"""Learning from imperfect demonstrations: a point in a square, and a slippery grid."""

from functools import cache, partial

import numpy as np

from benchmarks.experiments import Experiment
from benchmarks.experiments._point import DECOY, GOAL, LENGTH, Point, demonstrate, true_return
from labelsieve.beyond import imitate, maxent_irl
from labelsieve.beyond.demonstrations.max_entropy import occupancy, soft_policies

STEPS = 40_000
NOISES = np.array([0.01, 0.05, 0.1, 0.25, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0])
SIDE, HORIZON = 8, 20


def learn(seed, *shown, **options):
    return imitate([Point() for _ in range(32)], *shown, steps=STEPS, random_state=seed, **options)


def mixed(seed):
    """States, actions and confidences."""
    rng, optimal = np.random.default_rng(seed), np.arange(66) % 3 == 0
    states, actions, _ = demonstrate(np.where(optimal[:, None], GOAL, DECOY), [0.2] * 66, rng)
    r = np.where(rng.random(66 * LENGTH) < 0.2, optimal.repeat(LENGTH), np.nan)
    return states.reshape(-1, 2), actions.reshape(-1, 2), r


@cache
def gail_on_mixed(seed):
    return true_return(learn(seed, *mixed(seed)[:2]).policy)


def with_confidence(seed, **options):
    states, actions, r = mixed(seed)
    learned = learn(seed, states, actions, confidence=r, **options)
    return true_return(learned.policy), gail_on_mixed(seed)


def ranked(seed):
    targets = np.linspace(0, 0.5, 12)[:, None] * GOAL
    states, _, returns = demonstrate(targets, [0.3] * 12, np.random.default_rng(seed))
    small = {"stretch": 10, "width": 64, "reward_steps": 300, "learning_rate": 1e-3}
    return true_return(learn(seed, states, ranks=returns, **small).policy), returns.max()


def diverse(seed):
    """States, actions and who made them."""
    who = np.arange(len(NOISES)).repeat(33)
    states, actions, _ = demonstrate([GOAL] * len(who), NOISES[who], np.random.default_rng(seed))
    return states.reshape(-1, 2), actions.reshape(-1, 2), who.repeat(LENGTH)


def with_demonstrators(seed):
    states, actions, who = diverse(seed)
    learned = learn(seed, states, actions, demonstrators=who), learn(seed, states, actions)
    return tuple(true_return(one.policy) for one in learned)


def slippery_grid():
    """Transitions where three moves in ten go a random way, and regions of 2 × 2 as features."""
    cells = np.argwhere(np.ones((SIDE, SIDE)))
    ends = (cells[:, None] + [[0, 1], [1, 0], [0, -1], [-1, 0]]).clip(0, SIDE - 1) @ [SIDE, 1]
    meant = np.eye(SIDE**2)[ends]
    regions = np.eye(SIDE**2 // 4)[cells // 2 @ [SIDE // 2, 1]]
    return 0.7 * meant + 0.3 * meant.mean(axis=1, keepdims=True), regions


def semi_supervised(seed):
    rng, (moves, features) = np.random.default_rng(seed), slippery_grid()
    true, other = rng.random((2, features.shape[1])) ** 3 @ features.T

    def walk(rewards):
        path = [0]
        for policy in soft_policies(moves, 10 * rewards, HORIZON):
            path.append(rng.choice(len(moves), p=policy[path[-1]] @ moves[path[-1]]))
        return path

    def earned(*shown):
        policies = [maxent_irl(moves, features, *shown).policy] * (HORIZON - 1)
        return HORIZON * occupancy(moves, policies, np.eye(len(moves))[0]) @ true

    expert, others = [walk(true)], [walk(rewards) for rewards in [true, other] * 10]
    return earned(expert, others), earned(expert)


POINT = "A point has 30 steps to reach a corner, and the agent trains for 40,000."
MIXED = (
    f"{POINT} Of 1,980 demonstrated pairs, two thirds head for the wrong corner, and a fifth "
    "have a confidence."
)

EXPERIMENTS = {
    "2iwil": Experiment(
        f"{MIXED} The classifier trains for 2,000 steps.",
        "true return",
        "GAIL on all pairs",
        partial(with_confidence, method="2iwil", classifier_steps=2000),
    ),
    "ic-gail": Experiment(
        MIXED, "true return", "GAIL on all pairs", partial(with_confidence, method="ic-gail")
    ),
    "t-rex": Experiment(
        f"{POINT} Twelve ranked demonstrations get from none to half of the way; the reward "
        "networks are small.",
        "true return",
        "the best demonstration",
        ranked,
        remark="Nothing shown says where to stop, so the policy runs past the goal into the "
        "corner: on every seed its return is that of going there at full speed.",
    ),
    "vild": Experiment(
        f"{POINT} Ten demonstrators give 990 pairs each, with noise from 0.01 to 1 on their "
        "actions.",
        "true return",
        "GAIL",
        with_demonstrators,
        remark="It does not beat GAIL here, likely because noise with a mean of zero leaves "
        "GAIL's likeliest action right, and seeds vary widely in so short a run. On the seed "
        "checked, the variances put the demonstrators in order, but for the two most precise.",
    ),
    "messi": Experiment(
        "A slippery 8 × 8 grid with 16 regions, one expert trajectory of 20 states, and 20 "
        "others, of which half follow another reward.",
        "true return",
        "MaxEnt IRL",
        semi_supervised,
        remark="There is no gain, and 10 or 100 times the default λ does worse. The likely reason "
        "is that the default similarity is near 1 for all pairs, so the penalty only shrinks θ.",
    ),
}
