"""Bringing a manifold mesh to a number of faces without changing its topology."""

import igl
import numpy as np

from ...errors import HyperFlowError
from ..points.frames import bounding_ball
from .collapsing import Collapsing, Rules
from .components import renumbered
from .shading import SMOOTH, Shading
from .triangles import Surface

EVEN = 0.3  # with this evenness, edges come out of about one length


def _is_manifold(vertices: np.ndarray, faces: np.ndarray) -> bool:
    """Whether no edge is run twice the same way, and the faces round each vertex form one fan."""
    runs = np.sort(faces.ravel().astype(np.int64) << 32 | np.roll(faces, -1, axis=1).ravel())
    return bool(np.diff(runs).all()) and Shading(vertices, faces, SMOOTH).fans().max() + 1 == np.count_nonzero(
        np.bincount(faces.ravel())
    )


def with_face_count(vertices: np.ndarray, faces: np.ndarray, count: int) -> Surface:
    """About `count` faces, or as few as the topology allows."""
    if not _is_manifold(vertices, faces):
        raise HyperFlowError("The mesh has edges or vertices at which several sheets meet: clean it up first.")
    rules = Rules(EVEN if len(faces) < count else Rules().evenness)  # among divided faces, quadrics leave slivers
    while len(faces) < count:
        vertices, faces = igl.upsample(vertices, faces.astype(np.int64))
    return decimated(vertices, faces, count, rules)[:2]


def decimated(
    vertices: np.ndarray, faces: np.ndarray, count: int, rules: Rules, values: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Also gives the vertices' old numbers."""
    centre, radius = bounding_ball(vertices)
    mesh, count = Collapsing((vertices - centre) / radius, faces, rules, values), count - count % 2
    while len(mesh.faces) > count and not mesh.is_stuck:
        mesh.sweep(count, share=min(max(2 * (1 - count / len(mesh.faces)), 0.05), 0.5))
    used, faces = renumbered(mesh.faces)
    return mesh.vertices[used] * radius + centre, faces, used
