"""The networks and densities of HyperFlow."""

from .field import VelocityField
from .network import Architecture, Network
from .spherical import SphericalLogNormal

__all__ = ["Architecture", "Network", "SphericalLogNormal", "VelocityField"]
