"""Fitting a guess to its cloud: first the latent, then the flow's own weights."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..model import VelocityField
from ..shape import Shape
from ..surface import FlowedSurface
from .cloud import Cloud
from .pose import Guess

LATENT_RATE, WEIGHT_RATE = 0.03, 0.004
MAX_TARGETS, MAX_PROBES = 6000, 1024


def fit(
    guess: Guess,
    cloud: Cloud,
    latent_steps: int,
    weight_steps: int,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Shape:
    network = guess.model.network
    targets = guess.latent.new_tensor(guess.placement.undo(cloud.points[:MAX_TARGETS]))[None]

    def loss(field: VelocityField, vertices: int) -> Tensor:
        surface = FlowedSurface(field, vertices, random)
        probes = targets.roll(int(random.integers(targets.shape[1])), dims=1)[:, :MAX_PROBES]
        gaps = surface.gaps(targets, probes, 1024)
        webs = gaps.area_change * (gaps.to_cloud.detach() - 0.02).relu()
        regularity = 0.25 * surface.stretching() + 0.01 * surface.bending() + 0.01 * surface.thinning()
        return (gaps.to_cloud + webs).mean() + gaps.to_surface.mean() + regularity.sum()

    latent = _minimise(lambda z: loss(network.decode(z), 600), guess.latent, latent_steps, LATENT_RATE, lambda _: None)
    field = network.decode(latent)
    weights = _minimise(lambda w: loss(field.with_weights(w), 1200), field.weights, weight_steps, WEIGHT_RATE, progress)
    return guess.model.shape(latent, field.with_weights(weights), guess.placement)


@torch.enable_grad()
def _minimise(
    loss: Callable[[Tensor], Tensor], start: Tensor, steps: int, rate: float, progress: Callable[[float], None]
) -> Tensor:
    value = start.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam([value], betas=(0.8, 0.95))
    for step in range(steps):
        progress(step / steps)
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 5, 1.5 * (1 - step / steps), 1)
        optimiser.zero_grad()
        loss(value).backward()
        optimiser.step()
    return value.detach()
