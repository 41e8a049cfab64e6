"""The signed field of oriented points: their own planes close to them, and their winding in the gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import ZERO, Vector, inner, minus, normalised, plus, put, row, scaled
from ...geometry.points.kdtree import KDTree
from ..analysis.patches import CHANCE_GAP
from .winding import Winding, slope_and_value

NEIGHBOURS = 9
SOFTENING = 0.15  # the less, the more nearly the surface passes through each point
# These are cosines between normals.
SAME_FACE, BACK_TO_BACK = 0.8, -0.7
FLAT_FACE, FLAT_WALL = 0.985, 0.95
# These are in point spacings.
TRUSTED = 0.6
SHEET_REACH = 1.25
DEPTH_TRUST = 0.95  # straight before or behind points, their plane holds much farther than beside them


@dataclass(frozen=True)
class OrientedPoints:
    points: np.ndarray
    normals: np.ndarray
    spacings: np.ndarray
    clean: np.ndarray

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @property
    def areas(self) -> np.ndarray:
        return self.normals * np.square(self.spacings)[:, None]

    def only(self, chosen: np.ndarray) -> "OrientedPoints":
        return OrientedPoints(self.points[chosen], self.normals[chosen], self.spacings[chosen], self.clean[chosen])


def solid_field(
    queries: np.ndarray, cloud: OrientedPoints, winding: Winding, cell: float, ends: tuple[float, float]
) -> np.ndarray:
    """It is cut flat at the two heights in `ends`, which may be infinite."""
    planes, distances, near = local_planes(queries, cloud)
    grid = (winding.values, winding.origin, winding.cell)
    in_parallel(
        _close_gaps, len(queries), queries, distances, near, cloud.spacings, cloud.clean, *grid, cell, ends, planes
    )
    return planes


def sheet_field(queries: np.ndarray, cloud: OrientedPoints, cell: float, reach: float) -> np.ndarray:
    """No surface lies past the last points, or farther than `reach` from one."""
    planes, distances, near = local_planes(queries, cloud)
    in_parallel(_end_sheets, len(queries), queries, distances, near, cloud.points, cloud.spacings, cell, reach, planes)
    return planes


def local_planes(
    queries: np.ndarray, cloud: OrientedPoints, neighbours: int = NEIGHBOURS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances, near = cloud.tree.nearest(queries, neighbours, slack=0.2)
    planes = np.empty((len(queries), 5), np.float32)
    in_parallel(_fit, len(queries), queries, distances, near, cloud.points, cloud.normals, cloud.clean, planes)
    return planes, distances, near


@compiled
def _fit(
    start: int, stop: int, queries: np.ndarray, distances: np.ndarray, near: np.ndarray, points: np.ndarray,
    normals: np.ndarray, clean: np.ndarray, planes: np.ndarray,
) -> None:  # fmt: skip
    """Implicit moving least squares (Kolluri, 2005), or at an edge the meeting of each face's own plane."""
    # For each face, and last for all together: the sums of weight, normal, offset and height.
    sums, seeds = np.empty((4, 8)), np.empty(3, np.int64)
    for index in range(start, stop):
        place, faces = row(queries, index), 0
        sums[:] = 0
        for rank in range(near.shape[1]):
            other, face = near[index, rank], 0
            normal, offset = row(normals, other), minus(place, row(points, other))
            weight = nearness(distances[index, rank] / distances[index, -1], SOFTENING)
            while face < faces and inner(normal, row(normals, seeds[face])) < SAME_FACE:
                face += 1
            if face == faces and faces < 3:
                seeds[face], faces = other, faces + 1
            for column, term in enumerate((*normal, *offset, inner(normal, offset), 1.0)):
                sums[3, column] += weight * term
                if face < 3:
                    sums[face, column] += weight * term
        normal, offset, height, flatness = _plane(sums, 0)
        firm = flatness > FLAT_FACE and clean[seeds[0]]
        for face in range(1, faces):
            facing, beside, above, also_flat = _plane(sums, face)
            firm &= also_flat > FLAT_FACE and clean[seeds[face]]
            wall = min(flatness, also_flat) > FLAT_WALL and inner(normal, facing) < BACK_TO_BACK
            if not (firm or wall):
                normal, offset, height, flatness = _plane(sums, 3)
                break
            ridge = inner(minus(offset, beside), minus(facing, normal)) > 0
            if (above > height) == ridge:
                normal, offset, height = facing, beside, above
        put(planes, index, normal)
        planes[index, 3], planes[index, 4] = height, firm


@compiled
def nearness(share: float, softening: float) -> float:
    """A neighbour's weight, by its share of the last one's distance. It fades out there, so that sums never jump."""
    return (1.001 - share * share) ** 2 / (share * share + softening)


@compiled
def _plane(sums: np.ndarray, face: int) -> tuple[Vector, Vector, float, float]:
    """The mean normal, offset and height, and the mean normal's length."""
    mean = scaled(row(sums, face), 1 / sums[face, 7])
    offset, normal = scaled((sums[face, 3], sums[face, 4], sums[face, 5]), 1 / sums[face, 7]), normalised(mean)
    # Tangent planes pass outside a curve as far as chords pass inside it.
    return normal, offset, (sums[face, 6] / sums[face, 7] + inner(normal, offset)) / 2, inner(mean, normal)


@compiled
def _close_gaps(
    start: int, stop: int, queries: np.ndarray, distances: np.ndarray, near: np.ndarray, spacings: np.ndarray,
    clean: np.ndarray, values: np.ndarray, origin: np.ndarray, coarse: float, cell: float, ends: tuple[float, float],
    planes: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        place, gap = row(queries, index), np.inf
        for rank in range(near.shape[1]):
            other = near[index, rank]
            beside = np.sqrt(max(distances[index, rank] ** 2 - DEPTH_TRUST * planes[index, 3] ** 2, 0.0))
            gap = min(gap, beside / max(spacings[other] * (1 if clean[other] else TRUSTED), cell))
        doubt = min(max((gap - TRUSTED) / (CHANCE_GAP - TRUSTED), 0.0), 1.0)
        if doubt > 0:
            doubt = doubt * doubt * (3 - 2 * doubt)
            slope, value = slope_and_value(values, scaled(minus(place, (origin[0], origin[1], origin[2])), 1 / coarse))
            height = min(max((0.5 - value) / np.sqrt(inner(slope, slope) + 1e-6), -3.0), 3.0) * coarse
            put(planes, index, normalised(plus(scaled(row(planes, index), 1 - doubt), normalised(slope), -doubt)))
            planes[index, 3] += doubt * (height - planes[index, 3])
            planes[index, 4] *= doubt < 0.5
        for outwards, past in ((-1.0, ends[0] - place[2]), (1.0, place[2] - ends[1])):
            if past > planes[index, 3]:
                put(planes, index, (0.0, 0.0, outwards))
                planes[index, 3], planes[index, 4] = past, 9  # its edge is sharp whatever it meets


@compiled
def _end_sheets(
    start: int, stop: int, queries: np.ndarray, distances: np.ndarray, near: np.ndarray, points: np.ndarray,
    spacings: np.ndarray, cell: float, reach: float, planes: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        offset, spacing = ZERO, 0.0
        for rank in range(near.shape[1]):
            offset = plus(offset, minus(row(queries, index), row(points, near[index, rank])), 1 / near.shape[1])
            spacing += spacings[near[index, rank]] / near.shape[1]
        beside = np.sqrt(max(distances[index, 0] ** 2 - planes[index, 3] ** 2, 0.0))
        lopsided = np.sqrt(max(inner(offset, offset) - inner(offset, row(planes, index)) ** 2, 0.0))
        past = beside > 1.2 * cell and lopsided > SHEET_REACH * spacing + cell
        if past or beside > max(reach, 1.2 * cell) or abs(planes[index, 3]) > 2.5 * cell:
            planes[index, 3] = np.nan
