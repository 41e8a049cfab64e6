"""Smoothing the grid's marks out of a contoured surface, while it keeps to its points and its sharp edges."""

import numpy as np

from ..geometry.contouring import Contour
from ..geometry.crossings import untangled
from ..geometry.edges import dot, unit
from ..geometry.fairing import Membrane, pull_of
from ..geometry.search import Search
from ..geometry.triangles import Surface, vertex_normals
from .fields import OrientedPoints

ROUNDS, SOLVER_ROUNDS = 2, 6
# These two are beside a point's pull of 1.
STIFFNESS, SPRING = 1.0, 0.05
SIDEWAYS = 0.6  # of the way to the middle of its neighbours, which evens the triangles
TOLERANCE = 0.7  # in cells


def polished(contour: Contour, points: OrientedPoints, cell: float, smoothing: float) -> Surface:
    vertices, faces, free = contour.vertices.astype(np.float32), contour.faces, (~contour.pinned).astype(np.float32)
    membrane, nearest = Membrane(faces, len(vertices)), Search(vertices).nearest(points.points, slack=0.3)[1][:, 0]
    counts, stiffness = np.ones(len(nearest), np.float32), STIFFNESS * max(smoothing**3, 0.3) * free
    rounds = round(SOLVER_ROUNDS * max(smoothing, 1))
    for _ in range(ROUNDS):
        normals = unit(membrane.mean @ vertex_normals(vertices, faces))
        inwards = membrane.mean @ vertices - vertices
        bends = dot(inwards, normals)
        vertices += (np.float32(SIDEWAYS) * free)[:, None] * (inwards - normals * bends[:, None])
        weights, pulls = pull_of(points.points, counts, nearest, vertices, normals, TOLERANCE * cell, cell)
        steps = membrane.steps(bends, stiffness, weights + SPRING + 1e4 * (1 - free), pulls, rounds)
        vertices += normals * (free * steps.clip(-cell / 2, cell / 2))[:, None]
    return untangled(vertices.astype(float), faces, contour.refuge), faces
