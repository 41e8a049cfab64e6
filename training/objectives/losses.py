"""What training minimises. Each objective is a module, so that DistributedDataParallel can wrap it."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from hyperflow.model import Network, SphericalLogNormal, convex
from hyperflow.model.network import BASE, log_density
from hyperflow.model.parts import PRESENCE
from hyperflow.model.surface import FlowedSurface
from hyperflow.results.parts import TURNED

from ..data.batches import FLAWED_SHARE, Batch
from ..data.convex_batches import ConvexBatch
from .convex_fit import ConvexFit
from .parts_fit import SIDEWAYS, PartsFit
from .profile_fit import profile_loss
from .terms import NEAR, missing_cost

FINAL_SMOOTHNESS = 0.4
# Polish makes a long run's shapes flatter and crisper. It made ten-minute runs generate worse shapes.
POLISH_MINUTES = 30
POLISHED_SMOOTHNESS, WRINKLE_WEIGHT, ACROSS_WEIGHT = 0.25, 4.0, 1.5
VERTICES = (500, 1000, 1400)  # early, late and last
DIVERGENCE_WEIGHT = 1e-3
SETTLING, CHOOSING_WEIGHT = 0.2, 0.004
RECALL = convex.convex_row(length=0.02, turn=0.01, switch=0.0, pocket=0.003, depth=6e-4, slant=2e-4)
ABSENT, CONVEX_CHOOSING, FITTING_FROM = 0.03, 0.1, 0.7

GAUSSIAN_SHARE = 0.2  # of the likelihood objective's time
LIKELIHOOD_POINTS = 512


class Objective(nn.Module):
    trains_prior: bool
    """If not, the prior is fitted to the encoder's latents apart."""
    flawed_share = FLAWED_SHARE

    def __init__(self, network: Network, bfloat16: bool = False, polish: bool = False) -> None:
        super().__init__()
        self.network, self.in_bfloat16, self.polish = network, bfloat16, polish

    def posterior(self, scans: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A sampled latent for each scan, with the mean and log deviation that it was drawn from."""
        mean, log_deviation = self.network.posterior(scans, self.in_bfloat16)
        return mean + log_deviation.exp() * torch.randn_like(mean), mean, log_deviation


class SurfaceObjective(Objective):
    """Chamfer distance by area on the flowed mesh, which gets finer as training goes on."""

    trains_prior = False

    def forward(self, batch: Batch, progress: float) -> Tensor:
        latents, mean, log_deviation = self.posterior(batch.scans)
        field = self.network.hypernetwork(latents, self.in_bfloat16)
        vertices = 100 * round(float(np.interp(progress, [0.3, 0.8, 1.0], VERTICES)) / 100)
        surface = FlowedSurface(field, vertices, batch.jitter)
        samples = 256 + vertices // 2
        gaps = surface.gaps(batch.targets, batch.targets[:, -samples * 2 // 3 :], samples)
        webs = gaps.area_change * (gaps.to_cloud.detach() - NEAR).relu()
        across = float(np.interp(progress, [0.2, 0.5], [0, ACROSS_WEIGHT * self.polish]))
        smoothness = float(
            np.interp(progress, [0.3, 0.6], [1, POLISHED_SMOOTHNESS if self.polish else FINAL_SMOOTHNESS])
        )
        loss: Tensor = (
            (gaps.to_cloud + webs).mean()
            + missing_cost(gaps.to_surface).mean()
            + gaps.across_surface.mean() * across
            + surface.irregularity(smoothness, WRINKLE_WEIGHT * self.polish).mean()
            + _divergence(mean, log_deviation)
        )
        return loss


class PartsObjective(Objective):
    """The surface objective for a model of parts. They first find their places, and only then may bend."""

    trains_prior = False
    flawed_share = 0.1  # these models are for generating, and meshing does not rely on them

    def forward(self, batch: Batch, progress: float) -> Tensor:
        latents, mean, log_deviation = self.posterior(batch.scans)
        field = self.network.hypernetwork(latents, self.in_bfloat16)
        if field.parts[0].form == TURNED:
            return profile_loss(field, batch.targets, progress) + _divergence(mean, log_deviation)
        settled = min(progress / SETTLING, 1)
        fit = PartsFit(field, batch.targets, batch.outward, bend=settled == 1, strictness=settled)
        choosing = nn.functional.binary_cross_entropy_with_logits(field.weights[..., PRESENCE], fit.needed.float())
        sideways = float(np.interp(progress, [0.5, 0.7], [SIDEWAYS, 1]))
        return fit.loss(settled, sideways) + CHOOSING_WEIGHT * choosing + _divergence(mean, log_deviation)


class ConvexObjective(Objective):
    """Each shape's parts are known, so the network first learns them, and then closes what gaps it leaves."""

    trains_prior = False

    def forward(self, batch: ConvexBatch, progress: float) -> Tensor:
        latents, mean, log_deviation = self.posterior(batch.scans)
        field = self.network.hypernetwork(latents, self.in_bfloat16)
        present, wanted = batch.weights[..., convex.PRESENCE] > 0, batch.weights
        errors = ((field.weights - wanted).abs() * _recall_weights(wanted)).sum(dim=2)
        switches = (field.weights[..., convex.SWITCHES], (wanted[..., convex.SWITCHES] > 0).float())
        loss = (errors * torch.where(present, 1, ABSENT)).sum(dim=1).mean()
        loss = loss + CONVEX_CHOOSING * nn.functional.binary_cross_entropy_with_logits(*switches)
        if progress > FITTING_FROM:
            centred = torch.tensor([part.is_centred for part in field.parts], device=present.device)
            fit = ConvexFit(
                field.weights[present], centred.expand_as(present)[present], present, field.parts[0].mirrored
            )
            loss = loss + fit.loss(batch.targets, batch.queries).mean()
        return loss + _divergence(mean, log_deviation)


def _recall_weights(wanted: Tensor) -> Tensor:
    """What an error in each weight costs. The slant of a cut that takes nothing off hardly matters."""
    costs = RECALL.to(wanted).expand_as(wanted).clone()
    costs[..., convex.SLANTS] *= (0.1 + 3 * wanted[..., convex.DEPTHS].relu()).tile(2)
    return costs


def _divergence(mean: Tensor, log_deviation: Tensor) -> Tensor:
    return DIVERGENCE_WEIGHT * (0.5 * (mean.square() + (2 * log_deviation).exp() - 1) - log_deviation).mean()


class LikelihoodObjective(Objective):
    """The paper's bound, for each point: reconstruction, prior and entropy."""

    trains_prior = True

    def forward(self, batch: Batch, progress: float) -> Tensor:
        latents, _, log_deviation = self.posterior(batch.scans)
        field = self.network.hypernetwork(latents, self.in_bfloat16)
        points = batch.targets[:, -LIKELIHOOD_POINTS:]
        if progress < GAUSSIAN_SHARE:
            origins, log_det = field.inverse(points)
            gaussian = torch.distributions.Normal(0.0, WARM_START_DEVIATION, validate_args=False)
            reconstruction = gaussian.log_prob(origins).sum(dim=2) + log_det
        else:
            reconstruction = log_density(field, points, scheduled_base(progress))
        prior = self.network.prior.log_density(latents, exact=False, tolerance=1e-2)
        entropy = (log_deviation + 0.5 * math.log(2 * math.pi * math.e)).sum(dim=1)
        bound: Tensor = reconstruction.mean() + (prior + entropy).mean() / batch.targets.shape[1]
        return -bound


OBJECTIVES = {"surface": SurfaceObjective, "likelihood": LikelihoodObjective}

# The Gaussian whose match (Theorem 6.1) lies on the base sphere.
WARM_START_DEVIATION = math.exp(BASE.mu - SphericalLogNormal.matching_gaussian().mu)


def scheduled_base(progress: float) -> SphericalLogNormal:
    """Sigma falls linearly from the warm start's match to its final value, which it then holds."""
    start = SphericalLogNormal.matching_gaussian(WARM_START_DEVIATION)
    return SphericalLogNormal(BASE.mu, float(np.interp(progress, [GAUSSIAN_SHARE, 0.9], [start.sigma, BASE.sigma])))
