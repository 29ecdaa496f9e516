"""Inputs to matrices: tables, texts, images, sounds and vectors, in any mix."""

from labelsieve.features.encoders import ImageEncoder, TextEncoder
from labelsieve.features.featurizer import Featurizer
from labelsieve.features.language import choose_text_encoders
from labelsieve.features.matrices import Features
from labelsieve.features.sounds import SoundEncoder

__all__ = [
    "Features",
    "Featurizer",
    "ImageEncoder",
    "SoundEncoder",
    "TextEncoder",
    "choose_text_encoders",
]
