"""A place as open sheets, which end where the points end.

Among foliage and clutter the points' own planes give flakes. There the points are first pressed flat, and the
sheet through them then gets back their relief.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import ZERO, inner, minus, normalised, plus, put, row
from ...geometry.meshes.components import border_edges, with_calm_borders, without_pinches
from ...geometry.meshes.contouring import contour
from ...geometry.meshes.holes import patched
from ...geometry.meshes.triangles import Surface
from ...geometry.points.graphs import smoothed
from ...geometry.vectors import dot
from ..analysis.cloud import Cloud
from ..effort import Effort
from .fields import BACK_TO_BACK, OrientedPoints, nearness, sheet_field
from .oriented import CELL_SPACINGS, Layout, without_crumbs
from .polishing import PULL, polished

FOLIAGE = 0.38  # the roughness round a point that is pressed flat. Averaged widely, a crease's is less
PRESSING_ROUNDS = 40  # fewer leave trees as flakes
RELIEF_POINTS, RELIEF_SOFTENING = 24, 0.3
MOST_PRESSED = 2.0  # the smoothing beyond which nothing more is pressed
SUPPLENESS = 0.7  # of a solid's smoothing, because a place's things are small beside its cells
GAP, GAP_SPACINGS = 0.02, 2.5  # a sheet spans gaps up to twice this wide: in cloud radii, or spacings if that is more


def sheets_of(cloud: Cloud, layout: Layout, effort: Effort, smoothing: float) -> Surface:
    near, given, pressure = cloud.patches.near, layout.points, min(smoothing, MOST_PRESSED)
    # What passes for noise in a place is mostly plants and clutter, so it widens the cells only half as much.
    spacing = cloud.spacing * (len(cloud.with_outliers.table) / len(cloud.finest.table)) ** 0.25
    cell = replace(layout, finest=min(layout.finest, CELL_SPACINGS * spacing)).cell(effort)
    rough = smoothed(cloud.patches.roughness, near, 2) > FOLIAGE
    pressed = _pressed(given, near, np.flatnonzero(rough), round(PRESSING_ROUNDS * pressure))

    gap = max(GAP, GAP_SPACINGS * cloud.spacing)
    found = contour(partial(sheet_field, cloud=pressed, cell=cell, reach=gap), pressed.points, cell, False, layout.area)
    surface = without_crumbs(without_pinches(found.vertices, found.faces), pressed, cell, closed=False)
    borders = border_edges(surface[1])
    vertices, faces, borders = patched(*with_calm_borders(*surface, borders), borders, 2 * np.pi * gap)
    if rough.any():
        moved = np.flatnonzero(rough.take(near).any(axis=1)[pressed.tree.nearest(vertices, slack=1)[1][:, 0]])
        neighbours = pressed.tree.nearest(vertices[moved], round(RELIEF_POINTS * (1 + pressure) / 2), slack=0.3)
        in_parallel(_raise, len(moved), moved, *neighbours, given.points - pressed.points, vertices)
    border = np.zeros(len(vertices), bool)
    border[borders] = True
    # Denoised points serve best, unless they are means of wider cells.
    widened = cloud.finest is not cloud.with_outliers
    targets = layout.frame.undo(cloud.finest.points).astype("f4") if widened else given.points
    pull = PULL + cloud.patches.noise / cell
    vertices = polished((vertices, faces), targets, cell, pull, SUPPLENESS * smoothing, border, pinned=False)
    return layout.frame.apply(vertices), faces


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
