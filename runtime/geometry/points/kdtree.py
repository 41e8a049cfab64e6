"""Nearest neighbours by a k-d tree, on all the cores.

scipy's takes 1.7 times as long, and pykdtree brings a second OpenMP runtime, which crashes beside torch's on macOS.
"""

import numpy as np

from ..compiled.loops import compiled, in_parallel

LEAF = 24
DEEPEST = 96


class KDTree:
    """Among finite points. It works in single precision, about the first of them."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        self._origin = np.zeros(3, np.float32) if points.dtype == np.float32 else points[0]
        self._columns = np.array((points - self._origin).T, np.float32, order="C")
        self._order, self._spans, self._boxes = _build(self._columns)

    def distances(self, queries: np.ndarray) -> np.ndarray:
        return self.nearest(queries)[0][:, 0]

    def nearest(self, queries: np.ndarray, count: int = 1, slack: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """(n, count) distances and indices, nearest first. With `slack`, they may be that share too far."""
        count = min(count, len(self.points))
        distances, indices = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int32)
        queries = np.require(queries - self._origin if self._origin.any() else queries, np.float32, ["C", "W"])
        tree = (self._columns, self._order, self._spans, self._boxes)
        in_parallel(_find, len(queries), queries, *tree, np.float32((1 + slack) ** 2), distances, indices)
        return distances, indices


def spacing_of(points: np.ndarray) -> float:
    """The side of the square of surface that a usual point stands for."""
    reach = KDTree(points).nearest(points[:: len(points) // 300 + 1], 7)[0][:, -1]
    return float(np.median(reach) * np.sqrt(np.pi / 6))


@compiled
def _build(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorts the points in place. A node has its span of them, its first child or 0, and its box."""
    count = columns.shape[1]
    order, spans, boxes = (
        np.arange(count, dtype=np.int32),
        np.empty((2 * count + 1, 4), np.int32),
        np.empty((2 * count + 1, 6), np.float32),
    )
    spans[0, 0], spans[0, 1], spans[0, 3], made, node = 0, count, 0, 1, 0
    while node < made:
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        for axis in range(3):
            low = high = columns[axis, start]
            for index in range(start, stop):
                low, high = min(low, columns[axis, index]), max(high, columns[axis, index])
            boxes[node, axis], boxes[node, 3 + axis] = low, high
            if high - low > boxes[node, 3 + widest] - boxes[node, widest]:
                widest = axis
        spans[node, 2], middle = 0, start
        if stop - start > LEAF and spans[node, 3] < DEEPEST - 2:
            cut = (boxes[node, widest] + boxes[node, 3 + widest]) / 2
            for index in range(start, stop):  # without a branch, which would be mispredicted half the time
                below = columns[widest, index] < cut
                for axis in range(3):
                    columns[axis, index], columns[axis, middle] = columns[axis, middle], columns[axis, index]
                order[index], order[middle] = order[middle], order[index]
                middle += below
        if start < middle < stop:
            spans[node, 2] = made
            spans[made, 0], spans[made, 1], spans[made + 1, 0], spans[made + 1, 1] = start, middle, middle, stop
            spans[made, 3] = spans[made + 1, 3] = spans[node, 3] + 1
            made += 2
        node += 1
    return order, spans[:made].copy(), boxes[:made].copy()


@compiled
def _find(
    first: int, last: int, queries: np.ndarray, columns: np.ndarray, order: np.ndarray, spans: np.ndarray,
    boxes: np.ndarray, pruning: float, distances: np.ndarray, indices: np.ndarray,
) -> None:  # fmt: skip
    count, zero = distances.shape[1], np.float32(0)
    nodes, gaps = np.empty(DEEPEST, np.int32), np.empty(DEEPEST, np.float32)
    squares, found = np.empty(count, np.float32), np.zeros(count, np.int32)
    for query in range(first, last):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        # Queries mostly follow one another closely, so the last one's neighbours bound this one's.
        worst = np.float32(1e-30 if query > first else np.inf)
        for rank in range(count):
            at = found[rank]
            worst = max(
                worst,
                np.float32(1.0001)
                * ((columns[0, at] - x) ** 2 + (columns[1, at] - y) ** 2 + (columns[2, at] - z) ** 2),
            )
        nodes[0], gaps[0], depth, held = 0, 0, 1, 0
        while depth:
            depth -= 1
            node = nodes[depth]
            if gaps[depth] * (pruning if held == count else 1) > worst:
                continue
            child = spans[node, 2]
            if child:
                for side in range(2):
                    u = max(boxes[child + side, 0] - x, x - boxes[child + side, 3], zero)
                    v = max(boxes[child + side, 1] - y, y - boxes[child + side, 4], zero)
                    w = max(boxes[child + side, 2] - z, z - boxes[child + side, 5], zero)
                    nodes[depth + side], gaps[depth + side] = child + side, u * u + v * v + w * w
                if gaps[depth] < gaps[depth + 1]:
                    nodes[depth], nodes[depth + 1] = child + 1, child
                    gaps[depth], gaps[depth + 1] = gaps[depth + 1], gaps[depth]
                depth += 2
                continue
            for at in range(spans[node, 0], spans[node, 1]):
                square = (columns[0, at] - x) ** 2 + (columns[1, at] - y) ** 2 + (columns[2, at] - z) ** 2
                if square < worst:
                    rank = min(held, count - 1)
                    while rank > 0 and squares[rank - 1] > square:
                        squares[rank], found[rank] = squares[rank - 1], found[rank - 1]
                        rank -= 1
                    squares[rank], found[rank], held = square, at, min(held + 1, count)
                    if held == count:
                        worst = squares[count - 1]
        for rank in range(count):  # a place that is not finite has no neighbours
            if held < count:
                squares[rank], found[rank] = np.inf, rank
            distances[query, rank], indices[query, rank] = np.sqrt(squares[rank]), order[found[rank]]
