"""`auto` for a network, as on images that no pretrained encoder suits."""

from labelsieve.methods.auto.relabelling import Auto

__all__ = ["Auto"]
