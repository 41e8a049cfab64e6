"""Land as a grid of heights: one sheet with no overhangs, or a block to print."""

from collections.abc import Iterator

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import ConvexHull

from ...geometry.meshes.components import border_edges, renumbered, with_calm_borders, without_pinches
from ...geometry.meshes.stitching import Piece, simplified, stitched
from ...geometry.meshes.triangles import Surface
from ...geometry.points.frames import axes_across
from ...geometry.points.kdtree import KDTree, spacing_of
from ..analysis.averaging import COLOUR, VoxelCloud
from ..analysis.patches import CLOSE, HOLE
from .roofs import distances_from, with_roofs, with_upright_walls

TILE = 600  # cells along each side
PLINTH = 0.03  # of its longest side: how thick a block is under its lowest point


class Land:
    """Of the ground's means, and perhaps its buildings'. With `topmost`, the first may hold trees and roofs too."""

    def __init__(self, clouds: list[VoxelCloud], up: np.ndarray, cell: float, topmost: bool) -> None:
        everything = np.concatenate([each.points for each in clouds])
        self._frame, self._cell = _squared(everything, up), cell
        self._origin = (everything @ self._frame.T).min(axis=0) / cell
        self._points, (land, *built) = self._local(everything), (self._local(each.points) for each in clouds)
        self._colours = np.concatenate([each.table[:, COLOUR] for each in clouds]) if clouds[0].coloured else None
        shape, flat = self._points[:, :2].max(axis=0).astype(int) + 2, self._points * [1, 1, 0]
        self._spacing = max(spacing_of(flat), 1.0)
        self._heights = _heights(_uppermost(land, shape, self._spacing) if topmost else land, shape)
        self._walled = bool(built)
        if built:
            self._heights = with_roofs(self._heights, land, built[0], self._spacing)

    def _local(self, points: np.ndarray) -> np.ndarray:
        return points @ self._frame.T / self._cell - self._origin

    def holds(self, points: np.ndarray) -> np.ndarray:
        """A mask of the points that it was made of, or that lie under it."""
        local = self._local(points)
        held = local[:, 2] < ndimage.map_coordinates(self._heights, local[:, :2].T, order=1, mode="nearest") + 1
        held[~held] = KDTree(self._points).distances(local[~held]) < 1
        return held

    def sheet(self, widest_hole: float) -> Surface:
        reach = HOLE * self._spacing
        covered = _covered(self._points, np.array(self._heights.shape), max(widest_hole / 2 / self._cell, reach))
        labels = ndimage.label(covered)[0]
        sizes = np.bincount(labels[covered], minlength=labels.max() + 1)
        vertices, faces = self._meshed((sizes >= min(sizes.max(), (2 * reach) ** 2))[labels] & covered, False)
        return (vertices + self._origin) * self._cell @ self._frame, faces

    def block(self) -> Surface:
        bottom = self._heights.min() - PLINTH * max(self._heights.shape)
        vertices, faces = _with_sides(*self._meshed(np.ones(self._heights.shape, bool), True), bottom)
        return (vertices + self._origin) * self._cell @ self._frame, faces

    def _meshed(self, covered: np.ndarray, square: bool) -> Surface:
        pieces = _pieces(self._heights, covered, self._points, self._colours, square, self._walled)
        if not self._walled:
            gaps = distances_from(self._points, self._heights.shape) / self._spacing
            pieces = (each.with_gaps(gaps[tuple(each.cells.T)]) for each in pieces)
        return stitched((simplified(each, 1.0, 0.0, not self._walled) for each in pieces), 1.0, 0.0, not self._walled)


def _squared(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """A rotation whose rows run along the least rectangle round the points, and up."""
    across = axes_across(up)
    along = trimesh.bounds.oriented_bounds_2D(points[:: len(points) // 100_000 + 1] @ across.T)[0][0, :2] @ across
    return np.array([along, np.cross(up, along), up])


def _uppermost(points: np.ndarray, shape: np.ndarray, spacing: float) -> np.ndarray:
    """Without those under a roof or a tree, or alone in the air."""
    points = points[KDTree(points).nearest(points, CLOSE // 2)[0][:, -1] < CLOSE * HOLE * spacing]
    tops, cells = np.full(shape, -np.inf), tuple(points[:, :2].astype(int).T)
    np.maximum.at(tops, cells, points[:, 2])
    return points[points[:, 2] > ndimage.maximum_filter(tops, 2)[cells] - 2 * HOLE * spacing]


def _heights(points: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Each finer grid takes up what the last left unexplained, as in Lee et al. (1997), so gaps are filled smoothly."""
    heights = np.zeros((1, 1), np.float32)
    for level in reversed(range(int(np.log2(shape.max())))):
        sides, places = ((shape - 1) >> level) + 1 + bool(level), points[:, :2].T / 2**level
        heights = ndimage.affine_transform(heights, [0.5, 0.5], output_shape=tuple(sides), order=1, mode="nearest")
        places, wanted = (
            places[:, :: 1 + len(points) // (8 * heights.size)],
            points[:: 1 + len(points) // (8 * heights.size), 2],
        )
        nodes = np.ravel_multi_index(np.rint(places).astype(int), sides)

        def spread(values: np.ndarray | None, nodes: np.ndarray = nodes, sides: np.ndarray = sides) -> np.ndarray:
            return ndimage.gaussian_filter(np.bincount(nodes, values, sides.prod()).reshape(sides).astype("f4"), 1.0)

        weights = spread(None)
        weights += np.median(weights.ravel()[nodes]) / 10
        for _ in range(2 + level):
            heights += spread(wanted - ndimage.map_coordinates(heights, places, order=1, mode="nearest")) / weights
    return heights


def _covered(points: np.ndarray, shape: np.ndarray, reach: float) -> np.ndarray:
    """The nodes within the points' hull that no empty disc of radius `reach` holds."""
    empty = np.ones(shape, bool)
    empty[tuple(np.rint(points[:, :2]).astype(int).T)] = False
    room = int(min(reach, shape.max() / 8)) + 2
    centres = ndimage.distance_transform_edt(np.pad(empty, room, constant_values=True)) > reach
    covered = (ndimage.distance_transform_edt(~centres) > reach - 1 if centres.any() else ~centres)[
        room:-room, room:-room
    ]
    x, y = np.ogrid[: shape[0], : shape[1]]
    for a, b, c in ConvexHull(points[:, :2], qhull_options="QJ").equations:
        covered &= a * x < 1 - c - b * y
    return covered


def _pieces(
    heights: np.ndarray, covered: np.ndarray, points: np.ndarray, colours: np.ndarray | None, square: bool, walled: bool
) -> Iterator[Piece]:
    tree = None if colours is None else KDTree(points)
    for low in np.mgrid[: heights.shape[0] - 1 : TILE, : heights.shape[1] - 1 : TILE].reshape(2, -1).T:
        window = tuple(slice(start, start + TILE + 1) for start in low)
        nodes = np.argwhere(np.ones_like(covered[window])) + low
        here = np.arange(len(nodes)).reshape(covered[window].shape)
        quads = np.stack([here[:-1, :-1], here[1:, :-1], here[1:, 1:], here[:-1, 1:]], axis=2).reshape(-1, 4)
        quads = quads[covered[window].ravel()[quads].all(axis=1)]
        if not len(quads):
            continue
        vertices, faces = without_pinches(
            np.c_[nodes, heights[window].ravel()], quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
        )
        cells = vertices[:, :2].astype(np.int64)
        edge = ((cells == 0) | (cells == np.array(heights.shape) - 1)).any(axis=1)
        seam = ((cells % TILE == 0) & (cells > 0)).any(axis=1) | (edge & square)
        borders = border_edges(faces)
        vertices = with_calm_borders(vertices, faces, borders[~seam[borders].any(axis=1)])[0]
        vertices = with_upright_walls((vertices, faces), seam) if walled else vertices
        tints = None if tree is None or colours is None else colours[tree.nearest(vertices, slack=1)[1][:, 0]]
        yield Piece(vertices, faces, cells, tints, seam)


def _with_sides(vertices: np.ndarray, faces: np.ndarray, bottom: float) -> Surface:
    """Straight down from its border, to a flat bottom."""
    rim, edges = renumbered(border_edges(faces))
    (starts, ends), (lower_starts, lower_ends) = rim[edges].T, len(vertices) + edges.T
    lower = vertices[rim] * [1, 1, 0] + [0, 0, bottom]
    middle = np.full(len(edges), len(vertices) + len(rim))
    added = [
        np.c_[ends, starts, lower_starts],
        np.c_[ends, lower_starts, lower_ends],
        np.c_[lower_ends, lower_starts, middle],
    ]
    return np.vstack([vertices, lower, lower.mean(axis=0)]), np.concatenate([faces, *added])
