"""The whole network: encoder, latent prior and hypernetwork."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..results.parts import CONVEX, TURNED, Part, parts_from
from .encoder import Encoder
from .field import VelocityField
from .hypernetwork import Flows, Hypernetwork
from .parts import folded
from .prior import LatentFlow
from .sizes import Sizes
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
    parts: tuple[Part, ...] = ()
    """With none, the model is the paper's: one flow of one sphere."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Architecture":
        """Format 1 had no blocks, and formats 1 and 2 no parts."""
        return cls(**{"blocks": 0, **stored, "parts": parts_from(stored.get("parts", ()))})

    @classmethod
    def with_parts(cls, parts: tuple[Part, ...]) -> "Architecture":
        """A part needs only a small field, and a convex one none. A turned one is the whole shape, and needs more."""
        stages, field_width = {TURNED: (10, 16), CONVEX: (1, 1)}.get(parts[0].form, (3, 12))
        return cls(encoder_width=192, hyper_width=160, stages=stages, field_width=field_width, parts=parts)


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        self.encoder = Encoder(sizes.encoder_width, sizes.latent, sizes.blocks)
        self.prior = LatentFlow(sizes.latent, sizes.prior_width)
        self.hypernetwork = Hypernetwork(
            sizes.latent,
            sizes.hyper_width,
            sizes.hyper_rank,
            sizes.stages,
            sizes.field_width,
            sizes.blocks,
            sizes.parts,
        )
        self.sizes = Sizes(sizes.latent)

    @property
    def device(self) -> torch.device:
        return self.hypernetwork.frames.device

    def encode(self, clouds: Tensor) -> Tensor:
        """The most likely latents of (batch, count, 3) clouds."""
        return self.posterior(clouds)[0]

    def posterior(self, clouds: Tensor, mixed_precision: bool = False) -> tuple[Tensor, Tensor]:
        """The latents' means and log deviations."""
        return self.encoder.forward(folded(clouds, self.architecture.parts), mixed_precision)

    def decode(self, latents: Tensor) -> Flows:
        return self.hypernetwork.forward(latents)


def log_density(field: VelocityField, points: Tensor, base: SphericalLogNormal = BASE) -> Tensor:
    """The exact log-density at (batch, count, 3) points of `base` carried along the field's flow."""
    origins, log_det = field.inverse(points)
    return base.log_density(origins) + log_det
