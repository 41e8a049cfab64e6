"""Training examples: a clean target, and the flawed scan of it that the encoder gets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from hyperflow.checkpoints.card import PRINCIPAL
from hyperflow.geometry.frames import in_unit_ball, principal_axes
from hyperflow.geometry.neighbours import take_rows
from hyperflow.model.surface import draw_jitter

from .flaws import flawed_scans

SCAN_SIZES = (160, 320, 512, 512, 640)
FLAWED_SHARE = 0.35
VARIED_SHARE = 0.5
MAX_STRETCH = 0.12
WARP = 0.06
GPU_EXAMPLES = 2048  # made at once, because a card takes no longer for many than for few
HALF_TURNS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class Batch(NamedTuple):
    scans: Tensor
    targets: Tensor
    jitter: Tensor


class Batches:
    """Draws from (shapes, points, 3) clouds whose points are in random order. They may be on disk."""

    def __init__(self, shapes: np.ndarray, frame: str, random: np.random.Generator, device: torch.device) -> None:
        self.shapes, self._frame, self._random, self._device = shapes, frame, random, device

    def varied(self, size: int) -> Iterator[Batch]:
        """Random shapes without end: mirrored, half of them reshaped, and some scanned badly."""
        random, on_cpu = self._random, self._device.type == "cpu"
        batches = 1 if on_cpu else max(GPU_EXAMPLES // size, 1)
        while True:
            targets = self._reshaped(self._targets(random.integers(len(self.shapes), size=batches * size)))
            # On a CPU, small scans save time. A card wants one size, and gets small scans with points repeated.
            counts = np.broadcast_to(random.choice(SCAN_SIZES, 1 if on_cpu else len(targets)), len(targets))
            width = int(counts[0]) if on_cpu else SCAN_SIZES[-1]
            scans, targets = self._scanned(targets, counts, width, random.random(len(targets)) < FLAWED_SHARE)
            jitters = self._tensor(np.array([draw_jitter(random) for _ in range(batches)]))
            yield from map(Batch, scans.split(size), targets.split(size), jitters)

    def clean(self, indices: np.ndarray) -> tuple[Tensor, Tensor]:
        """The scans and targets of these shapes, perhaps mirrored, scanned well."""
        counts = np.full(len(indices), SCAN_SIZES[-1])
        return self._scanned(self._targets(indices), counts, SCAN_SIZES[-1], np.zeros(len(indices), bool))

    def _targets(self, indices: np.ndarray) -> Tensor:
        random, count = self._random, self.shapes.shape[1]
        distinct, places = np.unique(indices, return_inverse=True)
        clouds = self._tensor(self.shapes[distinct]).repeat(1, 2, 1).unfold(1, count, 1)
        starts = random.integers(count, size=len(indices))
        rolled = clouds[torch.from_numpy(places), torch.from_numpy(starts)]
        rolled[:, 0] *= self._tensor(random.choice([-1, 1], (len(indices), 1)))
        return rolled.mT

    def _reshaped(self, clouds: Tensor) -> Tensor:
        """Stretched, and warped so that a mirror plane and level parts stay: a seat rises, or a back leans."""
        random, size = self._random, len(clouds)
        chosen = random.random((size, 1)) < VARIED_SHARE
        scales = self._tensor(np.exp(chosen * random.uniform(-MAX_STRETCH, MAX_STRETCH, (size, 3))))
        amounts = self._tensor(chosen * random.normal(0, WARP, (7, size, 1)))
        x, y, z = clouds.unbind(2)
        warped = [
            x * (1 + amounts[0] * y + amounts[1] * z + amounts[2] * x.abs()),
            y * (1 + amounts[3] * z + 2 * amounts[4] * y) + amounts[5] * z * z.abs(),
            z * (1 + 2 * amounts[6] * z),
        ]
        return (torch.stack(warped, dim=1) * scales[..., None]).mT

    def _scanned(self, targets: Tensor, counts: np.ndarray, width: int, flawed: np.ndarray) -> tuple[Tensor, Tensor]:
        random, order = self._random, torch.arange(width, device=self._device)
        scans = targets[:, order % targets.shape[1]]
        if flawed.any():
            chosen = torch.from_numpy(np.flatnonzero(flawed))
            scans[chosen] = flawed_scans(targets[chosen], width, random)
        scans = take_rows(scans, order % self._tensor(counts[:, None]).long())
        if self._frame == PRINCIPAL:
            turns = self._tensor(
                np.array([principal_axes(each).T for each in scans.cpu().numpy()])
                * random.choice(HALF_TURNS, (len(scans), 1))
            )
            scans, targets = scans @ turns, targets @ turns
        else:  # the search for a cloud's pose is a few degrees out
            errors = flawed[:, None] * random.normal(0, [0.03, 0.03, 0.07], (len(scans), 3))
            scans = scans @ self._tensor(Rotation.from_rotvec(errors).as_matrix())
        return self._tensor(in_unit_ball(scans.cpu().numpy())), self._tensor(in_unit_ball(targets.cpu().numpy()))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values.astype(np.float32) if values.itemsize > 2 else values, device=self._device).float()
