"""Training examples: a clean target, and the flawed scan of it that the encoder gets."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from hyperflow.card import PRINCIPAL
from hyperflow.geometry.frames import in_unit_ball, principal_axes
from hyperflow.geometry.visibility import seen_from

SCAN_SIZES = (160, 320, 512, 512, 640)
FLAWED_SHARE = 0.35
MAX_NOISE = 0.02
MAX_STRETCH = 0.12
HALF_TURNS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


@dataclass(frozen=True)
class Batch:
    scans: Tensor
    targets: Tensor


class Batches:
    """Draws from (shapes, points, 3) clouds whose points are in random order. They may be on disk."""

    def __init__(self, shapes: np.ndarray, frame: str, random: np.random.Generator, device: torch.device) -> None:
        self.shapes, self._frame, self._random, self._device = shapes, frame, random, device

    def varied(self, size: int) -> Batch:
        """Random shapes, mirrored and stretched, some of them scanned badly."""
        count = int(self._random.choice(SCAN_SIZES))
        examples = [
            self._example(index, count, MAX_STRETCH * self._random.integers(2), self._random.random() < FLAWED_SHARE)
            for index in self._random.integers(len(self.shapes), size=size)
        ]
        return self._stack(examples)

    def clean(self, indices: np.ndarray) -> Batch:
        """These shapes, perhaps mirrored, scanned well."""
        return self._stack([self._example(index, SCAN_SIZES[-1], 0.0, flawed=False) for index in indices])

    def _example(self, index: int, count: int, stretch: float, flawed: bool) -> tuple[np.ndarray, np.ndarray]:
        random = self._random
        scale = np.exp(random.uniform(-stretch, stretch, 3)) * [random.choice([-1, 1]), 1, 1]
        target = np.roll(self.shapes[index], random.integers(self.shapes.shape[1]), axis=0) @ np.diag(scale)
        scan = self._flawed(target, count) if flawed else np.resize(target, (count, 3))
        if self._frame == PRINCIPAL:
            turn = principal_axes(scan).T * random.choice(HALF_TURNS)
            scan, target = scan @ turn, target @ turn
        elif flawed:  # the search for a cloud's pose is a few degrees out
            scan = scan @ Rotation.from_rotvec(random.normal(0, [0.03, 0.03, 0.07])).as_matrix()
        return in_unit_ball(scan), in_unit_ball(target)

    def _flawed(self, target: np.ndarray, count: int) -> np.ndarray:
        random = self._random
        if random.random() < 0.35:
            cameras = random.normal([0, 0, 0.5], 1, (random.integers(1, 4), 3))
            target = target[np.any([seen_from(target, camera, cell=0.07, depth=0.07) for camera in cameras], axis=0)]
        scan = np.resize(target, (count, 3)) + random.normal(0, random.uniform(0, MAX_NOISE), (count, 3))
        if random.random() < 0.2:  # meshing drops far strays, so only near ones reach the encoder
            scan[: count // 40] += random.normal(0, 0.06, (count // 40, 3))
        return scan

    def _stack(self, examples: list[tuple[np.ndarray, np.ndarray]]) -> Batch:
        scans, targets = (np.array(side, dtype=np.float32) for side in zip(*examples, strict=True))
        return Batch(torch.from_numpy(scans).to(self._device), torch.from_numpy(targets).to(self._device))
