"""How a mesh is shaded: its sharp edges, and the normal and tangent at each corner, as Blender works them out."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..vectors import dot, sums_by, unit
from .triangles import area_vectors

FACET, CREASE, SMOOTH = 5.0, 50.0, 180.0  # degrees of bend from which an edge is sharp


class Shading:
    """Corner i of the flattened faces starts the edge to the next corner of its face."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, crease: float = CREASE) -> None:
        self._vertices, self._faces = vertices, faces
        starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel().astype(np.int64)
        keys = np.minimum(starts, ends) << 32 | np.maximum(starts, ends)
        order = np.argsort(keys)
        is_first = np.r_[True, np.diff(keys[order]) > 0]
        self.edges = np.stack([starts[order[is_first]], ends[order[is_first]]], axis=1)
        self.edge_of_corner = np.empty(len(keys), np.int64)
        self.edge_of_corner[order] = np.cumsum(is_first) - 1
        seconds = np.flatnonzero(~is_first)
        twins = np.stack([order[seconds - 1], order[seconds]])
        self._normals = unit(area_vectors(vertices, np.ascontiguousarray(faces[:, :3])))
        cosines = dot(*(self._normals.take(each // faces.shape[1], axis=0) for each in twins))
        bent = cosines.clip(-1) < np.cos(np.radians(crease))
        self.sharp = np.zeros(len(self.edges), bool)
        self.sharp[self.edge_of_corner[twins[0, bent]]] = True
        self._smooth_twins = twins[:, ~bent]

    def fans(self) -> np.ndarray:
        """A number for each corner, shared by those round one vertex that no sharp edge parts."""
        size, (one, other) = self._faces.shape[1], self._smooth_twins
        after_one, after_other = (each - each % size + (each + 1) % size for each in (one, other))
        links = (np.r_[one, after_one], np.r_[after_other, other])
        return connected_components(
            sparse.coo_array((np.ones(2 * len(one), bool), links), (self._faces.size,) * 2), False
        )[1]

    def corner_normals(self) -> np.ndarray:
        """(faces, corners, 3)."""
        return _averaged(self.fans(), self._angles()[..., None] * self._normals[:, None])

    def corner_tangents(self, normals: np.ndarray, uvs: np.ndarray) -> np.ndarray:
        """(triangles, 3, 4): the direction of u and the handedness, by MikkTSpace's rules (Mikkelsen, 2008)."""
        sides, steps = (np.diff(each, axis=1) for each in (self._vertices[self._faces], uvs))
        signs = np.where(np.linalg.det(steps) < 0, -1.0, 1.0)
        along = (sides[:, 0] * steps[:, 1, 1:] - sides[:, 1] * steps[:, 0, 1:])[:, None] * signs[:, None, None]
        along = unit(along - normals * dot(along, normals)[..., None]) * self._angles(normals)[..., None]
        alike = np.c_[self.fans(), uvs.reshape(-1, 2), signs.repeat(3)]
        tangents = _averaged(np.unique(alike, axis=0, return_inverse=True)[1].ravel(), along)
        # A face with no area in the texture has no direction of its own.
        spare = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=2)]))
        tangents = np.where(dot(tangents, tangents)[..., None] > 0.5, tangents, spare)
        return np.concatenate([tangents, np.broadcast_to(signs[:, None, None], (len(signs), 3, 1))], axis=2)

    def _angles(self, seen_along: np.ndarray | None = None) -> np.ndarray:
        corners = self._vertices[self._faces]
        arms = [np.roll(corners, shift, axis=1) - corners for shift in (1, -1)]
        if seen_along is not None:
            arms = [arm - seen_along * dot(arm, seen_along)[..., None] for arm in arms]
        return np.arccos(dot(unit(arms[0]), unit(arms[1])).clip(-1, 1))


def _averaged(groups: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    sums = sums_by(groups, vectors.reshape(-1, 3))
    return unit(sums).take(groups, axis=0).reshape(vectors.shape)
