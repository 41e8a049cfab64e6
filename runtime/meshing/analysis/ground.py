"""The ground that things stand on, which may be rough and sloping: robust interpolation (Kraus and Pfeifer, 1998)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...geometry.points.frames import axes_across, principal_axes
from ...geometry.vectors import length, unit
from .cloud import Cloud
from .patches import PARALLEL
from .planes import Plane
from .rows import FEW_PROBES

SIDE = 96  # and cells along each side of the grid of heights
BLURS = (16, 8, 8, 4, 4, 2, 2, 1)  # in cells: each round lets the ground bend more
LEAST_GROUND, MOST_BENEATH = 0.04, 0.1  # of the cloud's area, and of the ground's: a plinth's top has its sides beneath
FLOOR = 0.3  # of the area: a smaller ground may be a part of the thing itself
SCATTERS = 4.5  # median deviations, which are three standard ones


@dataclass(frozen=True)
class Ground:
    """In its cloud's unit ball."""

    plane: Plane
    rises: np.ndarray
    """Over the plane, on a grid across the ball."""
    thickness: float
    """How far its points stray from it."""
    share: float
    """Of the cloud's area."""

    def heights(self, points: np.ndarray) -> np.ndarray:
        cells = _cells(points, self.plane.up)
        return self.plane.heights(points) - ndimage.map_coordinates(self.rises, cells, order=1, mode="nearest")

    def plane_under(self, points: np.ndarray) -> Plane:
        feet = points - np.outer(self.heights(points), self.plane.up)
        up = principal_axes(feet)[0]
        up = up * np.sign(up @ self.plane.up) if abs(up @ self.plane.up) > PARALLEL else self.plane.up
        return Plane(up, float(np.median(feet @ up)))


def ground_of(cloud: Cloud, normals: np.ndarray) -> Ground | None:
    """The wide, low surface that faces the rest of the cloud. A thing's own faces look away from it."""
    points, rows = cloud.by_area(FEW_PROBES)
    normals = normals[rows].astype(float)
    # The mean normal of an open surface points up. In a closed room only the file's own up can tell.
    mean = normals.mean(axis=0)
    ups = [unit(mean)] * bool(length(mean) > MOST_BENEATH) + [np.eye(3)[2]]
    return next(filter(None, (_along(up, points, normals, cloud) for up in ups)), None)


def _along(up: np.ndarray, points: np.ndarray, normals: np.ndarray, cloud: Cloud) -> Ground | None:
    for cosine in (0.5, 0.7, PARALLEL, PARALLEL):
        up = unit(normals[normals @ up > cosine].sum(axis=0))
    level, least = normals @ up > PARALLEL**2, cloud.patches.noise + cloud.spacing / 20
    if level.mean() < LEAST_GROUND:
        return None
    plane, reach = Plane(up, float(np.quantile(points[level] @ up, 0.25))), np.inf
    heights, cells = plane.heights(points), _cells(points, up)
    index, rises = np.ravel_multi_index(np.rint(cells).astype(int), (SIDE, SIDE), "clip"), np.zeros((SIDE, SIDE))
    offsets, members = heights, level & (heights <= np.median(heights[level]))
    for blur in BLURS:
        reach = SCATTERS * float(np.median(np.abs(offsets[members]))) + least
        members = level & (offsets < reach) & (offsets > -SCATTERS * reach)
        sums, counts = (
            ndimage.gaussian_filter(np.bincount(index[members], each[members], SIDE**2).reshape(SIDE, SIDE), blur)
            for each in (offsets, np.ones(len(offsets)))
        )
        rises += sums / (counts + 0.05 * counts.mean())
        offsets = heights - ndimage.map_coordinates(rises, cells, order=1, mode="nearest")
    share, above, beneath = members.mean(), np.mean(offsets > 2 * reach), np.mean(offsets < -SCATTERS * reach)
    if share < LEAST_GROUND or not above or beneath > MOST_BENEATH * share:
        return None
    return Ground(plane, rises, reach, float(share))


def _cells(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    return (axes_across(up) @ points.T + 1) / 2 * (SIDE - 1)
