"""A grid of cubic cells: from meshes and points to cells, and from cells to a mesh."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from .edges import Edges

PADDING = 5


@dataclass(frozen=True)
class Grid:
    origin: np.ndarray
    cell: float
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points: np.ndarray, margin: float, cell: float) -> "Grid":
        low, high = points.min(axis=0) - margin - 2 * cell, points.max(axis=0) + margin + 2 * cell
        return cls(low, cell, tuple(np.ceil((high - low) / cell).astype(int) + 1))

    def cells_of(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.rint((points - self.origin) / self.cell).astype(int).clip(0, np.array(self.shape) - 1).T)

    def touched_by(self, points: np.ndarray) -> np.ndarray:
        touched = np.zeros(self.shape, dtype=bool)
        touched[self.cells_of(points)] = True
        return touched

    def distances(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From every cell to the nearest of `cells`, and the (3, ...) index of that one."""
        nearest = ndimage.distance_transform_edt(~cells, return_distances=False, return_indices=True)
        steps = zip(nearest, np.indices(self.shape, np.int32, sparse=True), strict=True)
        return np.sqrt(sum(np.square(to - start) for to, start in steps), dtype=np.float32) * self.cell, nearest

    def near(self, cells: np.ndarray, distance: float) -> np.ndarray:
        """The cells within about `distance` of `cells`, worked out at half the resolution."""
        if not cells.any():
            return cells
        coarse = ndimage.maximum_filter(cells, 2, origin=-1)[::2, ::2, ::2]
        within = ndimage.distance_transform_edt(~coarse) * 2 * self.cell < distance
        return within[np.ix_(*(np.arange(size) // 2 for size in self.shape))]

    def inside(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """The cells within a closed mesh, by counting its crossings up each column."""
        corners = ((vertices - self.origin) / self.cell)[faces]
        low = np.ceil(corners[..., :2].min(axis=1)).astype(int).clip(0)
        spans = (np.minimum(np.floor(corners[..., :2].max(axis=1)).astype(int) + 1, self.shape[:2]) - low).clip(0)
        counts = spans.prod(axis=1)
        face = np.repeat(np.arange(len(faces)), counts)
        within = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
        columns = low[face] + np.stack(np.divmod(within, spans[face, 1]), axis=1)
        x, y = (corners[face, :, axis] - columns[:, axis, None] for axis in range(2))
        weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - y[:, [1, 2, 0]] * x[:, [2, 0, 1]]
        hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
        facing = weights[hit].sum(axis=1)
        heights = np.ceil((weights[hit] * corners[face[hit], :, 2]).sum(axis=1) / facing).astype(int)
        entering = np.zeros((*self.shape[:2], self.shape[2] + 1), np.int8)
        np.add.at(entering, (*columns[hit].T, heights.clip(0, self.shape[2])), -np.sign(facing).astype(np.int8))
        return entering.cumsum(axis=2, dtype=np.int8)[..., :-1] > 0

    def surface_of(self, solid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outer wall of the solid cells, closed and manifold, without pinholes. A line of cells survives."""
        for blur in (0.7, 0.8, 0.95, 1.2, 1.6):
            field = ndimage.gaussian_filter(np.pad(solid, PADDING).astype(np.float32), blur, truncate=2.5)
            level = 0.12 / blur**2
            field[_tunnel_plugs(field > level)] = 2 * level
            field[~outer_part(field < level) & (field < level)] = 1
            vertices, faces, _, _ = marching_cubes(field, level, gradient_direction="ascent")
            faces = faces.astype(np.int64)
            if Edges(faces).is_manifold:  # marching cubes can pinch where a cell's corners are ambiguous
                break
        return (vertices.astype(float) - PADDING) * self.cell + self.origin, faces


def outer_part(cells: np.ndarray) -> np.ndarray:
    """Those of `cells` that are joined to the grid's first corner."""
    labels = ndimage.label(cells)[0]
    return (labels == labels[0, 0, 0]) & cells


def _tunnel_plugs(solid: np.ndarray) -> np.ndarray:
    """The cells that stop up tunnels a few cells wide, but none that would only fill a crease.

    Of the patches that closing adds, those are the ones that raise the Euler characteristic.
    """
    grown = _spread(_spread(solid, diagonally=True), diagonally=False)
    closed = ~_spread(_spread(~grown, diagonally=False), diagonally=True)
    labels, count = ndimage.label(closed & ~solid, np.ones((3, 3, 3)))
    # Cells count +1, pairs -1, squares +1 and cubes -1.
    blocks = [(1, closed, labels)]
    for axis in range(3):
        low, high = _halves(axis)
        blocks += [(-sign, full[low] & full[high], np.maximum(owner[low], owner[high])) for sign, full, owner in blocks]
    gain = sum(sign * np.bincount(owner[full], minlength=count + 1) for sign, full, owner in blocks)
    return np.r_[False, np.asarray(gain)[1:] > 0][labels]


def _halves(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    before = (slice(None),) * axis
    return (*before, slice(None, -1)), (*before, slice(1, None))


def _spread(cells: np.ndarray, diagonally: bool) -> np.ndarray:
    """Dilation by one cell. Shifted slices are ten times faster than scipy's general routine."""
    spread = cells.copy()
    for axis in range(3):
        low, high = _halves(axis)
        source = spread.copy() if diagonally else cells
        spread[low] |= source[high]
        spread[high] |= source[low]
    return spread
