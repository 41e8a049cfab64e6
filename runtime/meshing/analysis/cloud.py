"""From a user's rows to clouds that are fit to mesh: placed in the unit ball, averaged, and measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...geometry.placement import Placement
from ...geometry.points.frames import bounding_ball
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import length
from ...limits import MIN_POINTS
from .averaging import VoxelCloud, averaged
from .clusters import Cluster
from .outliers import outliers_of
from .patches import FLAT, ROUGH, SURVEYED, Patches, patches_of
from .rows import CRUMB, Rows, check_enough, check_not_a_line, thinned

QUIETEST = 0.1  # of the patches: noise roughens even these, which foliage does not
FOGGY = 0.8  # of the area: with so much rough, the points may not be a surface at all
THINNEST = 12  # in usual spacings: a little over a hundredfold fall in density


@dataclass(frozen=True)
class Cloud:
    """Means of the user's points in the unit ball, without outliers."""

    means: VoxelCloud
    patches: Patches
    placement: Placement
    with_outliers: VoxelCloud
    """For the occupancy network, which tells a thin leg from outliers better than a rule can."""
    finest: VoxelCloud
    """Before cells were widened to even out noise, for the last detail and for colours."""
    lined: bool
    """Whether, close up, many of the points lie in lines."""
    rows: Rows

    @cached_property
    def probes(self) -> np.ndarray:
        """Of the user's own points, in random order."""
        probes = self.placement.undo(self.rows.probes())
        return np.random.default_rng(0).permutation(probes[length(probes) <= 1])

    @cached_property
    def raw_spacing(self) -> float:
        """Of the user's own points."""
        return float(np.median(self.patches.spacings / np.sqrt(self.means.counts)))

    @cached_property
    def points(self) -> np.ndarray:
        return self.means.points

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def spacing(self) -> float:
        return float(np.median(self.patches.spacings))

    @cached_property
    def areas(self) -> np.ndarray:
        """Of the surface that each point stands for. Those of a few lonely points would outweigh the rest."""
        spacings = np.minimum(self.patches.spacings, THINNEST * self.spacing)
        lonely = np.flatnonzero(spacings > 3 * self.spacing)
        spacings[lonely] = np.minimum(spacings[lonely], 2 * np.median(spacings[self.patches.near[lonely]], axis=1))
        return np.square(spacings)

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    @cached_property
    def spacing_by_area(self) -> float:
        """Of most of the surface, where `spacing` is that of most of the points."""
        return float(np.sqrt(np.median(self.areas[self.by_area(SURVEYED)[1]])))

    @cached_property
    def raw_noise(self) -> float:
        """Of the user's own points, before averaging lessened it."""
        return float(self.patches.noise * np.sqrt(np.median(self.means.counts)))

    @cached_property
    def rough_share(self) -> float:
        """Of the area, where the points do not resolve the surface."""
        return float(np.average(self.patches.roughness > ROUGH, weights=self.areas))

    @property
    def line_scanned(self) -> bool:
        """Whether those lines are the scanner's. Twigs and wires do not close up into a surface."""
        return self.lined and self.rough_share < ROUGH

    def without(self, gone: np.ndarray, hold: Callable[[np.ndarray], np.ndarray]) -> "Cloud":
        """Less the masked means, and the other points that `hold` masks."""
        means = self.means.only(~gone)
        with_outliers = (
            means if self.means is self.with_outliers else self.with_outliers.only(~hold(self.with_outliers.points))
        )
        patches = self.patches.only(~gone, KDTree(means.points), means.counts)
        finest = with_outliers if self.finest is self.with_outliers else self.finest.only(~hold(self.finest.points))
        return replace(self, means=means, patches=patches, with_outliers=with_outliers, finest=finest)

    def trusted(self, means: VoxelCloud) -> tuple[VoxelCloud, np.ndarray]:
        """Other means of the same rows, less what this has left out, and the nearest of its own points to each."""
        gaps, near = (each[:, 0] for each in self.tree.nearest(means.points, slack=1))
        kept = gaps < 2 * np.sqrt(self.areas[near]) + means.cell
        return means.only(kept), near[kept]

    def by_area(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points spread evenly by area, and their rows. Where the cloud is thin, they repeat."""
        totals = self.areas.cumsum(dtype=float)
        rows = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
        return self.points[rows].astype(float), rows

    def sample(self, most: int, random: np.random.Generator) -> np.ndarray:
        """Points spread evenly, in random order."""
        return random.permutation(self.means.at_most(4 * most).points)[:most].astype(float)


def prepare(cluster: Cluster, cells: int) -> Cloud:
    """In about so many cells, or fewer."""
    rows, probes = cluster.rows, cluster.probes
    check_not_a_line(thinned(probes))
    centre, radius = bounding_ball(probes)
    placement = Placement(np.eye(3), radius, centre)
    finest = averaged(rows, probes, placement, cells)
    check_enough(len(finest.table))
    return cloud_of(finest, placement, rows)


def cloud_of(finest: VoxelCloud, placement: Placement, rows: Rows) -> Cloud:
    with_outliers, tree, lined = _coarse_enough(finest)
    means, patches = with_outliers, patches_of(tree, with_outliers.counts)
    for _ in range(2):
        outliers = outliers_of(means.points, patches)
        if not outliers.any() or len(outliers) - outliers.sum() < MIN_POINTS:
            break
        means = means.only(~outliers)
        patches = patches.only(~outliers, KDTree(means.points), means.counts)
        if outliers.mean() < CRUMB / 2:
            break
    return Cloud(means, patches, placement, with_outliers, finest, lined, rows)


def _coarse_enough(means: VoxelCloud) -> tuple[VoxelCloud, KDTree, bool]:
    """Close up, a noisy wall is a fog and a scan line is a curve. Cells grow until they look like surface.

    Also says whether there were many curves.
    """
    finest = tree = KDTree(means.points)
    tried, lined = means, False
    while True:
        patches = patches_of(tree, tried.counts, thinned(tree.points, SURVEYED))
        curved = bool(np.quantile(patches.linearity, FLAT) < FLAT)
        if np.quantile(patches.roughness, QUIETEST) < FLAT and not curved:
            return tried, tree, lined
        lined |= curved
        if len(tried.table) < (SURVEYED // 4 if curved else 4 * SURVEYED):
            return means, finest, lined
        tried = means.coarser(1.4 * max(tried.cell, 0.7 * float(np.median(patches.spacings))))
        tree = KDTree(tried.points)
