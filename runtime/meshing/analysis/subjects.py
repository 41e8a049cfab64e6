"""Keeping only the things that stand on a ground, or the one that was scanned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.meshes.components import Components
from ...geometry.points.frames import axes_across
from ...geometry.vectors import dot, length, sums_by, unit
from ...limits import MIN_POINTS
from ..plan import ONE_SIDED
from .cloud import Cloud
from .ground import Ground
from .patches import CLOSE, ROUGH, SIGMAS
from .planes import Plane
from .rows import FEW_PROBES, Rows, thinned

LINK = 2.0  # close neighbours are of one thing, if they are within so many spacings
LOWEST = 3.0  # in clearances: what rises less is the ground's own roughness
CRUMB = 0.01  # of the largest thing's points
SECTORS = 12
CLEAR = 5.0  # a subject that outweighs the next thing so many times is the only one


@dataclass(frozen=True)
class Things:
    """The connected parts of a cloud, once its ground, if it has one, is gone."""

    cloud: Cloud
    normals: np.ndarray
    ground: Ground | None
    clearance: float
    """How far above the ground the user's own points must be. They are noisier than their means."""

    @cached_property
    def labels(self) -> np.ndarray:
        """For each of the cloud's points: its thing, or -1 for the ground and its crumbs."""
        points, near, spacings = (
            self.cloud.points,
            self.cloud.patches.near[:, 1 : 1 + CLOSE],
            self.cloud.patches.spacings,
        )
        heights = self.ground.heights(points) if self.ground else np.full(len(points), np.inf)
        # What is both low and rough is grass, which would otherwise cling to a thing's foot.
        above = heights > self.clearance * np.where(self.cloud.patches.roughness[near].mean(axis=1) > ROUGH, LOWEST, 1)
        close = length(points[near] - points[:, None]) < LINK * np.minimum(spacings[near], spacings[:, None])
        starts, ranks = np.nonzero(close & above[near] & above[:, None])
        labels = Components(points, np.c_[starts, near[starts, ranks]]).of_vertices
        sizes, tall = (
            np.bincount(labels, self.cloud.means.counts),
            np.bincount(labels, heights > LOWEST * self.clearance) > 0,
        )
        return np.where((tall & (sizes >= max(CRUMB * (sizes * tall).max(), MIN_POINTS)))[labels], labels, -1)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each thing. A capture spends its points on its subject, and is centred on it."""
        points, counts, kept = self.cloud.points, self.cloud.means.counts, self.labels >= 0
        gaps = length(points - np.average(points, axis=0, weights=counts))
        nearness = 1 / (1 + np.square(gaps / np.average(gaps, weights=counts)))
        # Walls are not the subject: they face the middle of what they enclose, and a thing faces away from its own.
        labels, sizes = self.labels[kept], np.bincount(self.labels[kept], minlength=2)
        middles = sums_by(labels, points[kept], 2) / sizes.clip(1)[:, None]
        outwards = np.bincount(labels, dot(unit(points[kept] - middles[labels]), self.normals[kept]), 2) / sizes.clip(1)
        return np.bincount(labels, (counts * nearness)[kept], 2) * np.where(outwards < -ONE_SIDED, 1e-6, 1)

    @property
    def has_one_thing(self) -> bool:
        """Whether one thing outweighs the rest."""
        second, first = np.sort(self.weights)[-2:]
        return bool(first > CLEAR * second)

    @property
    def has_one_subject(self) -> bool:
        """Whether that thing is no bush, and has ground nearly all round it."""
        is_bush = self.has_one_thing and np.median(self.cloud.patches.roughness[self.subject(None)]) > ROUGH
        return self.has_one_thing and not is_bush and self._surrounded > 0.9

    @property
    def stands_clear(self) -> bool:
        """Whether it has ground on at least two sides, as at the edge of a table. A street's front has not."""
        return self._surrounded > 0.5

    @cached_property
    def _surrounded(self) -> float:
        """The share of the bearings from the subject in which the ground runs on beyond it."""
        if not self.ground:
            return 0.0
        subject, spots = self.subject(None), self.cloud.points @ axes_across(self.ground.plane.up).T @ [1, 1j]
        spots -= spots[subject].mean()
        sectors = (np.angle(spots) / (2 * np.pi) * SECTORS).round().astype(int) % SECTORS
        level, reaches = np.abs(self.ground.heights(self.cloud.points)) < self.clearance, np.zeros((2, SECTORS))
        for reach, chosen in zip(reaches, (subject, level), strict=True):
            np.maximum.at(reach, sectors[chosen], np.abs(spots[chosen]))
        return float(np.mean(reaches[1] > reaches[0] + np.median(reaches[0]) / 2))

    def subject(self, spot: np.ndarray | None) -> np.ndarray:
        """A mask of the thing nearest to `spot`, in the user's space, or else of the weightiest."""
        if spot is None or not self.weights.any():
            return self.labels == self.weights.argmax()
        gaps = np.where(self.labels < 0, np.inf, length(self.cloud.points - self.cloud.placement.undo(spot)))
        return self.labels == self.labels[gaps.argmin()]

    def only(self, rows: Rows, kept: np.ndarray) -> tuple[Rows, Plane | None]:
        """The rows of the masked points, and the plane that those stand on, in the user's space."""
        placement, tree = self.cloud.placement, self.cloud.tree

        def is_kept(points: np.ndarray) -> np.ndarray:
            gaps, nearest = (each[:, 0] for each in tree.nearest(placement.undo(points), slack=0.5))
            return kept[nearest] & (gaps < LINK * self.cloud.patches.spacings[nearest])

        if not (ground := self.ground):
            return rows.where(is_kept), None
        rows = rows.where(lambda points: ground.heights(placement.undo(points)) > self.clearance).where(is_kept)
        plane = ground.plane_under(thinned(self.cloud.points[kept]).astype(float))
        # A thing stands on the floor itself, but in grass it starts where it comes out of that.
        level = plane.level + max(self.clearance - 2 * SIGMAS * self.cloud.raw_noise, 0)
        return rows, Plane(plane.up, level * placement.scale + plane.up @ placement.offset)


def things_in(rows: Rows, cloud: Cloud, normals: np.ndarray, ground: Ground | None) -> Things:
    if ground is None:
        return Things(cloud, normals, None, 0.0)
    offsets = np.abs(ground.heights(cloud.placement.undo(rows.probes(FEW_PROBES))))
    return Things(
        cloud, normals, ground, max(7 * float(np.median(offsets[offsets < 3 * ground.thickness])), ground.thickness)
    )
