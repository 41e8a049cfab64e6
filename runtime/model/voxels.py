"""A cloud on a grid, as the occupancy network reads it in training and in use."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry.compiled.loops import compiled

CHANNELS = 24
CELLS = 26_000  # round the cloud's box, at the usual effort
MARGIN = 2.5  # in cells
FEWEST_ALONG, MOST_ALONG = 24, 76  # cells along the longest side, at the usual effort
CELLS_PER_SPACING = 2.6  # finer cells would hold nothing new
LEAST_SIDE = 20  # bfloat16 convolutions give NaN gradients if the coarsest level is under three cells thick


@dataclass(frozen=True)
class Grid:
    origin: np.ndarray
    cell: float
    shape: tuple[int, ...]

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, cell: float) -> "Grid":
        sides = np.maximum(np.ceil(((high - low) / cell + 2 * MARGIN) / 4).astype(int) * 4, LEAST_SIDE)
        return cls((low + high - (sides - 1) * cell) / 2, cell, tuple(sides.tolist()))

    def in_cells(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.cell

    def holds(self, points: np.ndarray) -> np.ndarray:
        places = self.in_cells(points)
        return ((places >= 0) & (places < np.array(self.shape) - 1)).all(axis=1)


def cell_for(extent: np.ndarray, spacing: float, fineness: float = 1.0) -> float:
    """The finest cell that the points and the effort allow."""
    cells = extent.max() / np.linspace(FEWEST_ALONG, MOST_ALONG, 100)
    counts = np.maximum(extent / cells[:, None] + 2 * MARGIN + 2, LEAST_SIDE).prod(axis=1)
    affordable = cells[max(np.searchsorted(counts, CELLS) - 1, 0)] / fineness
    return float(max(affordable, min(spacing / CELLS_PER_SPACING, cells[0])))


def voxel_features(points: np.ndarray, grid: Grid, view: np.ndarray | None) -> np.ndarray:
    """(*grid.shape, CHANNELS). `view` is the unit direction to the scanner, if there was one and it is known.

    A cell has the weight and the first and second moments of its points, its distance from them, and how much
    of the cloud lies before it along each of six directions.
    """
    features = np.zeros((*grid.shape, CHANNELS), np.float32)
    _add_moments(np.ascontiguousarray(grid.in_cells(points[grid.holds(points)])), features)
    weights = features[..., 0].copy()
    usual = float(np.square(weights).sum() / weights.sum())
    features[..., 1:10] *= (3 / (weights + 0.1))[..., None]
    features[..., 0], features[..., 10] = np.log1p(2 * weights), np.log1p(2 * weights / usual)
    distances = ndimage.distance_transform_edt(weights < 0.02)
    features[..., 11], features[..., 12] = np.exp(-distances / 2), np.minimum(distances / 8, 2)
    blurred = ndimage.uniform_filter(np.minimum(weights / usual, 1), 3)
    for axis in range(3):
        before = blurred.cumsum(axis=axis)
        features[..., 13 + axis] = np.log1p(3 * before.clip(0))
        features[..., 16 + axis] = np.log1p(3 * (before.take([-1], axis) - before + blurred).clip(0))
    features[..., 19], features[..., 20] = np.log(usual) / 2, 1
    if view is not None:
        features[..., 21:] = view
    return features


@compiled
def _add_moments(places: np.ndarray, features: np.ndarray) -> None:
    for row in range(len(places)):
        for corner in range(8):
            i, j = int(places[row, 0]) + (corner & 1), int(places[row, 1]) + (corner >> 1 & 1)
            k = int(places[row, 2]) + (corner >> 2)
            x, y, z = places[row, 0] - i, places[row, 1] - j, places[row, 2] - k
            weight = (1 - abs(x)) * (1 - abs(y)) * (1 - abs(z))
            for channel, moment in enumerate((1.0, x, y, z, x * x, y * y, z * z, x * y, y * z, z * x)):
                features[i, j, k, channel] += weight * moment
