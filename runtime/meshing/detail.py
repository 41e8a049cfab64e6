"""Drawing a surface onto its points, as finely as their number and noise allow.

Each round moves the vertices along their normals, to balance the points' distances against bending. Where
the surface still lies on the model's, it is bending away from the model that costs, so the model's straight
edges and whole legs survive between the points.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..geometry.edges import Edges, dot, length, unit
from ..geometry.remeshing import Surface, evened, neighbour_mean
from ..geometry.triangles import area_vectors, sample_by_area, vertex_normals
from .cloud import Cloud

STIFFNESS = 18.0
MAX_BLUR = 3e-4  # in sparse clouds, curvature passes for noise
CREASE = 0.5
FAITH = 0.75  # the most that the model's bending counts against plain smoothness
LEASH = 0.4  # in point spacings: farther from the model's surface, faith in it fades
SPRING, TENSION, DAMPING = 0.002, 0.003, 0.02
# These two are in edge lengths.
THICKNESS, MAX_STEP = 0.35, 0.4
CG_STEPS = 20
FOLD = -0.6  # the cosine between two faces' normals
SIDE_OFFSET = 0.02


class Prior:
    """The model's surface, to measure from."""

    def __init__(self, surface: Surface) -> None:
        self._points, faces = sample_by_area(*surface, 40_000, np.random.default_rng(0))
        self._normals = unit(area_vectors(*surface))[faces]
        # Lifted along their normals, the two sides of a thin part cannot be mistaken for each other.
        self._tree = KDTree(self._points + SIDE_OFFSET * self._normals)

    def rise_and_distance(self, vertices: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest = self._tree.query(vertices + SIDE_OFFSET * normals, eps=0.2)[1]
        offsets = vertices - self._points.take(nearest, axis=0)
        return dot(offsets, unit(self._normals.take(nearest, axis=0) + normals)), length(offsets)


@dataclass(frozen=True)
class _Round:
    vertices: np.ndarray
    normals: np.ndarray
    mean: sparse.csr_array
    edge_length: float
    tree: KDTree


def drawn_onto(
    surface: Surface, prior: Prior, cloud: Cloud, edge_length: float, rounds: int, progress: Callable[[float], None]
) -> Surface:
    """The surface on the points, remeshed to `edge_length`."""
    for index in range(rounds):
        progress(index / rounds)
        if index < 2 or (index % 2 == 0 and index < rounds - 2):
            surface = evened(*surface, edge_length)
            edges = Edges(surface[1])
        # At first far points pull too. Later they are taken for strays.
        reach = 2 * max(cloud.spacing, edge_length) * max(0.0, 1 - 1.5 * index / rounds)
        surface = _moved(surface[0], edges, prior, cloud, edge_length, reach), surface[1]
    return _unfolded(surface[0], edges), surface[1]


def _moved(
    vertices: np.ndarray, edges: Edges, prior: Prior, cloud: Cloud, edge_length: float, reach: float
) -> np.ndarray:
    mean, normals = neighbour_mean(edges), vertex_normals(vertices, edges.faces)
    now = _Round(vertices, unit(normals + mean @ normals), mean, edge_length, KDTree(vertices))
    towards_middle = mean @ vertices - vertices
    bend = dot(towards_middle, now.normals)
    steps = _steps(now, bend, prior, cloud, reach).clip(-MAX_STEP * edge_length, MAX_STEP * edge_length)
    sideways = towards_middle - now.normals * bend[:, None]
    return vertices + now.normals * _kept_apart(now, steps)[:, None] + 0.6 * sideways


def _pull_of_points(now: _Round, cloud: Cloud, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex: how many trusted points it is nearest to, and the sum of their heights over it."""
    distances, nearest = now.tree.query(cloud.points)
    heights = dot(cloud.points - now.vertices.take(nearest, axis=0), now.normals.take(nearest, axis=0))
    tolerance = 2.5 * cloud.noise + 0.1 * now.edge_length + reach
    trust = 1 / (1 + np.square(np.square(np.maximum(np.abs(heights), distances - now.edge_length) / tolerance)))
    return np.bincount(nearest, trust, len(now.vertices)), np.bincount(nearest, trust * heights, len(now.vertices))


def _steps(now: _Round, bend: np.ndarray, prior: Prior, cloud: Cloud, reach: float) -> np.ndarray:
    count, mean, squared_edge = len(now.vertices), now.mean, now.edge_length**2
    weight, pull = _pull_of_points(now, cloud, reach)
    rise, distance = prior.rise_and_distance(now.vertices, now.normals)
    faith = FAITH * (mean @ (mean @ np.exp(-np.square(distance / (LEASH * cloud.spacing)))))

    stiffness = STIFFNESS * max(min(cloud.noise * cloud.spacing, MAX_BLUR) / squared_edge, 0.02)
    # Where the surface already bends much, bending costs less: so edges sharpen and rims stay.
    curvature = 4 * (mean @ (mean @ bend)) / squared_edge
    stiffness *= 0.07 + 1 / (1 + np.square(curvature / CREASE) * 0.03 * cloud.spacing)

    transposed = mean.T.tocsr()

    def bending_force(bends: np.ndarray) -> np.ndarray:
        moments = stiffness * bends
        return transposed @ moments - moments

    diagonal = weight + DAMPING * min(len(cloud.points) / count, 1) + SPRING * faith
    excess = (1 - faith) * bend + faith * (mean @ rise - rise)
    forces = pull - bending_force(excess) + TENSION * (1 - faith) * bend - SPRING * faith * rise
    system = LinearOperator((count, count), lambda d: diagonal * d + bending_force(mean @ d - d), dtype=float)
    scaling = 1 / (diagonal + 1.2 * stiffness)
    jacobi = LinearOperator((count, count), lambda residual: scaling * residual, dtype=float)
    return cg(system, forces, maxiter=CG_STEPS, M=jacobi)[0]


def _kept_apart(now: _Round, steps: np.ndarray) -> np.ndarray:
    """Steps that leave room between the two sides of a thin part, or of a narrow gap."""
    vertices, normals, edge_length = now.vertices, now.normals, now.edge_length
    near = now.tree.query(vertices + normals * (np.sign(steps) * 0.3 * edge_length)[:, None], k=4)[1]
    opposed = dot(normals.take(near, axis=0), normals[:, None]) < -0.4
    facing = np.flatnonzero(opposed.any(axis=1))
    other = near[facing, opposed[facing].argmax(axis=1)]
    depth = dot(vertices[facing] - vertices[other], unit(normals[facing] - normals[other]))
    side = np.where(depth > -0.05 * edge_length, 1, -1)  # 1: solid between them, -1: air
    shortfall = (THICKNESS * edge_length - side * (depth + steps[facing] + steps[other])).clip(0)
    ends = np.concatenate([facing, other])
    push, votes = (np.bincount(ends, np.tile(each, 2), len(steps)) for each in (side * shortfall / 2, shortfall > 0))
    return steps + push / votes.clip(1)


def _unfolded(vertices: np.ndarray, edges: Edges) -> np.ndarray:
    """Smooths the few places where two faces have folded flat onto each other."""
    mean, vertices = neighbour_mean(edges), vertices.copy()
    suspects = np.flatnonzero(edges.flatness(vertices) < 0.5)
    for _ in range(8):
        folded = suspects[edges.flatness(vertices, suspects) < FOLD]
        corners = np.unique([corner[folded] for corner in (edges.a, edges.b, edges.c, edges.d)])
        vertices[corners] = (vertices[corners] + mean[corners] @ vertices) / 2
    return vertices
