"""Refining a sphere mesh where a map stretches or bends it, so that its image has even triangles."""

from collections.abc import Callable

import numpy as np

from ..vectors import dot, length, unit
from .edges import Edges
from .sphere import unit_sphere

Carry = Callable[[np.ndarray], np.ndarray]
GROWTH = 2.3  # in vertices, each round
CURVATURE_WEIGHT = 8.0  # an edge that misses the surface by d counts as this many d longer


def refined_sphere(carry: Carry, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit directions and their triangles, chosen to suit `carry`, which maps directions to a surface.

    For one mesh that suits several surfaces, `carry` may put their coordinates side by side.
    """
    directions, faces = (array.copy() for array in unit_sphere(max(vertex_count // 12, min(vertex_count, 300))))
    points = carry(directions)
    while True:
        wanted = min(vertex_count, round(len(points) * GROWTH)) - len(points)
        faces = _flipped(Edges(faces), carry, directions, points)
        if not wanted:
            return directions, faces
        edges = Edges(faces)
        costs, middles, images = _costs(edges.a, edges.b, carry, directions, points)
        worst = np.argsort(-costs)[:wanted]
        faces = edges.split(worst, len(points))
        directions, points = np.concatenate([directions, middles[worst]]), np.concatenate([points, images[worst]])


def _costs(
    a: np.ndarray, b: np.ndarray, carry: Carry, directions: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How badly edges from a to b follow the surface, with their middles on the sphere and on the surface."""
    middles = unit(directions[a] + directions[b])
    images = carry(middles)
    chord, off = unit(points[b] - points[a]), images - points[a]
    miss = length(off - chord * dot(off, chord)[:, None])
    return length(points[b] - points[a]) + CURVATURE_WEIGHT * miss, middles, images


def _flipped(edges: Edges, carry: Carry, directions: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Swap diagonals for better ones, where that does not fold the sphere."""
    a, b, c, d = edges.a, edges.b, edges.c, edges.d
    shorter = length(points[c] - points[d]) < 0.98 * length(points[a] - points[b])
    tried = np.flatnonzero(shorter | (edges.flatness(points) < 0.9))
    a, b, c, d = (directions[corner[tried]] for corner in (a, b, c, d))
    halves = dot(np.cross(a, d), c), dot(np.cross(b, c), d)
    tried = tried[np.minimum(*halves) > 0.03 * np.maximum(*halves)]
    starts, ends = (np.concatenate([old[tried], new[tried]]) for old, new in ((edges.a, edges.c), (edges.b, edges.d)))
    before, after = _costs(starts, ends, carry, directions, points)[0].reshape(2, -1)
    flatness = edges.flatness(points, tried)
    unfolded = edges.flatness(points, tried, flipped=True) > np.minimum(flatness, 0.5)
    better = np.flatnonzero((after < 0.98 * before) & unfolded)
    return edges.flipped(tried[better[np.argsort((after - before)[better])]])
