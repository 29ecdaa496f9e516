"""Learning from weaker labels than classes: positives alone, complements, or unlabelled sets."""

from labelsieve.weak.any_loss import AnyLossComplementary
from labelsieve.weak.base import WeakClassifier
from labelsieve.weak.bbe import best_bin_estimate
from labelsieve.weak.biased import BiasedComplementary
from labelsieve.weak.corrected_uu import CorrectedUU
from labelsieve.weak.elkan_noto import ElkanNoto
from labelsieve.weak.nnpu import NonNegativePU
from labelsieve.weak.pairwise import PairwiseComplementary
from labelsieve.weak.pconf import Pconf
from labelsieve.weak.prior import estimate_prior
from labelsieve.weak.pubn import PUbN
from labelsieve.weak.several import SeveralComplementary
from labelsieve.weak.upu import UnbiasedPU
from labelsieve.weak.uu import UnbiasedUU

__all__ = [
    "AnyLossComplementary",
    "BiasedComplementary",
    "CorrectedUU",
    "ElkanNoto",
    "NonNegativePU",
    "PUbN",
    "PairwiseComplementary",
    "Pconf",
    "SeveralComplementary",
    "UnbiasedPU",
    "UnbiasedUU",
    "WeakClassifier",
    "best_bin_estimate",
    "estimate_prior",
]
