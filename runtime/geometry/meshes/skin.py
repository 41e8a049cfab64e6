"""A closed mesh that moves along its normals, and keeps its thin parts and narrow gaps from crossing."""

import numpy as np

from ..points.kdtree import KDTree
from ..vectors import dot, length, unit
from .fairing import Membrane
from .triangles import vertex_normals

# These are in lengths of the mesh's edges.
LONGEST_STEP = 0.4  # a longer one would fold the mesh
THINNEST = 0.3  # of a wall or a gap
SIDEWAYS = 0.5  # of the way to the middle of its neighbours, which evens the triangles


class Skin:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.faces, self.membrane = faces, Membrane(faces, len(vertices))
        self.edge = float(length(vertices[faces[:, 0]] - vertices[faces[:, 1]]).mean())
        self._settle(vertices.astype(np.float32))

    def blurred(self, values: np.ndarray) -> np.ndarray:
        return self.membrane.mean @ (self.membrane.mean @ values)

    def misses(self, points: np.ndarray) -> np.ndarray:
        nearest = self.tree.nearest(points)[1][:, 0]
        return np.abs(dot(points - self.vertices[nearest], self.normals[nearest]))

    def move(self, steps: np.ndarray) -> np.ndarray:
        """Gives the steps as they were taken. The triangles are evened out too."""
        steps = self._kept_apart(steps.clip(-LONGEST_STEP * self.edge, LONGEST_STEP * self.edge)).astype(np.float32)
        sideways = self._inwards - self.normals * self.bends[:, None]
        self._settle(self.vertices + self.normals * steps[:, None] + np.float32(SIDEWAYS) * sideways)
        return steps

    def _settle(self, vertices: np.ndarray) -> None:
        normals = vertex_normals(vertices, self.faces)
        self.vertices, self.normals = vertices, unit(normals + self.membrane.mean @ normals)
        self._inwards, self.tree = self.membrane.mean @ vertices - vertices, KDTree(vertices)
        self.bends = dot(self._inwards, self.normals)

    def _kept_apart(self, steps: np.ndarray) -> np.ndarray:
        """Steps that leave room between the two sides of a thin part, or of a narrow gap."""
        vertices, normals = self.vertices, self.normals
        ahead = vertices + normals * (np.sign(steps) * 0.6 * self.edge).astype("f4")[:, None]
        near = self.tree.nearest(ahead, 3, slack=0.3)[1]
        opposed = dot(normals.take(near, axis=0), normals[:, None]) < -0.4
        facing = np.flatnonzero(opposed.any(axis=1))
        other = near[facing, opposed[facing].argmax(axis=1)]
        depth = dot(vertices[facing] - vertices[other], unit(normals[facing] - normals[other]))
        side = np.where(depth > -0.05 * self.edge, 1, -1)  # 1: solid between them, -1: air
        shortfall = (THINNEST * self.edge - side * (depth + steps[facing] + steps[other])).clip(0)
        ends = np.concatenate([facing, other])
        push, votes = (
            np.bincount(ends, np.tile(each, 2), len(steps)) for each in (side * shortfall / 2, shortfall > 0)
        )
        return steps + push / votes.clip(1)
