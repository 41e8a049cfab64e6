"""Measuring a finished mesh against the user's own points, and naming the cause when it deserves doubt."""

from dataclasses import dataclass

import igl
import numpy as np

from ...geometry.meshes.triangles import Surface, area_vectors, sample_by_area
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length
from ...limits import MIN_POINTS
from ..analysis.cloud import FOGGY, Cloud
from ..analysis.outliers import on_a_surface
from ..analysis.patches import CHANCE_GAP
from ..analysis.planes import Plane
from ..analysis.rows import thinned

PROBES = 4000
NEAREST_FAR, FARTHEST_NEAR = 0.012, 0.04  # in cloud radii: the bounds on how far a point on the mesh may lie
MOST_MISSED, MOST_BURIED, MOST_GUESSED = 0.08, 0.15, 0.1  # shares of the points, twice, and of the mesh
FAR = 0.01
MOST_VOLUME_CHANGE = 0.1


@dataclass(frozen=True)
class Misses:
    """Of probes of the user's points, in the cloud's unit ball."""

    probes: np.ndarray
    distances: np.ndarray
    behind: np.ndarray


@dataclass(frozen=True)
class Guess:
    area: float
    share: float
    """Of the area, which is far from all points."""
    off_base: float
    """Likewise, without a flat base."""


def misses_of(surface: Surface, probes: np.ndarray) -> Misses:
    vertices, faces = surface
    # Only the faces round the nearest vertices are searched, and the long ones, whose corners may be far from a point.
    sides, close = length(vertices.take(faces[:, 0], 0) - vertices.take(faces[:, 1], 0)), np.zeros(len(vertices), bool)
    close[KDTree(vertices).nearest(probes, slack=0.2)[1]] = True
    tried = (sides > 2 * np.median(thinned(sides))) | close[faces[:, 0]] | close[faces[:, 1]] | close[faces[:, 2]]
    squares, nearest, feet = igl.point_mesh_squared_distance(probes, vertices, near := faces[tried].astype(np.int64))
    return Misses(probes, np.sqrt(squares), dot(probes - feet, area_vectors(vertices, near[nearest])) < 0)


def missed_share(surface: Surface, cloud: Cloud) -> float:
    """Of the cloud's points, which neither their noise nor their spacing excuses."""
    distances = misses_of(surface, thinned(cloud.points, PROBES // 4).astype(float)).distances
    return float(np.mean(distances > _excused(cloud)))


def _excused(cloud: Cloud) -> float:
    return 4 * cloud.raw_noise + cloud.spacing / 4


def about_the_points(misses: Misses, cloud: Cloud, closed: bool, count: int) -> list[str]:
    """Why points are not on the mesh, if many are not, or a part of the thing is missing. There are `count` in all."""
    far = misses.distances > np.clip(_excused(cloud), NEAREST_FAR, FARTHEST_NEAR)
    # Noise lies as often before a surface as behind it, so what lies behind beyond that is buried.
    buried = closed * np.mean((misses.distances > NEAREST_FAR) * np.where(misses.behind, 1, -1))
    outside = np.flatnonzero(far & ~(misses.behind & closed))
    # Noise and strays near a surface make a smooth layer too, but that lies close to the mesh.
    parts = int(np.sum(on_a_surface(misses.probes[outside]) & (misses.distances[outside] > 2 * FARTHEST_NEAR)))
    found, total = [], len(far)
    if buried > MOST_BURIED:
        cause = "they fill a volume, or form layers too close to tell apart"
        found.append(f"{buried:.0%} of the points lie inside the mesh: {cause}.")
    elif closed and cloud.rough_share > FOGGY and np.median(misses.distances) > cloud.spacing / 3:
        found.append(
            "The points scatter widely about the mesh: they are very noisy, or form layers too close to tell apart."
        )
    elif (strays := (far.sum() - parts) / total) > MOST_MISSED:
        found.append(f"{strays:.0%} of the points lie off the surface, and were taken for strays.")
    if parts >= MIN_POINTS / 2:
        found.append(
            f"The mesh misses a part with about {parts * count // total:,} points: try meshing that by itself."
        )
    return found


def guess_of(
    surface: Surface, points: KDTree, cloud: Cloud, base: Plane | None, spacings: np.ndarray | None = None
) -> Guess:
    """Far is beyond a hundredth of the cloud's size, or among few points beyond the gaps that chance leaves.

    `spacings` are for each of the points, if they are not all the cloud's.
    """
    samples = sample_by_area(*surface, PROBES, np.random.default_rng(0))[0]
    size = np.ptp(np.quantile(thinned(cloud.points), [FAR / 2, 1 - FAR / 2], axis=0), axis=0).max()
    gaps, nearest = (each[:, 0] for each in points.nearest(samples))
    spacing = cloud.spacing_by_area if spacings is None else spacings[nearest]
    far = gaps > np.maximum(FAR * size, CHANCE_GAP * spacing + cloud.patches.noise)
    off_base = far if base is None else far & (np.abs(base.heights(samples)) > FAR * size)
    return Guess(float(length(area_vectors(*surface)).sum()), float(far.mean()), float(off_base.mean()))


def about_guesses(guesses: list[Guess]) -> list[str]:
    share, off_base = np.average([(each.share, each.off_base) for each in guesses], 0, [each.area for each in guesses])
    aside = ", besides its flat base" * (f"{share:.0%}" != f"{off_base:.0%}")
    return [f"{off_base:.0%} of the mesh is a guess, with no points near it{aside}."] * bool(off_base >= MOST_GUESSED)


def about_face_count(before: Surface, after: Surface, wanted: int, closed: bool) -> list[str]:
    found = []
    if len(after[1]) > wanted:
        found.append(f"{wanted:,} faces cannot hold all the mesh's pieces and holes, so it has {len(after[1]):,}.")
    if closed:
        volumes = [
            dot(vertices[faces[:, 0]] - before[0][0], area_vectors(vertices, faces)).sum()
            for vertices, faces in (before, after)
        ]
        if (change := abs(volumes[1] / volumes[0] - 1)) > MOST_VOLUME_CHANGE:
            found.append(f"{len(after[1]):,} faces are too few for this shape: its volume changed by {change:.0%}.")
    return found
