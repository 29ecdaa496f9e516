"""Backbones, behind one interface."""

from labelsieve.networks.custom import CUSTOM
from labelsieve.networks.factory import NetworkFactory, default_architecture, reads_features
from labelsieve.networks.network import Network

__all__ = ["CUSTOM", "Network", "NetworkFactory", "default_architecture", "reads_features"]
