"""A scan as alignment sees it: a few thousand oriented points about their own centre."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from ..files.scan import Scan
from ..geometry.points.kdtree import KDTree
from ..meshing.analysis.patches import ROUGH
from .passes import checked, measured, off_its_table, on_a_table
from .voting import Features


@dataclass(frozen=True)
class View:
    """Its points are in random order, so the first few are a fair sample."""

    points: np.ndarray
    normals: np.ndarray
    spacings: np.ndarray
    noise: float
    frame: np.ndarray
    """The matrix from these points to the scan's own."""
    is_place: bool
    """If so, some of its regions may face the wrong way, and it has no thin parts whose sides could be confused."""

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def spacing(self) -> float:
        return float(np.median(self.spacings))

    @cached_property
    def area(self) -> float:
        return float(np.square(self.spacings).sum())

    @cached_property
    def flipped(self) -> "View":
        """Facing the other way or, if it is a place, each point either way by chance."""
        signs = np.random.default_rng(0).choice([-1, 1], (len(self.points), 1)) if self.is_place else -1
        return replace(self, normals=self.normals * np.float32(signs))

    @cached_property
    def features(self) -> Callable[[float, int], Features]:
        """For a cell and a most number of points. Those of the last search are kept."""
        return lru_cache(1)(partial(Features, self.points, self.normals))

    def scaled(self, factor: float) -> "View":
        points, spacings = self.points * np.float32(factor), self.spacings * np.float32(factor)
        frame = self.frame @ np.diag([1 / factor] * 3 + [1])
        return replace(self, points=points, spacings=spacings, noise=self.noise * factor, frame=frame)


def view_of(scan: Scan | np.ndarray) -> View:
    """In the scan's own units."""
    scan = checked(scan)
    rows, known = measured(scan)
    if table := on_a_table(rows, known):  # measured again, so that all the detail is spent on the thing
        known = measured(off_its_table(scan, table))[1]
    cloud, roughness = known.cloud, known.cloud.patches.roughness
    # Foliage and edges look different in each scan.
    kept = np.random.default_rng(0).permutation(np.flatnonzero(roughness <= max(ROUGH, np.median(roughness))))
    centre, frame = cloud.points[kept].mean(axis=0), np.diag([cloud.placement.scale] * 3 + [1])
    frame[:3, 3] = cloud.placement.apply(centre)
    normals, spacings = known.sides.normals[kept], np.sqrt(cloud.areas[kept])
    return View(cloud.points[kept] - centre, normals, spacings, cloud.patches.noise, frame, known.place > 0.5).scaled(
        cloud.placement.scale
    )
