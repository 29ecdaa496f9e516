"""Remarks on methods' measured results, such as why one trails `ce`. leaderboard.csv has them."""

SHORT_RUN = "Behind `ce` on `letter_symmetric`, likely because the run is short."
WEAK_RULES = (
    "Behind `ce` on `trec_weak`, by no more than chance allows. Its errors come from rules on the "
    "words, so they are likely learnt just as right labels are."
)
GENERATIVE_TIME = (
    "The time exceeds the passes, likely because the generative networks' many small operations "
    "weigh heavily beside an MLP."
)
EARLY_STOP = (
    "Behind `ce` on `cifar10n_worst` by .01, likely because choosing an epoch already "
    "spares `ce` most of the memorising."
)

BY_METHOD: dict[str, tuple[str, ...]] = {
    "backward": (SHORT_RUN,),
    "c-model": ("A K × K softmax for each row adds to the time of a small network.",),
    "forward": (
        "Behind `ce` on `letter_symmetric` because T is estimated poorly: given the true T it"
        " reaches .895.",
    ),
    "label-smoothing": (SHORT_RUN,),
    "masking": ("The generator and the critic add a fixed time to each step of a small network.",),
    "t-revision": (
        "Behind `ce` on `letter_symmetric` because T is estimated poorly: given the true T it"
        " reaches .876.",
    ),
    "air": (WEAK_RULES,),
    "hard-bootstrapping": (SHORT_RUN,),
    "mixup": (SHORT_RUN,),
    "sigua-backward": (
        "Far behind `ce` on `letter_symmetric`, mostly because T is estimated poorly: given "
        "the true T it reaches .832. The rest is likely because, with many classes, a right "
        "label's corrected loss turns negative long before the row is fitted.",
    ),
    "soft-bootstrapping": (SHORT_RUN,),
    "vat": (SHORT_RUN,),
    "active-bias": (SHORT_RUN,),
    "dynamic-bootstrapping": (
        "Behind `ce` on `letter_symmetric` because of mixup: with alpha=0 it is ahead.",
    ),
    "dac": (
        SHORT_RUN,
        "Behind `ce` on `letter_idn` too, likely since abstaining takes gradient from hard rows.",
    ),
    "dmi": (
        "Behind `ce` on `letter_symmetric`, likely because its large batches leave the second"
        " half of the run under a third of the steps.",
    ),
    "elr": (SHORT_RUN,),
    "elr-plus": (SHORT_RUN,),
    "gce": (SHORT_RUN,),
    "mae": (SHORT_RUN,),
    "nce": (
        "Far behind `ce` on the letters, likely because it underfits, as its paper reports. "
        "With reverse cross entropy added, it is nce-rce.",
    ),
    "nce-mae": (SHORT_RUN,),
    "nce-rce": (SHORT_RUN,),
    "nlnl": (SHORT_RUN,),
    "npcl": (SHORT_RUN,),
    "phuber-gce": (SHORT_RUN,),
    "truncated-gce": (SHORT_RUN,),
    "d2l": (
        SHORT_RUN,
        "If the turning point never comes, the run is plain cross entropy.",
    ),
    "joint-optimisation": (SHORT_RUN,),
    "mean-teacher": (SHORT_RUN,),
    "pi-model": (SHORT_RUN,),
    "self": (SHORT_RUN,),
    "temporal-ensembling": (SHORT_RUN,),
    "deep-knn": (SHORT_RUN,),
    "dividemix": (SHORT_RUN,),
    "incv": (SHORT_RUN,),
    "learning-to-reweight": (
        "Behind `ce` on `letter_symmetric`, likely because ten trusted rows a class steer "
        "every step, and right labels that do not help those few get no weight.",
    ),
    "o2u-net": (
        WEAK_RULES,
        EARLY_STOP,
    ),
    "causalnl": (GENERATIVE_TIME,),
    "cores2": (
        "Level with `ce` on `letter_idn`, likely because its sieve passes any label that is "
        "likelier than the average one, as a wrong label shared by similar rows is.",
    ),
    "isotron": (
        "The model is linear, so it trails a network wherever the boundary is curved. Of the "
        "recipe it uses only epochs and validation.",
    ),
    "reidvae": (
        WEAK_RULES,
        GENERATIVE_TIME,
    ),
    "aum": (SHORT_RUN,),
    "promix": (
        SHORT_RUN,
        WEAK_RULES,
    ),
    "simifeat": (
        "Beyond its passes, each round searches for every row's neighbours.",
        "On `letter_symmetric`, the validation rows choose an epoch worse than its last, "
        "which beats `ce`.",
        WEAK_RULES,
    ),
    "sop": (
        SHORT_RUN,
        EARLY_STOP,
    ),
}
