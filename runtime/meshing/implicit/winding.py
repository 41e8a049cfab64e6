"""How far each place is enclosed by oriented points: Poisson's equation (Kazhdan, 2005), by fast transforms."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import Vector, row
from ..analysis.rows import MANY_PROBES

BLUR = 0.8  # in cells
MOST_OFFSET = 0.38  # of the winding from a half: beyond it, a surface has no body behind it
SHRINKING = 3  # the offsets are spread on a grid this much coarser
ROOM = 0.12  # round the points, as a share of their longest side


@dataclass(frozen=True)
class Winding:
    """About 1 inside and 0 outside, at origin + index * cell."""

    values: np.ndarray
    origin: np.ndarray
    cell: float

    def at(self, queries: np.ndarray) -> np.ndarray:
        found = np.empty(len(queries), np.float32)
        in_parallel(_look_up, len(queries), (queries - self.origin) / self.cell, self.values, found)
        return found


def winding_of(
    points: np.ndarray, areas: np.ndarray, cells: int, finest: float, floored: bool, bounds: np.ndarray | None = None
) -> Winding:
    """Of points with their area vectors, on about so many cells round them and round `bounds`.

    If `floored`, the plane z = 0 is a mirror. The walls that stand on it then meet their own images and enclose
    the body right down to it. A cosine transform along z gives that for nothing.
    """
    columns = (points if bounds is None else np.concatenate([points, bounds])).T.astype(float, order="C")
    low, high = columns.min(axis=1), columns.max(axis=1)
    middle = float(np.median(high - low))
    room = ROOM * np.sqrt((high - low).max() * middle) + 4 * finest
    low, high = low - room, high + room
    if floored:
        low[2] = 0
    cell = max(float(np.cbrt(np.prod(high - low) / cells)), finest)
    shape = [fft.next_fast_len(int(side) + 4, real=True) for side in (high - low) / cell]
    origin = low + cell * np.array([-1, -1, 0.5 if floored else -1])
    field = np.zeros(shape, np.float32)
    _add_divergence((points - origin) / cell, areas.astype(float) / cell**2, field)

    last, inverse, first = (fft.dct, fft.idct, 0.0) if floored else (fft.dst, fft.idst, 1.0)
    kind = {"type": 4} if floored else {}  # even at the floor, and zero at the top
    field = last(fft.dstn(field, axes=(0, 1), overwrite_x=True, workers=-1), overwrite_x=True, workers=-1, **kind)
    waves = [np.pi * (np.arange(side) + start) / side for side, start in zip(shape, (1, 1, first or 0.5), strict=True)]
    x, y, z = np.ix_(*((2 - 2 * np.cos(wave)).astype(np.float32) for wave in waves))
    squares = x + y + z
    field *= np.exp(np.float32(-(BLUR**2) / 2) * squares) / squares
    field = fft.idstn(inverse(field, overwrite_x=True, workers=-1, **kind), axes=(0, 1), overwrite_x=True, workers=-1)
    return Winding(np.ascontiguousarray(field), origin, cell)


def levelled(
    winding: Winding, points: np.ndarray, normals: np.ndarray, spacings: np.ndarray
) -> tuple[Winding, np.ndarray]:
    """The winding, shifted smoothly to be a half on the points, and a mask of probes at which it is too far off.

    Beside a gap it drifts from a half, and the patch over the gap would start with a step. This does the work of
    the screening in Kazhdan and Hoppe (2013).
    """
    stride = len(points) // MANY_PROBES + 1
    points, areas = points[::stride], np.square(spacings[::stride]) * stride
    step = normals[::stride] * np.maximum(1.5 * winding.cell, spacings[::stride, None])
    behind, before = winding.at(points - step), winding.at(points + step)
    resolved, offsets = behind - before > 0.6, (behind + before - 1) / 2  # across a thin part the two sides cancel
    shape, cell = np.array(winding.values.shape) // SHRINKING + 2, SHRINKING * winding.cell
    index = np.ravel_multi_index(tuple(np.rint((points - winding.origin) / cell).astype(int).T), shape, mode="clip")
    weights = areas / cell**2
    sums = [
        np.bincount(index, each, shape.prod()).reshape(shape).astype("f4")
        for each in (weights * resolved * offsets.clip(-MOST_OFFSET, MOST_OFFSET), weights)
    ]
    spread = [
        sum(share * ndimage.gaussian_filter(each, width, truncate=3) for width, share in ((0.8, 1), (2, 0.3), (5, 0.1)))
        for each in sums
    ]
    shift = spread[0] / (spread[1] + np.float32(3e-4))
    for axis, side in enumerate(winding.values.shape):
        low, share = np.divmod(np.arange(side), SHRINKING)
        share = np.expand_dims((share / SHRINKING).astype("f4"), tuple(range(1, 3 - axis)))
        shift = shift.take(low, axis) * (1 - share) + shift.take(low + 1, axis) * share
    return Winding(winding.values - shift, winding.origin, winding.cell), resolved & (np.abs(offsets) > MOST_OFFSET)


@compiled
def _add_divergence(queries: np.ndarray, areas: np.ndarray, field: np.ndarray) -> None:
    """Each part of an area vector is shared among the nearest faces between cells, and flows across those."""
    for index in range(len(queries)):
        for axis in range(3):
            x, y, z = row(queries, index)
            i, j, k = int(axis == 0), int(axis == 1), int(axis == 2)
            x, y, z = x - i / 2, y - j / 2, z - k / 2
            a, b, c = int(x), int(y), int(np.floor(z))
            for corner in range(8):
                u, v, w = a + (corner & 1), b + (corner >> 1 & 1), c + (corner >> 2)
                flow = areas[index, axis] * (1 - abs(x - u)) * (1 - abs(y - v)) * (1 - abs(z - w))
                if w >= 0 or not k:  # nothing flows through the floor
                    field[u, v, max(w, 0)] += flow
                    field[u + i, v + j, max(w, 0) + k] -= flow


@compiled
def _look_up(start: int, stop: int, queries: np.ndarray, values: np.ndarray, found: np.ndarray) -> None:
    for index in range(start, stop):
        found[index] = slope_and_value(values, row(queries, index))[1]


@compiled
def slope_and_value(values: np.ndarray, place: Vector) -> tuple[Vector, float]:
    """Trilinear, at a place in cells. Beyond the grid, the edge's."""
    x, y = min(max(place[0], 0.0), values.shape[0] - 1.001), min(max(place[1], 0.0), values.shape[1] - 1.001)
    z = min(max(place[2], 0.0), values.shape[2] - 1.001)
    value = along_x = along_y = along_z = 0.0
    for corner in range(8):
        i, j, k = corner & 1, corner >> 1 & 1, corner >> 2
        u, v, w = abs(1 - i - x % 1), abs(1 - j - y % 1), abs(1 - k - z % 1)
        node = values[int(x) + i, int(y) + j, int(z) + k]
        value += node * u * v * w
        along_x, along_y = along_x + node * (2 * i - 1) * v * w, along_y + node * u * (2 * j - 1) * w
        along_z += node * u * v * (2 * k - 1)
    return (along_x, along_y, along_z), value
