"""The networks and densities of HyperFlow."""

from .field import VelocityField
from .hypernetwork import Flows
from .network import Architecture, Network
from .parts import PartsField
from .spherical import SphericalLogNormal

__all__ = ["Architecture", "Flows", "Network", "PartsField", "SphericalLogNormal", "VelocityField"]
