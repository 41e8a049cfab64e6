"""Fitting a guess to its cloud: first the latent, then the flow's own weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...geometry.vectors import unit
from ...model import Flows, VelocityField
from ...model.devices import repeatable
from ...model.network import SPHERE_RADIUS
from ...model.surface import draw_jitter, surface_of
from ...model.triangulation import carry, flows_of
from ...results.shape import Detail, Shape
from .pose import Guess

LATENT_RATE, WEIGHT_RATE = 0.05, 0.007
MAX_TARGETS, SAMPLES = 4000, 768
LATENT_VERTICES, VERTICES = 500, 900
LEAST_SLACK = 0.02
SATURATION = 0.05


def fitted(
    guess: Guess,
    points: np.ndarray,
    spacing: float,
    steps: int,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Shape:
    latent_steps = steps // 7
    weight_steps = steps - latent_steps
    network = guess.model.network
    targets = guess.latent.new_tensor(guess.placement.undo(points[:MAX_TARGETS]))[None]
    # A surface point this far from the cloud may just lie between samples, and is not pulled.
    slack = max(spacing / 2, LEAST_SLACK) / guess.placement.scale

    def loss(field: Flows, vertices: int) -> Tensor:
        surface = surface_of(field, vertices, draw_jitter(random))
        probes = targets.roll(int(random.integers(targets.shape[1])), dims=1)[:, :SAMPLES]
        gaps = surface.gaps(targets, probes, SAMPLES)
        # The cost levels off, so that a side that the scanner missed stays where the model put it.
        invented = SATURATION * torch.log1p((gaps.to_cloud - slack).relu() / SATURATION)
        invented = invented + gaps.area_change * invented.detach()
        return invented.mean() + gaps.to_surface.mean() + surface.irregularity().sum()

    latent = _minimise(
        lambda z: loss(network.decode(z), LATENT_VERTICES), guess.latent, latent_steps, LATENT_RATE, lambda _: None
    )
    field = network.decode(latent)
    weights = _minimise(
        lambda w: loss(field.with_weights(w), VERTICES), field.weights, weight_steps, WEIGHT_RATE, progress
    )
    return guess.model.shape(latent, field.with_weights(weights), guess.placement)


def fitted_to_detail(shape: Shape, detail: Detail, steps: int, random: np.random.Generator) -> Shape:
    """The flow says which way round the sphere the detail lies, and is then brought close to it."""
    field, points = flows_of(shape), shape.placement.undo(detail.points)
    assert isinstance(field, VelocityField)
    rows = random.integers(len(points), size=(steps + 1, SAMPLES))
    origins = unit(carry(field, points[rows[-1]], backwards=True))
    directions = Rotation.align_vectors(origins, detail.directions[rows[-1]])[0].apply(detail.directions)
    batches = zip(
        field.weights.new_tensor(directions[rows] * SPHERE_RADIUS), field.weights.new_tensor(points[rows]), strict=True
    )

    def loss(weights: Tensor) -> Tensor:
        starts, ends = next(batches)
        return (field.with_weights(weights).flow(starts)[0][0] - ends).norm(dim=1).mean()

    weights = _minimise(loss, field.weights, steps, WEIGHT_RATE, lambda _: None)[0].cpu().numpy()
    return replace(shape, weights=weights, detail=replace(detail, directions=directions, points=points))


@torch.enable_grad()
def _minimise(
    loss: Callable[[Tensor], Tensor], start: Tensor, steps: int, rate: float, progress: Callable[[float], None]
) -> Tensor:
    """Adam. torch's own imports the whole compiler on first use, which takes longer than a fit."""
    value = start.detach().clone()
    momentum, power = torch.zeros_like(value), torch.zeros_like(value)
    for step in range(1, steps + 1):
        progress(step / steps)
        with repeatable(value.device):
            gradient = torch.autograd.grad(loss(value.requires_grad_()), value)[0].nan_to_num(0, 0, 0)
        momentum.lerp_(gradient, max(0.2, 1 / step))
        power.lerp_(gradient.square(), max(0.05, 1 / step))
        value = value.detach() - rate * min(step / 5, 1.5 * (1 - (step - 1) / steps), 1) * momentum / (
            power.sqrt() + 1e-9
        )
    return value
