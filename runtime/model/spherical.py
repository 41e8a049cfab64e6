"""The Spherical Log-Normal: a density in three dimensions that hugs a sphere."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor


@dataclass(frozen=True)
class SphericalLogNormal:
    """Uniform directions, with log |x| ~ N(mu, sigma^2)."""

    mu: float
    sigma: float

    @classmethod
    def matching_gaussian(cls, deviation: float = 1.0) -> "SphericalLogNormal":
        """The one whose radius has the mean and variance of the radius of N(0, deviation^2 I).

        This is the paper's Theorem 6.1, whose `log(3 pi / 8)` is sigma squared, not sigma.
        """
        return cls(math.log(deviation * 8 / math.pi / math.sqrt(3)), math.sqrt(math.log(3 * math.pi / 8)))

    def log_density(self, points: Tensor) -> Tensor:
        """-log(2 (2 pi)^1.5 sigma) - 3 log|x| - (log|x| - mu)^2 / (2 sigma^2), for (..., 3) points."""
        log_radius = points.norm(dim=-1).clamp_min(1e-20).log()
        log_normaliser = math.log(2 * (2 * math.pi) ** 1.5 * self.sigma)
        return -log_normaliser - 3 * log_radius - 0.5 * ((log_radius - self.mu) / self.sigma) ** 2

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """(count, 3) points. They are drawn on the CPU, so that a seed means the same on every device."""
        directions = torch.nn.functional.normalize(torch.randn(count, 3, generator=generator), dim=1)
        return directions * torch.exp(self.mu + self.sigma * torch.randn(count, 1, generator=generator))

    def radius_holding(self, share: float) -> float:
        """The radius of the ball that holds `share` of the mass, for 0 < share < 1."""
        return math.exp(NormalDist(self.mu, self.sigma).inv_cdf(share))
