"""Taking the noise out of oriented points, so that flat faces come out flat while edges stay sharp."""

import numpy as np

from ..geometry.compiled import compiled, in_parallel
from ..geometry.vectors import ZERO, inner, minus, normalised, plus, put, row
from .patches import Patches, planes_through

# These three are in units of the noise.
CLEAN, BENT, ON_PLANE = 1.25, 1.6, 2.5
NORMAL_ROUNDS, PLACE_ROUNDS = 3, 1
LIKENESS = 0.55  # normals count as alike within this many times noise / spacing
QUIET = 0.2  # noise / spacing, below which a smaller patch tells more
FEWER = 8


def edge_aware_normals(points: np.ndarray, patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """Beside an edge a point's own patch spans two faces, so it takes a neighbour's clean plane on which it lies.

    Also gives a mask of the points that have a clean plane.
    """
    owners = np.arange(len(points), dtype=np.int32)
    misfits = np.ascontiguousarray(patches.spreads[:, 0]) / np.float32(patches.noise + 1e-7)
    for _ in range(3):
        before, owners = owners, owners.copy()
        planes = (patches.centres, patches.normals, misfits, ON_PLANE * patches.noise + 1e-6)
        in_parallel(_adopt_planes, len(points), points, patches.near, *planes, before, owners)
    normals, clean = patches.normals.take(owners, axis=0), misfits[owners] < BENT
    fine = np.flatnonzero(~clean & (patches.noise < QUIET * patches.spacings))
    _, closer, spreads = planes_through(points, np.ones(len(points), "f4"), patches.near[fine, :FEWER])
    better = spreads[:, 0] * patches.spreads[fine, 1] < patches.spreads[fine, 0] * spreads[:, 1]
    normals[fine[better]] = closer[better]
    return normals, clean


def denoised(
    points: np.ndarray, normals: np.ndarray, counts: np.ndarray, patches: Patches, smoothing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bilateral filters: first the normals, and then the points along them."""
    widths = (LIKENESS * smoothing * patches.noise / patches.spacings).clip(1e-3, 0.45 * max(smoothing, 1)).astype(np.float32)
    for _ in range(round(NORMAL_ROUNDS * smoothing)):
        before, normals = normals, np.empty_like(normals)
        in_parallel(_filter_normals, len(points), before, patches.near, widths, normals)
    for _ in range(int(np.ceil(PLACE_ROUNDS * smoothing))):
        before, points = points, np.empty_like(points)
        in_parallel(_filter_points, len(points), before, normals, counts, patches.near, widths, patches.noise, points)
    return points, normals


@compiled
def _adopt_planes(
    start: int, stop: int, points: np.ndarray, near: np.ndarray, centres: np.ndarray, normals: np.ndarray,
    misfits: np.ndarray, tolerance: float, before: np.ndarray, owners: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        least = tolerance
        for place in range(near.shape[1] if misfits[index] > BENT else 0):
            owner = before[near[index, place]]
            off = abs(inner(minus(row(points, index), row(centres, owner)), row(normals, owner)))
            if misfits[owner] < max(CLEAN, min(misfits[index] / 2, BENT)) and off < least:
                least, owners[index] = off, owner


@compiled
def _likeness(cosine: float, width: float) -> float:
    """Like a Gaussian of the angle, but quicker, and zero beyond three widths."""
    return max(1 - 2 * (1 - cosine) / (9 * width * width), 0.0) ** 4


@compiled
def _filter_normals(
    start: int, stop: int, before: np.ndarray, near: np.ndarray, widths: np.ndarray, normals: np.ndarray
) -> None:
    for index in range(start, stop):
        own, total = row(before, index), ZERO
        for place in range(near.shape[1]):
            other = row(before, near[index, place])
            total = plus(total, other, _likeness(inner(own, other), widths[index]) + 1e-6 * (place == 0))
        put(normals, index, normalised(total))


@compiled
def _filter_points(
    start: int, stop: int, before: np.ndarray, normals: np.ndarray, counts: np.ndarray, near: np.ndarray,
    widths: np.ndarray, noise: float, points: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        point, normal, rise, total = row(before, index), row(normals, index), 0.0, 1e-9
        for place in range(near.shape[1]):
            other = near[index, place]
            # Along the mean of the two normals, any two points of a sphere are level: so curves do not shrink.
            height = inner(minus(row(before, other), point), plus(normal, row(normals, other), 1.0)) / 2
            weight = counts[other] * _likeness(inner(normal, row(normals, other)), 1.5 * widths[index])
            weight /= 1 + (height / (3 * noise + 1e-9)) ** 4
            rise, total = rise + weight * height, total + weight
        put(points, index, plus(point, normal, rise / total))
