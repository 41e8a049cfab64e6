"""Drawing the occupancy network's surface onto its points, as finely as their number and noise allow.

Each round moves the vertices along their normals, to balance the points' distances against bending.
"""

import os

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..geometry.crossings import crossing_faces
from ..geometry.edges import dot, length, unit
from ..geometry.search import Search
from ..geometry.triangles import Surface, vertex_normals
from .cloud import Cloud
from .effort import Effort
from .planes import Plane

P = dict(SHRINK=0.8, STIFF=18.0, FAITH=0.5, SPRING=0.004, CREASE=0.03, FLOOR=0.07, THICK=0.3, CG=15, ROUNDS=0, TOL=2.5, REACH=0.5, SIDE=0.5, TENS=0.0)
P.update(eval(f"dict({os.environ.get('P', '')})"))
MAX_BLUR = 3e-4


def drawn_onto(
    body: Surface, growth: float, cloud: Cloud, underside: np.ndarray, base: Plane | None, effort: Effort, smoothing: float
) -> Surface:
    vertices, faces = body
    safe = vertices
    mean = _neighbour_mean(faces, len(vertices))
    transposed = mean.T.tocsr()
    edge = float(length(vertices[faces[:, 0]] - vertices[faces[:, 1]]).mean())
    points = np.concatenate([cloud.with_strays.at_most(60_000).points, underside])
    noise, spacing = cloud.patches.noise, cloud.spacing
    moved = np.zeros(len(vertices))
    rounds = P["ROUNDS"] or effort.rounds
    for index in range(rounds):
        normals = vertex_normals(vertices, faces)
        normals = unit(normals + mean @ normals)
        inwards = mean @ vertices - vertices
        bend = dot(inwards, normals)
        search = Search(vertices)
        if index < 2:
            steps = np.full(len(vertices), -P["SHRINK"] * growth / 2)
            first_bend = None
        else:
            if first_bend is None:
                first_bend = mean @ bend
            distances, nearest = (each[:, 0] for each in search.nearest(points))
            heights = dot(points - vertices[nearest], normals[nearest])
            tolerance = P["TOL"] * min(noise, growth * 1.5) + P["REACH"] * edge
            trust = 1 / (1 + np.square(np.square(np.maximum(np.abs(heights), distances - edge) / tolerance)))
            weight, pull = np.bincount(nearest, trust, len(vertices)), np.bincount(nearest, trust * heights, len(vertices))
            stiffness = smoothing * P["STIFF"] * max(min(noise * spacing, MAX_BLUR) / edge**2, 0.02)
            curvature = 8 * (mean @ (mean @ bend)) / edge**2
            stiffness = stiffness * (P["FLOOR"] + 1 / (1 + np.square(curvature) * P["CREASE"] * spacing))

            def bending(bends):
                moments = stiffness * bends
                return transposed @ moments - moments

            diagonal = weight + P["SPRING"] + 0.02 * min(len(points) / len(vertices), 1)
            forces = pull - bending(bend - P["FAITH"] * first_bend) - P["SPRING"] * moved + P["TENS"] * bend
            count = len(vertices)
            system = LinearOperator((count, count), lambda d: diagonal * d + bending(mean @ d - d), dtype=float)
            scaling = 1 / (diagonal + 1.2 * stiffness)
            steps = cg(system, forces, maxiter=P["CG"], M=LinearOperator((count, count), lambda r: scaling * r, dtype=float))[0]
            steps = steps.clip(-0.4 * edge, 0.4 * edge)
        steps = _kept_apart(vertices, normals, search, edge, steps)
        if index >= 2:
            moved += steps
        vertices = vertices + normals * steps[:, None] + P["SIDE"] * (inwards - normals * bend[:, None])
    return vertices, faces


def _neighbour_mean(faces: np.ndarray, count: int) -> sparse.csr_array:
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return sparse.csr_array((1 / np.bincount(starts)[starts], (starts, ends)), (count, count))


def _kept_apart(vertices, normals, search, edge_length, steps: np.ndarray) -> np.ndarray:
    """Steps that leave room between the two sides of a thin part, or of a narrow gap."""
    near = search.nearest(vertices + normals * (np.sign(steps) * 0.5 * edge_length)[:, None], 4)[1]
    opposed = dot(normals.take(near, axis=0), normals[:, None]) < -0.4
    facing = np.flatnonzero(opposed.any(axis=1))
    other = near[facing, opposed[facing].argmax(axis=1)]
    depth = dot(vertices[facing] - vertices[other], unit(normals[facing] - normals[other]))
    side = np.where(depth > -0.05 * edge_length, 1, -1)  # 1: solid between them, -1: air
    shortfall = (P["THICK"] * edge_length - side * (depth + steps[facing] + steps[other])).clip(0)
    ends = np.concatenate([facing, other])
    push, votes = (np.bincount(ends, np.tile(each, 2), len(steps)) for each in (side * shortfall / 2, shortfall > 0))
    return steps + push / votes.clip(1)
