"""The whole network: encoder, latent prior and hypernetwork."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .encoder import Encoder
from .field import VelocityField
from .hypernetwork import Hypernetwork
from .prior import LatentFlow
from .spherical import SphericalLogNormal

SPHERE_RADIUS = 0.5  # shapes fill the unit ball, so this sphere starts among their points
BASE = SphericalLogNormal(mu=math.log(SPHERE_RADIUS), sigma=math.sqrt(0.001))


@dataclass(frozen=True)
class Architecture:
    latent: int = 64
    encoder_width: int = 256
    prior_width: int = 256
    hyper_width: int = 256
    hyper_rank: int = 128
    stages: int = 12
    field_width: int = 32
    blocks: int = 2
    """Residual blocks in the encoder, and as many in the hypernetwork."""


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        self.encoder = Encoder(sizes.encoder_width, sizes.latent, sizes.blocks)
        self.prior = LatentFlow(sizes.latent, sizes.prior_width)
        self.hypernetwork = Hypernetwork(
            sizes.latent, sizes.hyper_width, sizes.hyper_rank, sizes.stages, sizes.field_width, sizes.blocks
        )

    @property
    def device(self) -> torch.device:
        return self.hypernetwork.frames.device

    def encode(self, clouds: Tensor) -> Tensor:
        """The most likely latents of (batch, count, 3) clouds."""
        return self.encoder.forward(clouds)[0]

    def decode(self, latents: Tensor) -> VelocityField:
        return self.hypernetwork.forward(latents)


def log_density(field: VelocityField, points: Tensor, base: SphericalLogNormal = BASE) -> Tensor:
    """The exact log-density at (batch, count, 3) points of `base` carried along the field's flow."""
    origins, log_det = field.inverse(points)
    return base.log_density(origins) + log_det
