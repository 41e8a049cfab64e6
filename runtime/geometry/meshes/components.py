"""The separate pieces of a mesh, and the borders of an open one."""

from functools import cached_property

import numpy as np

from ..compiled.loops import compiled, in_parallel
from ..vectors import dot
from .triangles import Surface, area_vectors


class Components:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._vertices, self._faces = vertices, faces
        self.count, self.of_vertices = _labelled(np.require(faces, np.int64, ["C", "W"]), len(vertices))
        self.of_faces = self.of_vertices[faces[:, 0]]

    @cached_property
    def volumes(self) -> np.ndarray:
        """Negative for the wall of a cavity."""
        cones = dot(self._vertices[self._faces[:, 0]] - self._vertices[0], area_vectors(self._vertices, self._faces))
        return np.bincount(self.of_faces, cones / 3, self.count)

    def only(self, kept: np.ndarray) -> Surface:
        used, faces = renumbered(self._faces[kept[self.of_faces]])
        return self._vertices[used], faces


def renumbered(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that the faces use, and the faces as indices into those."""
    used = np.bincount(faces.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[faces]


def welded(vertices: np.ndarray, corners: np.ndarray) -> Surface:
    """With one vertex at each place. Files repeat them along seams and sharp edges."""
    places, numbers = np.unique(vertices + 0.0, axis=0, return_inverse=True)
    return places, numbers.ravel()[corners]


def joined(surfaces: list[Surface]) -> Surface:
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in surfaces])
    faces = [faces + start for (_, faces), start in zip(surfaces, starts, strict=False)]
    return np.concatenate([vertices for vertices, _ in surfaces]), np.concatenate(faces)


def border_edges(faces: np.ndarray) -> np.ndarray:
    """(n, 2): the edges that have a face on one side only."""
    starts, ends = half_edges(faces, int(faces.max(initial=0)) + 1)
    in_parallel(_unpaired, len(starts) - 1, starts, ends, alone := np.empty(len(ends), bool))
    edges = np.flatnonzero(alone)
    return np.c_[np.searchsorted(starts, edges, "right") - 1, ends[edges]]


def half_edges(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each vertex's run starts, and the ends of the edges that leave it in the faces' direction."""
    faces = np.require(faces, np.int32, ["C", "W"])
    starts, corners = fans_of(faces, vertex_count)
    return starts, np.roll(faces, -1, axis=1).take(corners)


@compiled
def fans_of(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each vertex's run starts, and its corners, each as 3 * face + place."""
    starts, corners = np.zeros(count + 2, np.int32), np.empty(faces.size, np.int32)
    for vertex in faces.ravel():
        starts[vertex + 2] += 1
    for vertex in range(count):
        starts[vertex + 2] += starts[vertex + 1]
    for corner, vertex in enumerate(faces.ravel()):
        corners[starts[vertex + 1]] = corner
        starts[vertex + 1] += 1
    return starts[:-1], corners


@compiled
def _labelled(faces: np.ndarray, count: int) -> tuple[int, np.ndarray]:
    """Union-find, which is several times quicker than making a graph for scipy. A parent precedes its children."""
    parents, found = np.arange(count), 0
    for face in range(len(faces)):
        for corner in range(1, faces.shape[1]):
            a, b = faces[face, 0], faces[face, corner]
            while parents[a] != parents[b]:  # Rem's algorithm
                a, b = (a, b) if parents[a] > parents[b] else (b, a)
                above, parents[a] = parents[a], parents[b]
                a = above
    for vertex in range(count):
        root = parents[vertex] == vertex
        parents[vertex] = found if root else parents[parents[vertex]]
        found += root
    return found, parents


@compiled
def _unpaired(start: int, stop: int, starts: np.ndarray, ends: np.ndarray, alone: np.ndarray) -> None:
    for vertex in range(start, stop):
        for edge in range(starts[vertex], starts[vertex + 1]):
            paired = False
            for back in range(starts[ends[edge]], starts[ends[edge] + 1]):
                paired |= ends[back] == vertex
            alone[edge] = not paired


def without_pinches(vertices: np.ndarray, faces: np.ndarray) -> Surface:
    """Without the faces round any vertex at which two borders touch, so that the mesh is manifold."""
    borders = border_edges(faces)
    while (pinched := np.bincount(borders[:, 0], minlength=len(vertices)) > 1).any():
        gone = pinched[faces[:, 0]] | pinched[faces[:, 1]] | pinched[faces[:, 2]]
        # The new border is the old one less that of the faces that went, where an edge and its reverse cancel.
        both = np.concatenate([borders, border_edges(faces[gone])[:, ::-1]]).astype(np.int64)
        borders, faces = both[~np.isin(both @ [1 << 32, 1], both @ [1, 1 << 32])], faces[~gone]
    used, faces = renumbered(faces)
    return vertices[used], faces


def with_calm_borders(vertices: np.ndarray, faces: np.ndarray, borders: np.ndarray) -> Surface:
    """With the steps of the grid smoothed out of its borders."""
    (starts, ends), vertices = borders.T, vertices.copy()
    for _ in range(2):
        pull = (vertices[ends] - vertices[starts]) / 5
        vertices[starts] += pull
        vertices[ends] -= pull
    return vertices, faces
