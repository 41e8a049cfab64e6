"""Scores on the shapes that were held out."""

import numpy as np
import torch

from hyperflow.model import Network, VelocityField
from hyperflow.model.network import log_density
from hyperflow.model.surface import surface_of

from ..data.batches import Batches

ERROR, LOG_LIKELIHOOD = "held-out error", "held-out log-likelihood"


@torch.no_grad()
def validate(network: Network, shapes: np.ndarray, frame: str) -> dict[str, float]:
    """The encoder's mean two-way distance to its shapes, in unit-ball radii, and for one flow their log-density."""
    batch = Batches(shapes, frame, np.random.default_rng(0), network.device).clean(np.arange(len(shapes)))
    field, probes = network.decode(network.encode(batch.scans)), batch.targets[:, -1024:]
    gaps = surface_of(field, 1500, batch.jitter).gaps(batch.targets, probes, samples=1024)
    scores = {ERROR: float(gaps.to_cloud.mean() + gaps.to_surface.mean()) / 2}
    if isinstance(field, VelocityField):
        scores[LOG_LIKELIHOOD] = float(log_density(field, probes).mean())
    return scores
