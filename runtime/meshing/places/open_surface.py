"""The steps of a place's surface: its sheets with patches in their holes, or its land with what stands on it."""

from dataclasses import replace

import numpy as np

from ...geometry.meshes.components import joined
from ...geometry.meshes.stitching import Piece, simplified, stitched
from ...geometry.meshes.triangles import Surface
from ..analysis.averaging import averaged_in
from ..analysis.patches import RESOLVED
from ..analysis.rows import PROBES
from ..effort import SLANT
from ..implicit.oriented import CELL_SPACINGS, cell_for, finest_cell, frame_of
from ..measurements import Measurements
from ..options import Options
from ..plan import BLOCK, TERRAIN
from .filling import hole_points
from .sheets import traced
from .terrain import Land
from .tiles import tiles_of

GAP = 0.02  # in cloud radii: by default, holes up to twice this wide are closed


def sheets_of(measured: Measurements, options: Options) -> Surface:
    cloud, (widest, detail) = measured.cloud, _lengths(measured, options)
    frame, gap = frame_of(cloud, measured.sides.normals, None), max(min(widest / 2, GAP), RESOLVED * cloud.spacing)
    # What passes for noise in a place is mostly plants and clutter, so it widens the cells only half as much.
    spacing = cloud.spacing * (len(cloud.with_outliers.table) / len(cloud.finest.table)) ** 0.25
    cell, patches = (
        cell_for(cloud.area, min(finest_cell(cloud), CELL_SPACINGS * spacing), options.effort),
        (np.zeros((0, 3)),) * 2,
    )
    if widest > 2 * gap:
        rough = traced(measured, frame, cell, gap, options.smoothing)
        patches = hole_points(
            (frame.apply(rough.vertices), rough.faces), cloud.points, widest, max(detail or cell, cloud.raw_spacing)
        )

    def simple(piece: Piece, cell: float) -> Piece:
        if len(patches[0]):
            piece = piece.with_gaps(cloud.tree.distances(frame.apply(piece.vertices)) / cloud.spacing_by_area)
        return simplified(piece, cell, 2 * gap)

    if detail and (
        pieces := [simple(each, detail) for each in tiles_of(measured, frame, detail, patches, gap, options)]
    ):
        cell = detail
    else:
        pieces = [simple(traced(measured.with_points(*patches), frame, cell, gap, options.smoothing), cell)]
    vertices, faces = stitched(pieces, cell, 2 * gap)
    return frame.apply(vertices), faces


def land_of(measured: Measurements, options: Options, method: str) -> Surface:
    cloud, (widest, detail), site = measured.cloud, _lengths(measured, options), method != TERRAIN and measured.site
    cell = detail or cell_for(cloud.area, CELL_SPACINGS * cloud.spacing, options.effort)
    if not (site or detail):
        clouds = [cloud.means]
    else:
        parts = (site.land, site.buildings) if site else (cloud.rows,)
        clouds = [
            cloud.trusted(averaged_in(each, cloud.placement, cell / 2, int(12 * cloud.area / cell**2) + PROBES))[0]
            for each in parts
        ]
    land = Land(clouds, measured.up, cell, topmost=method == BLOCK and not site)
    if method == BLOCK:
        return land.block()
    sheet = land.sheet(np.inf if options.fill is None and method == TERRAIN else widest)
    if method == TERRAIN or not (rest := measured.without(land.holds)):
        return sheet
    # Trees and cars get cells of the same size, and so a share of the effort.
    cells = int(SLANT * rest.cloud.area / cell**2) + 1
    return joined([sheet, sheets_of(rest, replace(options, fill=None, cells=None if detail else cells))])


def _lengths(measured: Measurements, options: Options) -> tuple[float, float | None]:
    """The widest hole that is closed and the cell that was asked for, in cloud radii."""
    scale = measured.cloud.placement.scale
    return 2 * GAP if options.fill is None else options.fill / scale, options.cell_in(measured.cloud)
