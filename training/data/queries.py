"""Places in and round a shape, each with a bound on its distance from the surface. Convex parts are fitted to them."""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from hyperflow.geometry.meshes.sphere import unit_sphere
from hyperflow.geometry.points.frames import axes_across
from hyperflow.geometry.points.kdtree import KDTree
from hyperflow.geometry.vectors import unit

from .symmetry import distinct, spacing_of

NEAREST, FARTHEST = 0.012, 0.4  # from a point of the cloud
CAMERAS, OPEN_SHARE = 32, 0.1
DEEP = 0.025  # parts that each reach so far past a place leave no crack there


def labelled_queries(cloud: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As many (place, bound) rows as points. Air is at least `bound` from the surface, and the inside -`bound`."""
    points = distinct(cloud)
    spacing, count = spacing_of(points), 3 * len(cloud)
    reaches = np.exp(random.uniform(np.log(NEAREST), np.log(FARTHEST), (count, 1)))
    places = points[random.integers(len(points), size=count)] + reaches * unit(random.normal(size=(count, 3)))
    # The surface between the points may be nearer than any of them.
    distances = np.sqrt((KDTree(points).distances(places) ** 2 - spacing**2).clip(0))
    seen = np.mean([_in_view(points, places, camera, 2 * spacing) for camera in unit_sphere(CAMERAS)[0]], axis=0)
    bounds = np.where(seen > OPEN_SHARE, distances, -np.minimum(distances, DEEP) * (seen == 0))
    return np.resize(np.c_[places, bounds][bounds != 0], (len(cloud), 4))


def _in_view(points: np.ndarray, places: np.ndarray, direction: np.ndarray, cell: float) -> np.ndarray:
    """Whether places lie before the points' depth buffer, once the gaps between the points are closed."""
    frame, side = np.r_[axes_across(direction), [direction]], int(3 / cell) + 1
    (ours, heights), (theirs, levels) = (
        (tuple(((seen[:2] + 1.5) / cell).astype(int).clip(0, side - 1)), seen[2])
        for seen in (frame @ points.T, frame @ places.T)
    )
    front = np.full((side, side), -9.0)
    np.maximum.at(front, ours, heights)
    return levels > minimum_filter(maximum_filter(front, 3), 3)[theirs]
