"""Nearest neighbours among one set of points, on all the cores."""

import numpy as np
from pykdtree.kdtree import KDTree

from .compiled import in_parallel


class Search:
    """In single precision, so the points should be near the unit ball."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        self._tree = KDTree(self.points, leafsize=24)

    def nearest(self, places: np.ndarray, count: int = 1, slack: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """(n, count) distances and indices, nearest first. With `slack`, they may be that share too far."""
        count = min(count, len(self.points))
        distances, indices = np.empty((len(places), count), np.float32), np.empty((len(places), count), np.uint32)

        def find(start: int, stop: int) -> None:
            found = self._tree.query(np.ascontiguousarray(places[start:stop], np.float32), count, eps=slack)
            distances[start:stop], indices[start:stop] = (each.reshape(-1, count) for each in found)

        in_parallel(find, len(places))
        return distances, indices.view(np.int32)
