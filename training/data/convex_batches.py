"""Examples for a model of convex parts: shapes in new proportions, with their parts moved to suit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hyperflow.geometry.points.frames import bounding_balls
from hyperflow.model.convex import CENTRE, HALF_SIDES, PRESENCE, TURN
from hyperflow.model.parts import turn_matrices

from .dataset import Dataset

SCAN, TARGETS = 640, 256
NOISE = 0.008
RESHAPED, FEW_SHAPES = 0.75, 100
SPANS = 4  # along each axis, each stretched by its own amount
STRETCH, SPAN_STRETCH = 0.085, 0.15  # deviations of logs


class ConvexBatch(NamedTuple):
    scans: Tensor
    targets: Tensor
    queries: Tensor
    weights: Tensor


class ConvexBatches:
    def __init__(self, data: Dataset, mirrored: bool, random: np.random.Generator, device: torch.device) -> None:
        self.shapes, self._queries, self._weights = data.train, data.queries, data.weights
        self.taught = np.flatnonzero((self._weights[..., PRESENCE] > 0).any(axis=1))
        self._mirrored, self._random, self._device = mirrored, random, device

    def varied(self, size: int, flawed_share: float) -> Iterator[ConvexBatch]:
        share = min(RESHAPED, FEW_SHAPES / len(self.taught))  # many shapes vary enough by themselves
        while True:
            batch = self.clean(self._random.choice(self.taught, size), self._random.random(size) < share)
            noise = batch.scans.new_tensor(NOISE * (self._random.random((size, 1, 1)) < flawed_share))
            yield batch._replace(scans=batch.scans + noise * torch.randn_like(batch.scans))

    def clean(self, indices: np.ndarray, reshaped: bool | np.ndarray = False) -> ConvexBatch:
        start = self._random.integers(self.shapes.shape[1] - SCAN - TARGETS)
        points = torch.tensor(self.shapes[indices, start : start + SCAN + TARGETS]).float()
        queries = torch.tensor(self._queries[indices, start : start + TARGETS]).float()
        weights = torch.tensor(self._weights[indices])
        reach = (turn_matrices(weights[..., TURN]).abs() @ weights[..., HALF_SIDES, None])[..., 0]
        boxes = [weights[..., CENTRE] - reach, weights[..., CENTRE] + reach]
        places = self._warped(torch.cat([points, queries[..., :3], *boxes], dim=1), points, np.asarray(reshaped))
        # As the encoder will get it, with no more to go by than these points.
        centres, radii = map(torch.from_numpy, bounding_balls(places[:, : points.shape[1]].numpy()))
        places = (places - (centres * torch.tensor([not self._mirrored, 1, 1]))[:, None]) / radii[:, None, None]
        scans, targets, queries[..., :3], lows, highs = places.split([SCAN, TARGETS, TARGETS, *[reach.shape[1]] * 2], 1)
        scales = (highs - lows) / (2 * reach).clamp(min=1e-6)
        weights[..., HALF_SIDES] *= (scales[..., None] * turn_matrices(weights[..., TURN])).norm(dim=2)
        weights[..., CENTRE] = (lows + highs) / 2
        return ConvexBatch(*(each.to(self._device) for each in (scans, targets, queries, weights)))

    def _warped(self, places: Tensor, points: Tensor, reshaped: np.ndarray) -> Tensor:
        """Each axis by itself, so that what was level, plumb or touching stays so."""
        size, random = len(places), self._random
        logs = random.normal(0, STRETCH, (size, 1, 3, 1)) + random.normal(0, SPAN_STRETCH, (size, 1, 3, SPANS))
        if self._mirrored:
            logs[:, :, 0, SPANS // 2 :] = logs[:, :, 0, SPANS // 2 - 1 :: -1]
        gains = places.new_tensor(np.expm1(logs.clip(-0.45, 0.45) * reshaped.reshape(-1, 1, 1, 1)))
        spans = 2 * points.abs().amax(dim=1, keepdim=True) / SPANS
        middles, along = np.arange(SPANS) + 0.5 - SPANS / 2, places / spans.clamp(min=1e-6)
        return places + spans * sum(
            (along - at).clamp(-0.5, 0.5) * gain for at, gain in zip(middles, gains.unbind(3), strict=True)
        )
