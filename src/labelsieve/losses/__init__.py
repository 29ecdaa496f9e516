"""Losses as plain modules, for any training loop: `loss(logits, labels)`.

Logits have the shape (rows, K), and labels are class numbers from 0. p is the softmax of the
logits, and ỹ the given label. Each loss returns one value; those that take `reduction="none"` can
return one for each row. The methods of the same names add warm-ups, and scale some defaults with K:

- With many classes, start `MAELoss` on cross entropy, and raise `alpha` of `SCELoss` and
  `ActivePassiveLoss`, `cap` of the PHuber losses, and `draws` of `NegativeLearningLoss`.
- `NCELoss`, `NFLLoss` and `NGCELoss` underfit alone. Pair them in an `ActivePassiveLoss`; its
  paper's MAE is `RCELoss(log_zero=-1)`.
- Raise `alpha` of `PeerLoss` gradually.
"""

from labelsieve.losses.batch import CurriculumLoss, DMILoss, ELRLoss
from labelsieve.losses.confidence import (
    GCELoss,
    MAELoss,
    PHuberCELoss,
    PHuberGCELoss,
    RCELoss,
    SCELoss,
    TruncatedGCELoss,
)
from labelsieve.losses.correction import BackwardCorrection, ForwardCorrection
from labelsieve.losses.cross_entropy import (
    AbstentionLoss,
    HardBootstrappingLoss,
    LabelSmoothingLoss,
    NegativeLearningLoss,
    PeerLoss,
    SoftBootstrappingLoss,
)
from labelsieve.losses.symmetric import (
    ActivePassiveLoss,
    BarrierHingeLoss,
    NCELoss,
    NFLLoss,
    NGCELoss,
    UnhingedLoss,
)

__all__ = [
    "AbstentionLoss",
    "ActivePassiveLoss",
    "BackwardCorrection",
    "BarrierHingeLoss",
    "CurriculumLoss",
    "DMILoss",
    "ELRLoss",
    "ForwardCorrection",
    "GCELoss",
    "HardBootstrappingLoss",
    "LabelSmoothingLoss",
    "MAELoss",
    "NCELoss",
    "NFLLoss",
    "NGCELoss",
    "NegativeLearningLoss",
    "PHuberCELoss",
    "PHuberGCELoss",
    "PeerLoss",
    "RCELoss",
    "SCELoss",
    "SoftBootstrappingLoss",
    "TruncatedGCELoss",
    "UnhingedLoss",
]
