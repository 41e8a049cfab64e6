"""Finding twigs, wires, railings and lattices: points that, seen from some distance, lie along lines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.points.graphs import groups_of, smoothed
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, sums_by
from .averaging import VoxelCloud
from .bare_earth import bare_earth
from .cloud import FOGGY, Cloud
from .patches import CHANCE_GAP, FLAT, NEIGHBOURS, RESOLVED, SURVEYED, Patches, patches_of
from .rows import FEW_PROBES, thinned

LINE = 0.4  # a patch's width over its length
THINNEST, THICKEST = 0.012, 0.05  # in cloud radii: what no other method resolves, and the trunk that may carry it
MINORITY = 0.15  # of the points round a junction, or of a whole tree, that must be plainly strands
POROUS = 0.01  # of a fog's area: on a noisy surface, chance leaves a thirtieth as much empty


@dataclass(frozen=True)
class Strands:
    points: np.ndarray
    """The means that lie on strands."""
    others: np.ndarray
    fuzzy: bool
    """Whether noise is wider than the strands, which then show only as ridges in a fog."""

    def hold(self, points: np.ndarray) -> np.ndarray:
        return self._tree.nearest(points)[1][:, 0] < len(self.points)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(np.concatenate([self.points, self.others]))


def strands_of(cloud: Cloud, up: Callable[[], np.ndarray | None], everywhere: bool = False) -> Strands | None:
    """`up` gives a place's. With `everywhere`, all the points are taken for strands."""
    if cloud.line_scanned and not everywhere:
        return None
    means = cloud.means.at_most(3 * FEW_PROBES)
    points = means.points
    patches = cloud.patches if means is cloud.means else patches_of(KDTree(points), means.counts)
    (radii, surface), near = _by_scale(means, patches), patches.near
    thin = radii < min(THINNEST, RESOLVED * cloud.spacing_by_area)
    if (
        thin.any() and (upwards := up()) is not None
    ):  # far from a scanner, its rings on the ground lie too far apart to look flat
        thin[thin] = ~bare_earth(points, upwards)(points[thin])
    fuzzy = len(points) > FEW_PROBES and cloud.rough_share > FOGGY and porosity_of(points) > POROUS
    chosen = np.full(len(points), everywhere or fuzzy)
    if thin.any() and not chosen.any():
        twigs, trees = (smoothed(thin, near, NEIGHBOURS // 2) > MINORITY, (radii < THICKEST) | ~surface)
        chosen = _long_groups(twigs, points, near, thin) | _long_groups(trees, points, near, thin)
    if not chosen.any():
        return None
    # What is left among strands is their junctions and loose ends, unless it is far larger than its border.
    groups = groups_of(~chosen, near)
    borders = np.bincount(groups, chosen[near].any(axis=1) & ~chosen) + NEIGHBOURS * (chosen.mean() > MINORITY)
    chosen |= (borders > MINORITY * np.bincount(groups))[groups]
    return Strands(points[chosen], points[~chosen], fuzzy)


def _by_scale(means: VoxelCloud, patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """The radius of the finest line that each mean lies in, if any, and a mask of those that lie in a surface.

    A scanner's own lines have no girth, and at a coarser scale they lie together in a surface.
    """
    points, cell, noise = means.points, max(means.cell, float(np.median(patches.spacings))), patches.noise
    radii, surface, owners = np.full(len(points), np.inf), np.zeros(len(points), bool), np.arange(len(points))
    while True:
        linearity, roughness = (smoothed(each, patches.near) for each in (patches.linearity, patches.roughness))
        flat = ((roughness < FLAT / 2) & (linearity > LINE))[owners]
        girths = np.where(linearity < LINE, np.hypot(length(patches.spreads[:, :2]), means.cell / 4), np.inf)
        radii = np.where(flat & (radii < 3 * noise), np.inf, np.minimum(radii, girths[owners]))
        surface |= flat
        if cell > THICKEST or len(means.table) < 4 * NEIGHBOURS or (cell > THINNEST and radii.min() > THINNEST):
            return radii, surface
        means = means.coarser(cell := cell * np.sqrt(3))
        patches = patches_of(tree := KDTree(means.points), means.counts)
        owners = tree.nearest(points)[1][:, 0]


def _long_groups(chosen: np.ndarray, points: np.ndarray, near: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """Of the chosen points, the connected groups that are long, and have enough `thin` ones."""
    groups = groups_of(chosen, near)
    sizes = np.bincount(groups)
    offsets = points - (sums_by(groups, points) / sizes[:, None])[groups]
    long = np.bincount(groups, dot(offsets, offsets)) > THICKEST**2 * sizes
    return chosen & (long & (np.bincount(groups, thin) > np.maximum(MINORITY * sizes, NEIGHBOURS)))[groups]


def porosity_of(points: np.ndarray) -> float:
    """The share of the places between neighbours that are empty, as each neighbourhood is seen from the front."""
    groups = points[KDTree(points).nearest(thinned(points, SURVEYED // 4), 8 * NEIGHBOURS)[1]]
    groups -= groups.mean(axis=1, keepdims=True)
    groups = groups @ np.linalg.eigh(groups.swapaxes(1, 2) @ groups)[1][..., 1:]
    between = (groups[:, -NEIGHBOURS:] + groups[:, NEIGHBOURS : 2 * NEIGHBOURS]) / 2
    spacings = np.sqrt(4 * np.pi * groups.std(axis=1).prod(axis=1) / groups.shape[1])
    gaps = length(between[:, :, None] - groups[:, None]).min(axis=2)
    return float(np.mean(gaps > CHANCE_GAP * spacings[:, None]))
