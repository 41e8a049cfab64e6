"""What a mesh must keep when it is stretched: its flat faces, its circles, and where its pieces touch."""

from functools import cached_property

import numpy as np
import trimesh
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ...geometry.meshes.components import Components, welded
from ...geometry.meshes.triangles import area_vectors, sample_by_area
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, unit

WELD = 6  # decimals, in the unit ball
COPLANAR = np.radians(0.3)
TURNS = np.cos(np.radians([62, 3]))  # from one side of a circle to the next
EVEN, ARC_CORNERS, MOST_EDGES = 0.03, 5, 12
RADII = (0.012, 1.0)
SAMPLES, NEIGHBOURS, TOUCHING = 12_000, 10, 0.03


class Structure:
    """Of triangles in the unit ball. `numbers` leads from the given vertices to its own, which are welded."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        rounded, self.numbers = welded(vertices.round(WELD), np.arange(len(vertices)))
        self.vertices, self.faces = np.empty_like(rounded), self.numbers[faces]
        self.vertices[self.numbers] = vertices
        self.pieces = Components(self.vertices, self.faces)
        self.areas = np.bincount(
            self.pieces.of_faces, length(area_vectors(self.vertices, self.faces)), self.pieces.count
        )

    @cached_property
    def _mesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(self.vertices, self.faces, process=False)

    @cached_property
    def _is_flat(self) -> np.ndarray:
        """For each pair of neighbouring faces."""
        has_area = self._mesh.face_normals.any(axis=1)[self._mesh.face_adjacency].all(axis=1)
        return (self._mesh.face_adjacency_angles < COPLANAR) & has_area

    @cached_property
    def flats(self) -> np.ndarray:
        """(k, 2): a region of several faces in one plane, and one of its vertices."""
        regions = trimesh.graph.connected_component_labels(self._mesh.face_adjacency[self._is_flat], len(self.faces))
        several = np.bincount(regions)[regions] > 1
        regions = np.unique(regions[several], return_inverse=True)[1]
        keys = np.unique(regions[:, None] * len(self.vertices) + self.faces[several])
        return np.stack(np.divmod(keys, len(self.vertices)), axis=1)

    @cached_property
    def circles(self) -> np.ndarray:
        """(k, 2, 3): the box round each run of equal edges that turn about one centre."""
        edges = np.r_[self._mesh.face_adjacency_edges[~self._is_flat], self._mesh.edges[self._border()]]
        middles, ends = np.r_[edges, edges[:, ::-1]][np.argsort(np.r_[edges[:, 0], edges[:, 1]])].T
        steps, firsts, seconds = self.vertices[ends] - self.vertices[middles], [], []
        for apart in range(1, MOST_EDGES):
            firsts.append(np.flatnonzero(middles[apart:] == middles[:-apart]))
            seconds.append(firsts[-1] + apart)
        at, one, other = middles[np.concatenate(firsts)], steps[np.concatenate(firsts)], steps[np.concatenate(seconds)]
        turns = -dot(unit(one), unit(other))
        even = (np.abs(length(one) - length(other)) < EVEN * length(one)) & (turns > TURNS[0]) & (turns < TURNS[1])
        radii = length(one[even]) / np.sqrt(2 - 2 * turns[even])
        centres = self.vertices[at[even]] + radii[:, None] * unit(one[even] + other[even])
        reaches = radii[:, None] * np.sqrt((1 - unit(np.cross(one[even], other[even])) ** 2).clip(0))
        keys = np.c_[centres, reaches]
        shared = cKDTree(keys).query(keys, [ARC_CORNERS])[0][:, 0] < 2 * EVEN * radii if len(keys) else False
        return np.stack([centres - reaches, centres + reaches], axis=1)[
            shared & (radii > RADII[0]) & (radii < RADII[1])
        ]

    def _border(self) -> np.ndarray:
        return np.asarray(trimesh.grouping.group_rows(self._mesh.edges_sorted, require_count=1), int)

    @cached_property
    def contacts(self) -> tuple[np.ndarray, np.ndarray]:
        """Where two pieces touch: (k, 2) faces, and the (k, 2, 3) shares of their corners."""
        if np.count_nonzero(self.areas) < 2:
            return np.empty((0, 2), int), np.empty((0, 2, 3))
        random = np.random.default_rng(0)
        # A small piece gets its corners, and a large face gets enough points to be found by them.
        faces = sample_by_area(self.vertices, self.faces, SAMPLES, random)[1]
        corners = np.unique(self.faces, return_index=True)[1]
        shares, faces = np.r_[random.dirichlet([1, 1, 1], SAMPLES), np.eye(3)[corners % 3]], np.r_[faces, corners // 3]
        places, pieces = np.einsum("ij,ijk->ik", shares, self.vertices[self.faces[faces]]), self.pieces.of_faces[faces]
        gaps, near = KDTree(places[:SAMPLES]).nearest(places, NEIGHBOURS)
        rows, columns = np.nonzero((pieces[near] != pieces[:, None]) & (gaps < TOUCHING))
        pairs = np.c_[rows, near[rows, columns]]
        return faces[pairs], shares[pairs]

    @cached_property
    def touching(self) -> sparse.csr_array:
        """(pieces, pieces)."""
        one, other = self.pieces.of_faces[self.contacts[0]].T
        links = sparse.coo_array(
            (np.ones(2 * len(one)), (np.r_[one, other], np.r_[other, one])), (self.pieces.count,) * 2
        )
        return links.tocsr()

    @property
    def islands(self) -> int:
        """How many groups of pieces do not touch each other."""
        return len(np.unique(connected_components(self.touching)[1][self.areas > 0]))
