"""The plane that a thing stood on, where its underside was not scanned."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from ...geometry.meshes.triangles import area_vectors
from ...geometry.placement import Placement
from ...geometry.points.frames import axes_across, principal_axes
from ...geometry.vectors import length
from .cloud import Cloud
from .patches import CHANCE_GAP, PARALLEL
from .rows import MANY_PROBES

TRIALS = 150
RIM_WAVER = 0.012  # a flat rim strays from its plane by so many spacings, and radii more
LEAST_RIM = 2.0  # the length of rim on a base, over the side of the opening. Round a disc it is 3.5


@dataclass(frozen=True)
class Plane:
    up: np.ndarray
    level: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up - self.level

    def reflected(self, points: np.ndarray) -> np.ndarray:
        return points - 2 * np.outer(self.heights(points), self.up)

    def flipped(self) -> "Plane":
        return Plane(-self.up, -self.level)

    def within(self, placement: Placement) -> "Plane":
        """In the unit ball of an unturned placement."""
        return Plane(self.up, (self.level - self.up @ placement.offset) / placement.scale)


def base_of(cloud: Cloud, normals: np.ndarray) -> Plane | None:
    """The plane under the whole cloud on which its walls end all round, if its underside was not scanned."""
    stride = len(normals) // MANY_PROBES + 1
    hull = ConvexHull(cloud.points[::stride], qhull_options="QJ")
    tried = hull.equations[np.argsort(-length(area_vectors(hull.points, hull.simplices)))[:TRIALS]].astype("f4")
    ups, levels, few = -tried[:, :3], tried[:, 3], slice(None, None, 4 * stride)
    on = cloud.points[few] @ ups.T - levels < _rim_tolerance(cloud)
    walls = cloud.areas[few] @ (on & (np.abs(normals[few] @ ups.T) < PARALLEL))
    purity, openness = walls / (cloud.areas[few] @ on + 1e-20), (ups @ (cloud.areas @ normals)).clip(0)
    # The two openings of a pipe cancel out, and then only the lack of an underside tells its ends from its sides.
    best = np.argmax(walls * (0.02 * purity + openness / cloud.area))
    return _rim_near(Plane(ups[best].astype(float), float(levels[best])), cloud, normals)


def lid_over(base: Plane, cloud: Cloud, normals: np.ndarray) -> float:
    """The height at which the walls end all round again, as a cropped column's do. It is infinite if they don't."""
    height = float(base.heights(cloud.points).max())
    return height if _rim_near(Plane(base.up, base.level + height).flipped(), cloud, normals) else np.inf


def _rim_tolerance(cloud: Cloud) -> float:
    return CHANCE_GAP * cloud.spacing + RIM_WAVER


def _rim_near(first: Plane, cloud: Cloud, normals: np.ndarray) -> Plane | None:
    tolerance, plane = _rim_tolerance(cloud), first
    low = np.flatnonzero(first.heights(cloud.points) < 3 * tolerance)
    walls, step = cloud.points[low[np.abs(normals[low] @ first.up) < PARALLEL]].astype(float), 2 * tolerance
    walls = walls[np.argsort(first.heights(walls))]
    ends = walls[np.unique(walls @ axes_across(first.up).T // step, axis=0, return_index=True)[1]]  # the lowest
    for _ in range(4):
        if len(rim := ends[np.abs(plane.heights(ends)) < tolerance]) < 6:
            return None
        plane = _fitted(rim)
        if abs(plane.up @ first.up) < 0.995:  # the rim is too straight to fix a plane
            return None
        plane = plane if plane.up @ first.up > 0 else plane.flipped()
        tolerance = min(tolerance, 4.5 * np.median(np.abs(plane.heights(rim))) + cloud.spacing / 2)
    underside = (np.abs(plane.heights(cloud.points[low])) < step / 2) & (np.abs(normals[low] @ plane.up) > PARALLEL)
    open_area = max(cloud.areas @ normals @ plane.up, 0)
    # A line crosses a cell in 0.8 of its side, on average.
    if cloud.areas[low[underside]].sum() > open_area or 0.8 * step * len(rim) < LEAST_RIM * np.sqrt(open_area):
        return None
    return Plane(plane.up, plane.level + np.quantile(plane.heights(rim), 0.1))


def _fitted(points: np.ndarray) -> Plane:
    up = principal_axes(points)[0]
    return Plane(up, float(points.mean(axis=0) @ up))
