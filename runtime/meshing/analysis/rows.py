"""Checking a user's arrays, and finding the rows that can be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...errors import HyperFlowError
from ...geometry.compiled.hashing import mixed
from ...geometry.compiled.loops import compiled
from ...limits import MAX_POINTS, MIN_POINTS

LINE_RATIO = 2e-3
PROBES, MANY_PROBES, FEW_PROBES = 100_000, 40_000, 10_000
CRUMB = 0.004  # of the points or the faces: a separate piece with fewer is left out
CHUNK = 2**20  # rows that are worked on at once
# What surveying programs write for a height that is not known. Others write the largest number that they have.
NO_DATA, ASTRONOMICAL = (-999, -9999, -99_999, -999_999, -32_767, -32_768, 9999, 99_999, 32_767, 65_535), 1e30


@dataclass(frozen=True)
class Rows:
    """The user's own arrays, which may be too large to copy, and a mask of the rows in use."""

    points: np.ndarray
    normals: np.ndarray | None
    colours: np.ndarray | None
    scanner: np.ndarray | None
    used: np.ndarray

    def where(self, holds: Callable[[np.ndarray], np.ndarray]) -> "Rows":
        """Those in use whose points `holds` masks."""
        used = self.used.copy()
        for start in range(0, len(used), CHUNK):
            rows = start + np.flatnonzero(used[start : start + CHUNK])
            used[rows] = holds(self.points[rows])
        return replace(self, used=used)

    def probes(self, most: int = PROBES) -> np.ndarray:
        """Up to about `most` of the points in use, drawn evenly from all the rows."""
        stride = max(int(np.count_nonzero(self.used)) / most, 1)
        # A stride could keep step with a scanner's lines, so each row is drawn from within its own stretch.
        starts = np.arange(len(self.points) // stride)
        drawn = ((starts + np.random.default_rng(0).random(len(starts))) * stride).astype(int)
        return self.points[drawn[self.used[drawn]]].astype(float)


def usable_rows(
    points: np.ndarray, normals: np.ndarray | None, colours: np.ndarray | None, scanner: np.ndarray | None
) -> Rows:
    """Without the rows that are repeated or not finite, have no height, or are a depth camera's zeros."""
    points = np.asarray(points)
    normals, colours, scanner = (None if extra is None else np.asarray(extra) for extra in (normals, colours, scanner))
    if scanner is not None and scanner.shape == (3,) and points.ndim == 2:
        scanner = np.broadcast_to(scanner, (len(points), 3))
    _check_arrays(points, {"normals": normals, "colours": colours, "scanner's positions": scanner})
    if colours is not None and colours.dtype != np.uint8:
        raise HyperFlowError(f"The colours must be uint8, from 0 to 255, not {colours.dtype}.")
    points = np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else np.float64)
    used, finite = _first_of_each(points.view(f"i{points.itemsize}"), points)
    used &= ~without_height(points)
    count = int(np.count_nonzero(used))
    if finite >= MIN_POINTS and count <= 1:
        raise HyperFlowError("All the cloud's points are in one spot, so they have no surface.")
    check_enough(count)
    return Rows(points, normals, colours, scanner, used)


def finite_rows(points: np.ndarray) -> np.ndarray:
    return np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])


def without_height(points: np.ndarray) -> np.ndarray:
    """A mask of the rows whose z stands for no data: it is one of the customary numbers, and far from all others."""
    heights, unknown = points[:, 2], np.zeros(len(points), bool)
    for _ in NO_DATA:  # once one has gone, another may be the extreme
        known = True if not unknown.any() else ~unknown
        ends = (
            np.fmin.reduce(heights, initial=np.inf, where=known),
            np.fmax.reduce(heights, initial=-np.inf, where=known),
        )
        suspects = [end for end in ends if np.isfinite(end) and (end in NO_DATA or abs(end) > ASTRONOMICAL)]
        if not suspects:
            break
        rest = heights[~unknown & ~np.isin(heights, suspects) & np.isfinite(heights)]
        apart = [end for end in suspects if len(rest) and np.abs(rest - end).min() > np.ptp(rest)]
        if not apart:
            break
        unknown |= np.isin(heights, apart)
    return unknown


def thinned(values: np.ndarray, most: int = FEW_PROBES) -> np.ndarray:
    """Evenly through the rows."""
    return values[:: len(values) // most + 1]


def check_enough(count: int) -> None:
    if count < MIN_POINTS:
        raise HyperFlowError(f"The cloud has {count} usable points, and a mesh needs at least {MIN_POINTS}.")


def check_not_a_line(points: np.ndarray) -> None:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spread[1] < LINE_RATIO * spread[0]:
        raise HyperFlowError("All the cloud's points lie on a line, so they have no surface.")


def _check_arrays(points: np.ndarray, extras: dict[str, np.ndarray | None]) -> None:
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise HyperFlowError(f"The points must be an (n, 3) array of numbers, not {points.dtype} {points.shape}.")
    if len(points) > MAX_POINTS:
        raise HyperFlowError(f"The cloud has {len(points):,} points, and the limit is {MAX_POINTS:,}.")
    for name, extra in extras.items():
        if extra is not None and (extra.shape != points.shape or extra.dtype.kind not in "fiu"):
            raise HyperFlowError(
                f"The {name} must be {points.shape} numbers like the points, not {extra.dtype} {extra.shape}."
            )


@compiled
def _first_of_each(bits: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, int]:
    """A mask, and the number of finite rows. Rows are told apart by a 62-bit hash, which needs no sorting."""
    seen, used = np.zeros(len(points) * 4 // 3 + 1, np.int64), np.zeros(len(points), np.bool_)
    finite, zeros, first_zero = 0, 0, 0
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        if not (np.isfinite(x) and np.isfinite(y) and np.isfinite(z)):
            continue
        finite += 1
        if x == 0 and y == 0 and z == 0:
            zeros, first_zero = zeros + 1, row
            continue
        tag = 0
        for axis in range(3):
            tag = mixed(tag + (int(bits[row, axis]) if points[row, axis] != 0 else 0) + 1) + 1
        slot = (tag >> 32) * len(seen) >> 30
        while seen[slot] != 0 and seen[slot] != tag:
            slot = slot + 1 if slot + 1 < len(seen) else 0
        used[row], seen[slot] = seen[slot] == 0, tag
    if zeros == 1:
        used[first_zero] = True
    return used, finite
