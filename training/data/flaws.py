"""Scans as users bring them: with sides missing, noise and strays."""

import numpy as np
import torch
from torch import Tensor

from hyperflow.geometry.neighbours import take_rows

PARTIAL_SHARE, STRAYED_SHARE = 0.35, 0.2
MAX_CAMERAS = 3
MAX_NOISE, STRAY_NOISE = 0.02, 0.06  # meshing drops far strays, so only near ones reach the encoder
STRAY_PERIOD = 40
CELL, PIXELS = 0.07, 40


def flawed_scans(clouds: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """(batch, count, 3) scans of (batch, points, 3) clouds, whose points are in random order."""
    size, order = len(clouds), torch.arange(count, device=clouds.device)
    seen = torch.ones_like(clouds[..., 0], dtype=torch.bool)
    partial = torch.from_numpy(np.flatnonzero(random.random(size) < PARTIAL_SHARE))
    if len(partial):
        cameras = random.normal([0, 0, 0.5], 1, (len(partial), MAX_CAMERAS, 3))
        used = np.arange(MAX_CAMERAS) % random.integers(1, MAX_CAMERAS + 1, (len(partial), 1))
        seen[partial] = seen_from_any(clouds[partial], np.take_along_axis(cameras, used[..., None], axis=1))
    ranks = seen.cumsum(dim=1)
    scans = take_rows(clouds, torch.searchsorted(ranks, order % ranks[:, -1:] + 1))
    noise = clouds.new_tensor(random.uniform(0, MAX_NOISE, (size, 1)))
    strayed = clouds.new_tensor(random.random((size, 1)) < STRAYED_SHARE) * (order % STRAY_PERIOD == 0)
    return scans + torch.randn_like(scans) * (noise + STRAY_NOISE * strayed)[..., None]


def seen_from_any(clouds: Tensor, cameras: np.ndarray) -> Tensor:
    """`visibility.seen_from` for a batch, on its device: which points any of (batch, cameras, 3) directions sees."""
    cameras = cameras / np.linalg.norm(cameras, axis=2, keepdims=True)
    bases = np.concatenate([cameras[:, :, None], np.linalg.svd(cameras[:, :, None])[2][:, :, 1:]], axis=2)
    height, *across = (clouds.new_tensor(bases).flatten(1, 2) @ clouds.mT).unflatten(1, (-1, 3)).unbind(2)
    rows, columns = ((each / CELL + PIXELS / 2).clamp(0, PIXELS - 1).long() for each in across)
    pixels = rows * PIXELS + columns
    front = height.new_full((*height.shape[:2], PIXELS**2), -torch.inf).scatter_reduce_(2, pixels, height, "amax")
    return (height > front.gather(2, pixels) - CELL).any(dim=1)
