"""Drawing the occupancy network's surface onto its points, as finely as their number and noise allow."""

import os

import numpy as np

from ..geometry.contouring import Contour
from ..geometry.crossings import untangled
from ..geometry.edges import dot, length, unit
from ..geometry.fairing import Membrane, pull_of
from ..geometry.search import Search
from ..geometry.triangles import Surface, vertex_normals
from .cloud import Cloud
from .effort import Effort
from .planes import Plane

P = dict(SHRINK=0.8, STIFF=18.0, FAITH=0.5, SPRING=0.004, CREASE=0.03, FLOOR=0.07, THICK=0.3, CG=15, ROUNDS=0, TOL=2.5, REACH=0.5, SIDE=0.5, TENS=0.0, BLUR=3e-4, LEAST=.02)
P.update(eval(f"dict({os.environ.get('P', '')})"))


def drawn_onto(
    body: Contour, growth: float, cloud: Cloud, underside: np.ndarray, base: Plane | None, effort: Effort, smoothing: float
) -> Surface:
    vertices, faces = body.vertices.astype("f4"), body.faces
    membrane = Membrane(faces, len(vertices))
    mean = membrane.mean
    edge = float(length(vertices[faces[:, 0]] - vertices[faces[:, 1]]).mean())
    points = np.concatenate([cloud.with_strays.at_most(60_000).points, underside], dtype="f4")
    noise, spacing = cloud.patches.noise, cloud.spacing
    moved, counts = np.zeros(len(vertices), "f4"), np.ones(len(points), "f4")
    shrinks = int(np.ceil(P["SHRINK"] * growth / (0.3 * edge)))
    for index in range(-shrinks, P["ROUNDS"] or effort.rounds):
        normals = vertex_normals(vertices, faces)
        normals = unit(normals + mean @ normals)
        inwards = mean @ vertices - vertices
        bend = dot(inwards, normals)
        search = Search(vertices)
        if index < 0:
            steps = np.full(len(vertices), -P["SHRINK"] * growth / shrinks, "f4") + 0.3 * (bend - mean @ (mean @ bend))
        else:
            if index == 0:
                first_bend = mean @ (mean @ bend)
            tolerance = P["TOL"] * min(noise, growth * 1.5) + P["REACH"] * edge
            weight, pull = pull_of(points, counts, search.nearest(points)[1][:, 0], vertices, normals, tolerance, edge)
            stiffness = max(smoothing, 0.1) * P["STIFF"] * max(min(noise * spacing, P["BLUR"]) / edge**2, P["LEAST"])
            curvature = 8 * (mean @ (mean @ bend)) / edge**2
            stiffness = stiffness * (P["FLOOR"] + 1 / (1 + np.square(curvature) * P["CREASE"] * spacing))
            diagonal = weight + P["SPRING"] + 0.02 * min(len(points) / len(vertices), 1)
            steps = membrane.steps(bend - P["FAITH"] * first_bend, stiffness, diagonal, pull - P["SPRING"] * moved + P["TENS"] * bend, P["CG"])
            steps = steps.clip(-0.4 * edge, 0.4 * edge)
        steps = _kept_apart(vertices, normals, search, edge, steps).astype("f4")
        if index >= 0:
            moved += steps
        vertices = vertices + normals * steps[:, None] + np.float32(P["SIDE"]) * (inwards - normals * bend[:, None])
    return untangled(vertices.astype(float), faces, body.refuge), faces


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
