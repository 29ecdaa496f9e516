"""Losses as plain modules, for any training loop: `loss(logits, labels)`."""

from labelsieve.losses.batch import CurriculumLoss as CurriculumLoss
from labelsieve.losses.batch import DMILoss as DMILoss
from labelsieve.losses.batch import ELRLoss as ELRLoss
from labelsieve.losses.confidence import GCELoss as GCELoss
from labelsieve.losses.confidence import MAELoss as MAELoss
from labelsieve.losses.confidence import PHuberCELoss as PHuberCELoss
from labelsieve.losses.confidence import PHuberGCELoss as PHuberGCELoss
from labelsieve.losses.confidence import RCELoss as RCELoss
from labelsieve.losses.confidence import SCELoss as SCELoss
from labelsieve.losses.confidence import TruncatedGCELoss as TruncatedGCELoss
from labelsieve.losses.correction import BackwardCorrection as BackwardCorrection
from labelsieve.losses.correction import ForwardCorrection as ForwardCorrection
from labelsieve.losses.cross_entropy import AbstentionLoss as AbstentionLoss
from labelsieve.losses.cross_entropy import HardBootstrappingLoss as HardBootstrappingLoss
from labelsieve.losses.cross_entropy import LabelSmoothingLoss as LabelSmoothingLoss
from labelsieve.losses.cross_entropy import NegativeLearningLoss as NegativeLearningLoss
from labelsieve.losses.cross_entropy import PeerLoss as PeerLoss
from labelsieve.losses.cross_entropy import SoftBootstrappingLoss as SoftBootstrappingLoss
from labelsieve.losses.symmetric import ActivePassiveLoss as ActivePassiveLoss
from labelsieve.losses.symmetric import BarrierHingeLoss as BarrierHingeLoss
from labelsieve.losses.symmetric import NCELoss as NCELoss
from labelsieve.losses.symmetric import NFLLoss as NFLLoss
from labelsieve.losses.symmetric import NGCELoss as NGCELoss
from labelsieve.losses.symmetric import UnhingedLoss as UnhingedLoss
