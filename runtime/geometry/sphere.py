"""Sphere meshes of any resolution."""

from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

QUAD_CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))


@lru_cache(maxsize=16)
def unit_sphere(vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Vertices on a Fibonacci spiral and their 2 * vertex_count - 4 triangles, wound outwards."""
    index = np.arange(vertex_count) + 0.5
    height = 1 - 2 * index / vertex_count
    angle, ring = index * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    vertices = np.stack([ring * np.cos(angle), ring * np.sin(angle), height], axis=1)
    faces = ConvexHull(vertices).simplices.astype(np.int64)
    inwards = np.linalg.det(vertices[faces]) < 0
    faces[inwards] = faces[inwards, ::-1]
    vertices.flags.writeable = faces.flags.writeable = False  # callers share them
    return vertices, faces


def cube_sphere(face_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit vertices and about `face_count` quads: a cube's six grids, at equal angles."""
    side = max(2, round(np.sqrt(face_count / 6)))
    u, v = (grid.ravel() for grid in np.mgrid[:side, :side])
    top = np.stack([np.stack([u + du, v + dv, np.full_like(u, side)], axis=1) for du, dv in QUAD_CORNERS], axis=1)
    corners = np.concatenate([np.roll(half, axis, axis=2) for half in (top, side - top[:, ::-1]) for axis in range(3)])
    lattice, quads = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    vertices = np.tan((lattice / side - 0.5) * np.pi / 2)
    return vertices / np.linalg.norm(vertices, axis=1, keepdims=True), quads.reshape(-1, 4)
