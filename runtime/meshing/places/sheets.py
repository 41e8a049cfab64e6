"""A place as open sheets, which end where the points end.

Among foliage and clutter the points' own planes give flakes. There the points are first pressed flat, and the
sheet through them then gets back their relief.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import ZERO, inner, minus, normalised, plus, put, row
from ...geometry.meshes.components import border_edges, with_calm_borders, without_pinches
from ...geometry.meshes.contouring import Field, contour
from ...geometry.meshes.stitching import Piece
from ...geometry.placement import Placement
from ...geometry.points.graphs import smoothed
from ...geometry.vectors import dot
from ..implicit.fields import BACK_TO_BACK, OrientedPoints, nearness, sheet_field
from ..implicit.oriented import oriented_on_grid, without_crumbs
from ..implicit.polishing import PULL, polished
from ..measurements import Measurements

FOLIAGE = 0.38  # the roughness round a point that is pressed flat. Averaged widely, a crease's is less
PRESSING_ROUNDS = 40  # fewer leave trees as flakes
RELIEF_POINTS, RELIEF_SOFTENING = 24, 0.3
MOST_PRESSED = 2.0  # the smoothing beyond which nothing more is pressed
SUPPLENESS = 0.55  # of a solid's smoothing, because a place's things are small beside its cells


def traced(
    measured: Measurements, frame: Placement, cell: float, gap: float, smoothing: float,
    agreed: Callable[[Field], Field] = lambda field: field,
) -> Piece:  # fmt: skip
    """On the lattice of `frame`, spanning gaps up to twice `gap`. `agreed` may overrule the field at a tile's sides."""
    cloud, near, pressure = measured.cloud, measured.cloud.patches.near, min(smoothing, MOST_PRESSED)
    given = oriented_on_grid(cloud, measured.sides.normals, measured.sides.clean, frame, smoothing).points
    rough = smoothed(cloud.patches.roughness, near, 2) > FOLIAGE
    pressed = _pressed(given, near, np.flatnonzero(rough), round(PRESSING_ROUNDS * pressure))

    field = agreed(partial(sheet_field, cloud=pressed, cell=cell, reach=gap))
    found = contour(field, pressed.points, cell, False, cloud.area)
    both, faces = without_pinches(np.c_[found.vertices, np.rint(found.refuge / cell)], found.faces)
    if not len(faces):
        return Piece(both[:, :3], faces, np.zeros((0, 3), int), None, np.zeros(0, bool))
    both, faces = without_crumbs((both, faces), pressed, cell, closed=False)
    borders = border_edges(faces)
    vertices = with_calm_borders(both[:, :3], faces, borders)[0]
    nearest = pressed.tree.nearest(vertices, slack=1)[1][:, 0]
    if rough.any():
        moved = np.flatnonzero(rough.take(near).any(axis=1)[nearest])
        neighbours = pressed.tree.nearest(vertices[moved], round(RELIEF_POINTS * (1 + pressure) / 2), slack=0.3)
        in_parallel(_raise, len(moved), moved, *neighbours, given.points - pressed.points, vertices)
    border = np.zeros(len(vertices), bool)
    border[borders] = True
    # Denoised points serve best, unless they are means of wider cells.
    widened = cloud.finest is not cloud.with_outliers
    targets = frame.undo(cloud.finest.points).astype("f4") if widened else given.points
    pull = PULL + cloud.patches.noise / cell
    vertices = polished((vertices, faces), targets, cell, pull, SUPPLENESS * smoothing, border, pinned=False)
    colours = cloud.means.colours
    return Piece(
        vertices, faces, both[:, 3:].astype(int), None if colours is None else colours[nearest], np.zeros_like(border)
    )


def _pressed(cloud: OrientedPoints, near: np.ndarray, rows: np.ndarray, rounds: int) -> OrientedPoints:
    """With the chosen rows drawn along their normals to their neighbours' level. A wall's two sides stay apart."""
    near, normals = near[rows], cloud.normals
    near = np.where(dot(normals.take(near, axis=0), normals[rows, None]) > BACK_TO_BACK, near, near[:, :1])
    for _ in range(2):
        before, normals = normals, normals.copy()
        in_parallel(_average_normals, len(rows), rows, near, before, normals)
    before, points = cloud.points.copy(), cloud.points.copy()
    for _ in range(rounds):
        before, points = points, before
        in_parallel(_press, len(rows), rows, near, normals, before, points)
    return replace(cloud, points=points, normals=normals)


@compiled
def _average_normals(
    start: int, stop: int, rows: np.ndarray, near: np.ndarray, before: np.ndarray, normals: np.ndarray
) -> None:
    for index in range(start, stop):
        put(normals, rows[index], normalised(_mean_of(before, near, index)))


@compiled
def _press(
    start: int,
    stop: int,
    rows: np.ndarray,
    near: np.ndarray,
    normals: np.ndarray,
    before: np.ndarray,
    points: np.ndarray,
) -> None:
    for index in range(start, stop):
        point, normal = row(before, rows[index]), row(normals, rows[index])
        put(points, rows[index], plus(point, normal, inner(minus(_mean_of(before, near, index), point), normal)))


@compiled
def _mean_of(vectors: np.ndarray, near: np.ndarray, index: int) -> tuple[float, float, float]:
    total = ZERO
    for rank in range(near.shape[1]):
        total = plus(total, row(vectors, near[index, rank]), 1 / near.shape[1])
    return total


@compiled
def _raise(
    start: int, stop: int, rows: np.ndarray, distances: np.ndarray, near: np.ndarray, reliefs: np.ndarray,
    vertices: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        relief, total = ZERO, 0.0
        for rank in range(near.shape[1]):
            weight = nearness(distances[index, rank] / distances[index, -1], RELIEF_SOFTENING)
            relief, total = plus(relief, row(reliefs, near[index, rank]), weight), total + weight
        put(vertices, rows[index], plus(row(vertices, rows[index]), relief, 1 / total))
