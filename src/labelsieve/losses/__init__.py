"""Losses as plain modules, for any training loop: `loss(logits, labels)`."""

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
