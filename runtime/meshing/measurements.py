"""All that is known of a cloud. Each quantity is worked out when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import dot, length, unit
from ..limits import MIN_POINTS
from .analysis.averaging import POINT
from .analysis.cloud import FOGGY, Cloud
from .analysis.ground import Ground, ground_of
from .analysis.layers import Walls, walls_of
from .analysis.patches import FLAT, RESOLVED, patches_of
from .analysis.planes import Plane, base_of
from .analysis.scene import Scene, scene_of
from .analysis.sides import Sides, sides_of
from .analysis.sites import Site, site_of
from .analysis.strands import Strands, strands_of
from .analysis.survey import PROBES, Survey, survey_of
from .analysis.symmetry import symmetry_of, with_images
from .implicit.oriented import Layout, frame_of, oriented_on_grid
from .implicit.solids import Enclosure, enclosure_of
from .implicit.volumes import fills_a_volume
from .plan import FEW, MANY, ONE_SIDED, SURELY, WITHIN

WALLS_SEEN = 0.1
BASE_ROUGH = (0.2, 0.6)  # with more, a rim cannot be told from the edge of a thin part


@dataclass(frozen=True)
class Measurements:
    """See `plan.Measured` for those that the plan reads."""

    cloud: Cloud
    floor: Plane | None
    """A ground that has been removed, on which the things stood."""
    classes: np.ndarray | None
    """For each of the user's rows, if the file classes some as ground, buildings or the like."""
    smoothing: float
    probes: int = PROBES
    bare: bool = False
    """Whether only the ground's points were kept."""

    @cached_property
    def survey(self) -> Survey:
        return survey_of(self.cloud, self.probes)

    @cached_property
    def scene(self) -> Scene:
        return scene_of(self.cloud, self.survey)

    @cached_property
    def sides(self) -> Sides:
        return sides_of(self.cloud, self.scene)

    @cached_property
    def outward(self) -> np.ndarray:
        """The normals, if it is to be a solid."""
        normals = self.sides.normals
        return -normals if self._walled_in > WITHIN else normals

    @cached_property
    def ground(self) -> Ground | None:
        return ground_of(self.cloud, self.sides.normals)

    @cached_property
    def base(self) -> Plane | None:
        resolved = self.count >= FEW and self.rough < np.interp(len(self.outward), [MANY / 6, MANY], BASE_ROUGH)
        return self.floor or (base_of(self.cloud, self.outward) if resolved and not self.walls else None)

    @cached_property
    def layout(self) -> Layout:
        return oriented_on_grid(
            self.cloud, self.outward, self.sides.clean, frame_of(self.cloud, self.outward, self.base), self.smoothing
        )

    @cached_property
    def enclosure(self) -> Enclosure:
        """On a coarse grid."""
        return enclosure_of(self.layout, self.base is not None, None)

    @cached_property
    def fills_a_volume(self) -> bool:
        return self.rough > FOGGY and fills_a_volume(self.cloud.with_outliers.points)

    @cached_property
    def strands(self) -> Strands | None:
        return strands_of(self.cloud, lambda: self.up if self.classed or self.place > SURELY else None)

    @cached_property
    def walls(self) -> Walls | None:
        return walls_of(self.cloud)

    def without(self, hold: Callable[[np.ndarray], np.ndarray]) -> "Measurements | None":
        """Of the rest, once the points that `hold` masks have a surface. None if too few are left for one."""
        gone = hold(self.cloud.points)
        if np.sum(~gone) < 2 * MIN_POINTS:
            return None
        rest, sides = replace(self, cloud=self.cloud.without(gone, hold)), self.sides
        known = {"scene": self.scene, "_walled_in": self._walled_in, "strands": None, "walls": None}
        vars(rest).update(known, sides=Sides(sides.normals[~gone], sides.clean[~gone], sides.given))
        return rest

    def with_points(self, points: np.ndarray, normals: np.ndarray) -> "Measurements":
        """With guessed points, which are otherwise like their nearest."""
        if not len(points):
            return self
        cloud, sides, nearest = self.cloud, self.sides, self.cloud.tree.nearest(points, slack=1)[1][:, 0]
        table = cloud.means.table[nearest]
        table[:, POINT] = points
        means = cloud.means.with_rows(table)
        finest = means if cloud.finest is cloud.with_outliers else cloud.finest.with_rows(table)
        patches = replace(patches_of(KDTree(means.points), means.counts), noise=cloud.patches.noise)
        more = replace(self, cloud=replace(cloud, means=means, patches=patches, with_outliers=means, finest=finest))
        normals, clean = np.r_[sides.normals, normals.astype("f4")], np.r_[sides.clean, np.ones(len(points), bool)]
        vars(more).update(sides=Sides(normals, clean, sides.given))
        return more

    @cached_property
    def up(self) -> np.ndarray:
        """Of land: the file's own, unless the points plainly face another way."""
        mean = self.cloud.areas @ self.sides.normals / self.cloud.area
        if length(mean) < ONE_SIDED / 2 or abs(unit(mean)[2]) > np.sqrt(0.5):
            return np.eye(3)[2]
        return self.ground.plane.up if self.ground else unit(mean)

    @cached_property
    def site(self) -> Site | None:
        """If it is a town that was scanned from the air: then next to nothing flat is a wall or a ceiling."""
        flat = np.flatnonzero(self.cloud.patches.roughness < FLAT / 2)
        overhead = len(flat) and np.quantile(self.sides.normals[flat] @ self.up, WALLS_SEEN) > 0.5
        return site_of(self.cloud, self.classes, self.up) if overhead else None

    @property
    def built_up(self) -> bool:
        return self.site is not None

    @property
    def classed(self) -> bool:
        return self.classes is not None

    def mirrored(self) -> "Measurements | None":
        """Of the cloud with its own mirror images, if it bears any out."""
        if not (symmetry := symmetry_of(self.cloud)):
            return None
        mirrors = symmetry.mirrors
        whole, (place, probes, airs) = replace(self, cloud=with_images(self.cloud, symmetry)), vars(self.scene).values()
        probes = np.concatenate([probes, *(each.reflected(probes) for each in mirrors)], dtype=probes.dtype)
        airs = np.concatenate([airs, *(Plane(each.up, 0.0).reflected(airs) for each in mirrors)], dtype=airs.dtype)
        vars(whole).update(
            scene=Scene(place, probes, airs),
            _walled_in=self._walled_in,
            strands=self.strands,
            walls=None,
            count=self.count,
        )
        return whole

    @property
    def stranded(self) -> float:
        return len(self.strands.points) / (len(self.strands.points) + len(self.strands.others)) if self.strands else 0.0

    @property
    def wall(self) -> float:
        return 2 * float(np.median(self.walls.halves)) / (RESOLVED * self.cloud.spacing) if self.walls else 0.0

    @cached_property
    def _walled_in(self) -> float:
        fronts, backs = np.split((self.survey.sight_weights > 0).mean(axis=1), 2)
        signs = np.sign(dot(self.sides.normals[self.survey.rows], self.survey.normals[: len(fronts)]))
        return float(np.mean(signs * (fronts - backs)))

    @property
    def inwardness(self) -> float:
        return self._walled_in if self.sides.given else 0.0

    @property
    def place(self) -> float:
        return self.scene.place

    @property
    def floor_removed(self) -> bool:
        return self.floor is not None

    @cached_property
    def count(self) -> int:
        return int(self.cloud.means.counts.sum(dtype=float))

    @property
    def rough(self) -> float:
        return self.cloud.rough_share

    @property
    def outliers(self) -> float:
        return 1 - len(self.cloud.points) / len(self.cloud.with_outliers.table)

    @property
    def one_sidedness(self) -> float:
        return 0.0 if self.base else self.openness

    @property
    def land(self) -> bool:
        return self.bare or (
            self.floor is None and (self.classed or self.place > SURELY) and self.openness > 2 * ONE_SIDED
        )

    @property
    def has_base(self) -> bool:
        return self.base is not None

    @property
    def openness(self) -> float:
        """The length of the mean normal: 0 on a closed surface, and 1 on a plane."""
        return float(length(self.cloud.areas @ self.outward) / self.cloud.area)

    @property
    def unbacked(self) -> float:
        return self.enclosure.unbacked
