"""Which points can be seen from outside, by a depth buffer."""

import numpy as np

from ..meshes.sphere import unit_sphere
from ..meshes.triangles import area_vectors, sample_by_area
from ..vectors import length
from .frames import axes_across

CELL_SPACINGS = 3.0  # one pixel in ten thousand then misses the surface in front


def seen_from(points: np.ndarray, direction: np.ndarray, cell: float, depth: float) -> np.ndarray:
    """A mask of the points that nothing hides from a far camera in `direction`.

    `cell` is the buffer's pixel size. It must exceed the points' spacing, or the surface has gaps.
    A point counts as seen if it is within `depth` of its pixel's nearest.
    """
    pixels = np.floor(axes_across(direction) @ points.T / cell).astype(np.int64)
    pixels -= pixels.min(axis=1, keepdims=True)
    index = pixels[0] * (pixels[1].max() + 1) + pixels[1]
    height = points @ (direction / np.linalg.norm(direction))
    front = np.full(index.max() + 1, -np.inf)
    np.maximum.at(front, index, height)
    return height > front[index] - depth


def views_seeing(points: np.ndarray, cell: float, depth: float, views: int = 32) -> np.ndarray:
    """For each point, the share of evenly spread cameras that see it."""
    return np.mean([seen_from(points, direction, cell, depth) for direction in unit_sphere(views)[0]], axis=0)


def visible_samples(vertices: np.ndarray, faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of `count` points on a mesh that can be seen from outside, in random order, and the face of each."""
    random = np.random.default_rng(0)
    points, chosen = sample_by_area(vertices, faces, count, random)
    cell = CELL_SPACINGS * np.sqrt(length(area_vectors(vertices, faces)).sum() / count)
    seen = random.permutation(np.flatnonzero(views_seeing(points, cell, depth=cell)))
    return points[seen], chosen[seen]


def outward_vectors(points: np.ndarray, cell: float, depth: float, views: int = 32) -> np.ndarray:
    """For each point, the mean direction to the cameras that see it. On a sheet the two sides cancel."""
    cameras = unit_sphere(views)[0]
    seen = np.array([seen_from(points, direction, cell, depth) for direction in cameras]).T
    return seen @ cameras / seen.sum(axis=1, keepdims=True).clip(1)
