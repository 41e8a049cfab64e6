"""Scores on the shapes that were held out."""

import numpy as np
import torch

from hyperflow.model import Network
from hyperflow.model.network import log_density
from hyperflow.model.surface import FlowedSurface, draw_jitter

from ..data.batches import Batches

ERROR, LOG_LIKELIHOOD = "held-out error", "held-out log-likelihood"


@torch.no_grad()
def validate(network: Network, shapes: np.ndarray, frame: str) -> dict[str, float]:
    """The encoder's mean two-way distance to its shapes, in unit-ball radii, and their log-density a point."""
    random = np.random.default_rng(0)
    scans, targets = Batches(shapes, frame, random, network.device).clean(np.arange(len(shapes)))
    field = network.decode(network.encode(scans))
    probes = targets[:, -1024:]
    gaps = FlowedSurface(field, 1500, draw_jitter(random)).gaps(targets, probes, samples=1024)
    return {
        ERROR: float(gaps.to_cloud.mean() + gaps.to_surface.mean()) / 2,
        LOG_LIKELIHOOD: float(log_density(field, probes).mean()),
    }
