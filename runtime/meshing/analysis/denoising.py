"""Taking the noise out of oriented points, so that flat faces come out flat while edges stay sharp."""

import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import ZERO, inner, minus, normalised, plus, put, row
from .patches import CLOSE, SIGMAS, Patches, planes_through

# These are in units of the noise.
CLEAN, BENT = 1.25, 1.6
ROUNDS = 3
LIKENESS = 0.55  # normals count as alike within this many times noise / spacing
WIDEST = 0.45  # radians
FLAT = 0.45  # of that angle: the spread of the filtered normals on a flat face
QUIET = 0.2  # noise / spacing, below which a smaller patch tells more


def edge_aware_normals(points: np.ndarray, patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """Beside an edge a point's own patch spans two faces, so it takes a neighbour's clean plane on which it lies.

    Also gives a mask of the points that have a clean plane.
    """
    owners = np.arange(len(points), dtype=np.int32)
    misfits = np.ascontiguousarray(patches.spreads[:, 0]) / np.float32(patches.noise + 1e-7)
    for _ in range(3):
        before, owners = owners, owners.copy()
        planes = (patches.centres, patches.normals, misfits, SIGMAS * patches.noise + 1e-6)
        in_parallel(_adopt_planes, len(points), points, patches.near, *planes, before, owners)
    normals, clean = patches.normals.take(owners, axis=0), misfits[owners] < BENT
    fine = np.flatnonzero(~clean & (patches.noise < QUIET * patches.spacings))
    _, closer, spreads = planes_through(points, np.ones(len(points), "f4"), patches.near[fine, :CLOSE])
    better = spreads[:, 0] * patches.spreads[fine, 1] < patches.spreads[fine, 0] * spreads[:, 1]
    normals[fine[better]] = closer[better]
    return normals, clean


def denoised(
    points: np.ndarray, normals: np.ndarray, counts: np.ndarray, patches: Patches, smoothing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bilateral filters: first the normals, and then the points along them."""
    if not smoothing:
        return points, normals
    widths = (LIKENESS * smoothing * patches.noise / patches.spacings).clip(1e-3, WIDEST).astype(np.float32)
    everywhere, share = np.arange(len(points)), min(smoothing, 1)  # more rounds would cut facets into curves
    points, normals = _filtered(points, normals, counts, patches, widths, everywhere, ROUNDS * share, smoothing)
    # Where the normals now agree better than noise alone would let them, the face is flat and has nothing to lose.
    spreads = np.empty(len(points), np.float32)
    in_parallel(_measure_spread, len(points), normals, patches.near, spreads)
    flat = np.flatnonzero(spreads < FLAT * widths / max(smoothing, 1))
    return _filtered(points, normals, counts, patches, 3 * widths, flat, ROUNDS * share, ROUNDS * smoothing)


def _filtered(
    points: np.ndarray, normals: np.ndarray, counts: np.ndarray, patches: Patches, widths: np.ndarray,
    rows: np.ndarray, normal_rounds: float, place_rounds: float,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    for _ in range(int(np.ceil(normal_rounds))):
        before, normals = normals, normals.copy()
        in_parallel(_filter_normals, len(rows), rows, before, patches.near, widths, normals)
    for _ in range(int(np.ceil(place_rounds))):
        before, points = points, points.copy()
        in_parallel(
            _filter_points, len(rows), rows, before, normals, counts, patches.near, widths, patches.noise, points
        )
    return points, normals


@compiled
def _measure_spread(start: int, stop: int, normals: np.ndarray, near: np.ndarray, spreads: np.ndarray) -> None:
    """The deviation of each point's neighbours' normals, in radians."""
    for index in range(start, stop):
        total = ZERO
        for place in range(1, near.shape[1]):
            total = plus(total, row(normals, near[index, place]), 1 / (near.shape[1] - 1))
        spreads[index] = np.sqrt(max(1 - inner(total, total), 0.0))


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
    start: int,
    stop: int,
    rows: np.ndarray,
    before: np.ndarray,
    near: np.ndarray,
    widths: np.ndarray,
    normals: np.ndarray,
) -> None:
    for index in rows[start:stop]:
        own, total = row(before, index), ZERO
        for place in range(near.shape[1]):
            other = row(before, near[index, place])
            total = plus(total, other, _likeness(inner(own, other), widths[index]) + 1e-6 * (place == 0))
        put(normals, index, normalised(total))


@compiled
def _filter_points(
    start: int, stop: int, rows: np.ndarray, before: np.ndarray, normals: np.ndarray, counts: np.ndarray,
    near: np.ndarray, widths: np.ndarray, noise: float, points: np.ndarray,
) -> None:  # fmt: skip
    for index in rows[start:stop]:
        point, normal, rise, total = row(before, index), row(normals, index), 0.0, 1e-9
        for place in range(near.shape[1]):
            other = near[index, place]
            # Along the mean of the two normals, any two points of a sphere are level: so curves do not shrink.
            height = inner(minus(row(before, other), point), plus(normal, row(normals, other), 1.0)) / 2
            weight = counts[other] * _likeness(inner(normal, row(normals, other)), 1.5 * widths[index])
            weight /= 1 + (height / (3 * noise + 1e-9)) ** 4
            rise, total = rise + weight * height, total + weight
        put(points, index, plus(point, normal, rise / total))
