"""The solid that many oriented points enclose."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...geometry.meshes.contouring import contour
from ...geometry.meshes.intersections import untangled
from ...geometry.meshes.triangles import Surface
from ...geometry.points.kdtree import KDTree
from ..analysis.patches import NEIGHBOURS
from ..effort import Effort
from .fields import OrientedPoints, solid_field
from .oriented import Layout, cell_for, without_crumbs
from .polishing import PULL, polished
from .winding import MOST_OFFSET, Winding, levelled, winding_of

WINDING_CELLS = 11  # for each cell that the surface may cross
SURVEY_CELLS = 150_000
FINEST_WINDING = 1.2  # in the surface's cells


@dataclass(frozen=True)
class Enclosure:
    layout: Layout
    winding: Winding
    floored: bool
    unbacked: float
    """The share of the points that have no body behind them: a sheet, or the only side that was scanned."""


def enclosure_of(layout: Layout, floored: bool, effort: Effort | None) -> Enclosure:
    """With no effort it is on a coarse grid."""
    if floored:
        layout = replace(layout, points=layout.points.only(layout.points.points[:, 2] > 0))
    points = layout.points
    cells, cell = (
        (WINDING_CELLS * effort.cells, cell_for(layout.area, layout.finest, effort))
        if effort
        else (SURVEY_CELLS, layout.finest)
    )
    winding = winding_of(points.points, points.areas, cells, FINEST_WINDING * cell, floored)
    winding, unbacked = levelled(winding, points.points, points.normals, points.spacings)
    return Enclosure(layout, winding, floored, float(unbacked.mean()))


def footprint_of(enclosure: Enclosure, spacing: float) -> np.ndarray:
    """Points on the base, `spacing` apart, where the body stands on it."""
    if not enclosure.floored:
        return np.zeros((0, 3))
    winding = enclosure.winding
    sides = (np.arange(0, winding.cell * side, max(spacing, 0.01)) for side in winding.values.shape[:2])
    queries = np.stack(np.meshgrid(*sides, [0]), axis=-1).reshape(-1, 3) + winding.origin * [1, 1, 0]
    return enclosure.layout.frame.apply(queries[winding.at(queries) > 0.6])


def _without_flips(cloud: OrientedPoints, winding: Winding) -> OrientedPoints:
    """A few flipped normals beside a sharp edge would grow a spike. The winding does not fall along those."""
    steps = cloud.normals * np.float32(winding.cell)
    behind, before = winding.at(cloud.points - steps), winding.at(cloud.points + steps)
    doubtful = (behind - before < MOST_OFFSET / 2) & (behind + before > MOST_OFFSET / 4)  # round a leaf it is near 0
    if doubtful.sum() > 2 * NEIGHBOURS:  # on a thin part they are most of the points, and so lie as close as those do
        reaches = KDTree(some := cloud.points[doubtful]).nearest(some, 2 * NEIGHBOURS, slack=0.2)[0][:, -1]
        doubtful[doubtful] = np.pi * np.square(reaches / cloud.spacings[doubtful]) > 7 * NEIGHBOURS
    return cloud.only(~doubtful) if doubtful.any() else cloud


def solid_of(enclosure: Enclosure, lid: float, effort: Effort, smoothing: float) -> Surface:
    """`lid` is the height of a flat top, or infinite."""
    layout, floor = enclosure.layout, 0.0 if enclosure.floored else -np.inf
    cell = cell_for(layout.area, layout.finest, effort)
    points = _without_flips(layout.points, enclosure.winding)
    field = partial(solid_field, cloud=points, winding=enclosure.winding, cell=cell, ends=(floor, lid))
    rough = contour(field, layout.points.points, cell, area=layout.area)
    rough.pinned[np.minimum(rough.vertices[:, 2] - floor, lid - rough.vertices[:, 2]) < 0.01 * cell] = True
    vertices, faces = rough.vertices, rough.faces
    vertices = polished((vertices, faces), layout.points.points, cell, PULL, smoothing, rough.pinned, True)
    vertices, faces = without_crumbs((untangled(vertices, faces, rough.refuge), faces), points, cell, closed=True)
    return layout.frame.apply(vertices), faces
