"""Telling the ground from plants and buildings, from the air: the morphological filter of Pingel et al. (2013)."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from ...geometry.points.frames import axes_across

SLOPE = 0.2  # what stands on the ground rises more steeply than this
CELLS, PER_CELL = 500_000, 6  # of the grid at most, and points in each at least


def bare_earth(points: np.ndarray, up: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What masks the ground among any of the scan's points. `points` should be spread evenly over it."""
    frame = np.vstack([axes_across(up), up])
    origin = (points @ frame.T).min(axis=0)
    local = points @ frame.T - origin
    coarse = np.ptp(local[:, :2], axis=0).max() / np.sqrt(len(points) / PER_CELL**2)
    area = len(np.unique(local[:, :2] // coarse @ [1e6, 1])) * coarse**2
    cell = np.sqrt(max(area * PER_CELL / len(points), local[:, :2].max(axis=0).prod() / CELLS))
    local /= cell
    lowest = np.full(local[:, :2].max(axis=0).astype(int) + 1, np.inf)
    np.minimum.at(lowest, tuple(local[:, :2].astype(int).T), local[:, 2])
    standing = np.isinf(lowest)
    opened = _filled(lowest, standing)
    standing |= ndimage.grey_closing(opened, 3) - opened > 1 / SLOPE  # a false return from below
    opened, before = _filled(lowest, standing), 0
    for radius in np.unique(np.geomspace(1, max(min(lowest.shape) / 6, 1), 24).astype(int)):
        last, opened = opened, ndimage.grey_opening(opened, 2 * radius + 1, mode="nearest")
        standing |= last - opened > SLOPE * radius + (radius - before - 1)
        before = radius
    ground = _filled(lowest, standing)
    for _ in range(30):
        ground = np.where(standing, ndimage.uniform_filter(ground, 3), ground)
    slopes = np.hypot(*np.gradient(ndimage.gaussian_filter(ground, 1))) if min(ground.shape) > 1 else 0 * ground

    def holds(asked: np.ndarray) -> np.ndarray:
        x, y, z = ((asked @ frame.T - origin) / cell).T
        level, slope = (
            ndimage.map_coordinates(each, [x - 0.5, y - 0.5], order=1, mode="nearest") for each in (ground, slopes)
        )
        return np.abs(z - level - slope / 2) < SLOPE + slope / 2  # a cell's lowest point is at its lower side

    return holds


def _filled(heights: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    return heights[tuple(ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True))]
