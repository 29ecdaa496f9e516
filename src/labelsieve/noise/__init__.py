"""Label noise. A transition matrix T has T[i, j] = P(given label j | true class i).

Noise is written `KIND:RATE`, with a rate from 0 to 1. Classes are in sorted order, and missing
labels stay missing. Numbers and sets of classes have only `labelsieve corrupt --noise symmetric:R`.

| KIND | A wrong label is | Share that is wrong | After |
|---|---|---|---|
| `symmetric` | any other class | RATE | Patrini et al. 2017 |
| `uniform` | redrawn from all K classes | RATE × (K − 1)/K | Li et al. 2020 |
| `pair` | the next class | RATE | Han et al. 2018 |
| `flip` | one other class, drawn for each class | RATE | Hendrycks et al. 2018 |
| `asymmetric` | the class that a map names | RATE, of the mapped classes | Patrini et al. 2017 |
| `idn` | chosen by a projection of the input | about RATE; 12.9% at 0.1 | Xia et al. 2020 |
| `boundary` | the other class, mostly near the boundary | RATE, below 0.5 | Menon et al. 2018 |
| `open-set` | kept, while a pool replaces the input | exactly RATE | Wang et al. 2018 |
| `damaged` | kept, while the input is ruined | exactly RATE | Wang et al. 2018 |

With `pair`, `flip`, `asymmetric` or `idn` at 0.5 or more, a wrong class can be as frequent as the
right one, and the labels alone cannot tell them apart. Menon et al. define a family of noise;
`boundary` is our choice from it.

For `idn`, `labelsieve corrupt` reads a folder of images as 32 × 32 pixels from 0 to 255, and all
else as scaled features, which spreads the errors more. Under `open-set` and `damaged` it writes a
table anew, without its quoting or styles, and does not replace images that a table lists.

| Estimator of T | Goes wrong when |
|---|---|
| `anchors` | the model has memorised the labels, or no row is clear-cut |
| `dual-t` | the model is calibrated: noise is counted twice |
| `hoc` | features are weak, which reads as noise |
| `confident-joint` | probabilities are in-sample |

Unlike in the papers, an anchor always lies in the top half of the rows predicted as its class,
since the plain percentile would take another class's row for a small class. `hoc` counts copies
once, draws samples of 15,000 rows until it has twice the data rather than 50 times, and lowers its
learning rate to zero.
"""

from labelsieve.noise.class_maps import CLASS_MAPS, map_targets
from labelsieve.noise.consensus import hoc
from labelsieve.noise.corruption import KINDS, Noisy, add_noise, corrupt, flip, parse_noise
from labelsieve.noise.estimators import (
    ESTIMATORS,
    anchor_points,
    confident_joint,
    dual_t,
    estimate_transition,
)
from labelsieve.noise.instances import boundary_chances, draw_labels, idn_chances
from labelsieve.noise.matrices import (
    as_transition,
    asymmetric_matrix,
    flip_matrix,
    pair_matrix,
    realised_matrix,
    symmetric_matrix,
    uniform_matrix,
)
from labelsieve.noise.open_set import choose_rows, damage_inputs, replace_inputs

__all__ = [
    "CLASS_MAPS",
    "ESTIMATORS",
    "KINDS",
    "Noisy",
    "add_noise",
    "anchor_points",
    "as_transition",
    "asymmetric_matrix",
    "boundary_chances",
    "choose_rows",
    "confident_joint",
    "corrupt",
    "damage_inputs",
    "draw_labels",
    "dual_t",
    "estimate_transition",
    "flip",
    "flip_matrix",
    "hoc",
    "idn_chances",
    "map_targets",
    "pair_matrix",
    "parse_noise",
    "realised_matrix",
    "replace_inputs",
    "symmetric_matrix",
    "uniform_matrix",
]
