"""Signed distances from a union of convex parts. Only the plane that decides each takes part in the gradient."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hyperflow.geometry.compiled.loops import compiled
from hyperflow.model.convex import Polytopes

NUMBERS = 4096  # a power of two, with room for all the planes of a shape


class Distances(NamedTuple):
    distances: Tensor
    parts: Tensor
    """Which of its shape's parts sets each."""
    normals: Tensor
    """(3, batch, count): of the planes that do."""


def padded(rows: Tensor, present: Tensor) -> Tensor:
    """(batch, parts, ...), from a row for each part that is present."""
    return rows.new_zeros(*present.shape, *rows.shape[1:]).index_put((present,), rows)


def signed_distances(box: Polytopes, present: Tensor, points: Tensor) -> Distances:
    """Of (batch, count, 3) points from their shapes' parts.

    Beyond a part's edges and corners it falls short of the true distance.
    """
    planes, sides, counts = box.planes, box.planes.shape[-1], present.sum(dim=1)
    with torch.no_grad():
        if planes.is_cpu:
            arrays = (each.detach().contiguous().numpy() for each in (planes, counts, box.hollow, points.mT))
            found = torch.from_numpy(_deciding_planes(*arrays))
        else:
            found = deciding_planes(planes, counts, box.hollow, points)
    rows = found + 2 * sides * (counts.cumsum(0) - counts)[:, None]
    chosen = planes.movedim(2, 0).flatten(1).gather(1, rows.view(1, -1).expand(4, -1)).view(4, *rows.shape)
    heights = (chosen[:3] * points.movedim(2, 0)).sum(dim=0) + chosen[3]
    return Distances(torch.where(found % (2 * sides) < sides, heights, -heights), found // (2 * sides), chosen[:3])


def deciding_planes(planes: Tensor, counts: Tensor, hollow: Tensor, points: Tensor) -> Tensor:
    """For a graphics card, which tries all at once."""
    present = torch.arange(int(counts.max()), device=counts.device) < counts[:, None]
    planes, hollow = padded(planes, present), padded(hollow, present)
    highest, plane = (points[:, None, None] @ planes[..., :3, :] + planes[..., 3:, :]).max(dim=4)
    in_pocket = hollow[..., None] & (-highest[:, :, 1] > highest[:, :, 0])
    heights = torch.where(in_pocket, -highest[:, :, 1], highest[:, :, 0]).masked_fill(~present[..., None], torch.inf)
    plane, part = torch.where(in_pocket, planes.shape[-1] + plane[:, :, 1], plane[:, :, 0]), heights.argmin(dim=1)
    return 2 * planes.shape[-1] * part + plane.gather(1, part[:, None])[:, 0]


@compiled
def _deciding_planes(planes: np.ndarray, counts: np.ndarray, hollow: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A height's last bits are swapped for its plane's number, so that plain maxima and minima vectorise."""
    count, sides = columns.shape[2], planes.shape[3]
    lowest = np.full((len(counts), count), np.int32(0x7FFFFFFF))
    highest, pocket = np.empty(count, np.int32), np.empty(count, np.int32)
    for shape, end in enumerate(np.cumsum(counts)):
        best = lowest[shape]
        for part, row in enumerate(range(end - counts[shape], end)):
            _highest(planes[row, 0], 2 * part * sides, columns[shape], highest)
            if hollow[row]:
                _highest(planes[row, 1], (2 * part + 1) * sides, columns[shape], pocket)
                for at in range(count):
                    highest[at] = max(highest[at], np.int32((-pocket[at] & -NUMBERS) | (pocket[at] & (NUMBERS - 1))))
            for at in range(count):
                best[at] = min(best[at], highest[at])
    return (lowest & (NUMBERS - 1)).astype(np.int64)


@compiled
def _highest(planes: np.ndarray, first: int, columns: np.ndarray, highest: np.ndarray) -> None:
    xs, ys, zs = columns[0], columns[1], columns[2]
    highest[:] = -0x7FFFFFFF
    for plane in range(planes.shape[1]):
        a, b, c, d = planes[0, plane], planes[1, plane], planes[2, plane], planes[3, plane]
        number = np.int32(first + plane)
        for at in range(len(highest)):
            height = np.int32(np.float32(a * xs[at] + b * ys[at] + c * zs[at] + d) * np.float32(2**26))
            highest[at] = max(highest[at], np.int32(np.int32(height & np.int32(-NUMBERS)) | number))
