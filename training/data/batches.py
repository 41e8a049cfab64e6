"""Training examples: a clean target, and the flawed scan of it that the encoder gets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from hyperflow.checkpoints.card import PRINCIPAL
from hyperflow.geometry.points.frames import in_unit_ball, principal_axes
from hyperflow.geometry.points.neighbours import take_rows
from hyperflow.model.surface import draw_jitter
from hyperflow.results.parts import MIRROR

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
    outward: Tensor
    """For each target point, the mean direction from which it is seen, or zero."""


class Batches:
    """Draws from (shapes, points, 3) clouds whose points are in random order. They may be on disk."""

    def __init__(
        self, shapes: np.ndarray, frame: str, random: np.random.Generator, device: torch.device,
        outward: np.ndarray | None = None, is_round: bool = False,
    ) -> None:  # fmt: skip
        self.shapes, self._frame, self._random, self._device = shapes, frame, random, device
        self.taught = np.arange(len(shapes))
        self._outward, self._is_round = outward, is_round

    def varied(self, size: int, flawed_share: float = FLAWED_SHARE) -> Iterator[Batch]:
        """Random shapes without end: mirrored, half of them reshaped, and some scanned badly."""
        random, on_cpu = self._random, self._device.type == "cpu"
        batches = 1 if on_cpu else max(GPU_EXAMPLES // size, 1)
        while True:
            targets, outward = self._targets(random.integers(len(self.shapes), size=batches * size))
            # On a CPU, small scans save time. A card wants one size, and gets small scans with points repeated.
            counts = np.broadcast_to(random.choice(SCAN_SIZES, 1 if on_cpu else len(targets)), len(targets))
            width, flawed = int(counts[0]) if on_cpu else SCAN_SIZES[-1], random.random(len(targets)) < flawed_share
            scans, targets = self._scanned(self._reshaped(targets), counts, width, flawed)
            jitters = self._tensor(np.array([draw_jitter(random) for _ in range(batches)]))
            yield from map(Batch, scans.split(size), targets.split(size), jitters, outward.split(size))

    def clean(self, indices: np.ndarray, reshaped: bool = False) -> Batch:
        """These shapes, perhaps mirrored, scanned well."""
        (targets, outward), counts = self._targets(indices), np.full(len(indices), SCAN_SIZES[-1])
        targets = self._reshaped(targets) if reshaped else targets
        scans, targets = self._scanned(targets, counts, SCAN_SIZES[-1], np.zeros(len(indices), bool))
        return Batch(scans, targets, self._tensor(draw_jitter(self._random)), outward)

    def _targets(self, indices: np.ndarray) -> tuple[Tensor, Tensor]:
        """Points and their outward vectors, each cloud from a random start."""
        starts = self._random.integers(self.shapes.shape[1], size=len(indices))
        sides = self._tensor(np.where(self._random.random((len(indices), 1, 1)) < 0.5, MIRROR, 1))

        def drawn(rows: np.ndarray) -> Tensor:
            rolled = [np.roll(rows[index], start, axis=0) for index, start in zip(indices, starts, strict=True)]
            return self._tensor(np.array(rolled)) * sides

        points = drawn(self.shapes)
        return points, torch.zeros_like(points) if self._outward is None else drawn(self._outward)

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
        if self._is_round:
            swell = 1 + 2 * amounts[0] * z + 2 * amounts[1] * (z.square() - 0.3) + amounts[2]
            warped[:2], scales[:, 1] = (x * swell, y * swell), scales[:, 0]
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
