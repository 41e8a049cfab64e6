"""Smoothing the grid's marks out of a contoured surface, while it keeps to its points and its sharp edges."""

import numpy as np

from ...geometry.meshes.fairing import Membrane, pull_of
from ...geometry.meshes.skin import SIDEWAYS
from ...geometry.meshes.triangles import Surface, vertex_normals
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, unit

PULL = 0.7  # in cells, beyond the noise: how far off the surface a point still draws it. More draws spikes to leaves
ROUNDS, SOLVER_ROUNDS = 2, 6
SPRING = 0.05  # beside a point's pull of 1, which is also the mesh's stiffness


def polished(
    surface: Surface, points: np.ndarray, cell: float, reach: float, smoothing: float, slack: np.ndarray, pinned: bool
) -> np.ndarray:
    """The vertices, drawn to the points within `reach` cells. The `slack` ones lie on an edge or a border, so nothing
    smooths them, and if they are `pinned` the points do not move them either."""
    vertices, faces, smooth = surface[0].astype(np.float32), surface[1], (~slack).astype(np.float32)
    membrane, nearest = Membrane(faces, len(vertices)), KDTree(vertices).nearest(points, slack=0.3)[1][:, 0]
    counts, stiffness = np.ones(len(nearest), np.float32), max(smoothing**3, 0.15) * smooth
    rounds, free, longest = round(SOLVER_ROUNDS * max(smoothing, 1)), 1 - pinned * (1 - smooth), 0.7 * reach * cell
    for _ in range(ROUNDS):
        normals = unit(membrane.mean @ vertex_normals(vertices, faces))
        inwards = membrane.mean @ vertices - vertices
        bends = dot(inwards, normals)
        vertices += (np.float32(SIDEWAYS) * smooth)[:, None] * (inwards - normals * bends[:, None])
        weights, pulls = pull_of(points, counts, nearest, vertices, normals, reach * cell, cell)
        steps = membrane.steps(bends, stiffness, weights + SPRING + 1e4 * (1 - free), pulls, rounds)
        vertices += normals * (free * steps.clip(-longest, longest))[:, None]
    return vertices.astype(float)
