"""Patching the small holes of an open mesh."""

import numpy as np

from ..vectors import dot, length, sums_by, unit
from .components import Components, border_edges
from .triangles import Surface, area_vectors, to_vertices

LEAST_FLATNESS = 0.6  # a fan's area seen from the front, over its whole area: less is a fold, or a winding crack


def patched(vertices: np.ndarray, faces: np.ndarray, widest: float, spared: np.ndarray | None = None) -> Surface:
    """With a fan over each hole whose border would go round a disc of that width, unless it has a `spared` vertex.

    No two borders may touch.
    """
    if not widest or not len(edges := border_edges(faces)):
        return vertices, faces
    rim, local = np.unique(edges, return_inverse=True)
    loops = Components(vertices[rim], local.reshape(-1, 2)).of_faces
    count, (starts, ends) = int(loops.max()) + 1, vertices[edges.T]

    everything = np.concatenate([vertices, sums_by(loops, starts) / np.bincount(loops)[:, None]])
    fans = np.c_[edges[:, ::-1], len(vertices) + loops]
    areas = area_vectors(everything, fans)
    beside = faces[np.isin(faces, rim, kind="table").any(axis=1)]
    # The fan of a small piece's outer border faces against that piece.
    facing = unit(sums_by(loops, to_vertices(beside, area_vectors(vertices, beside), len(vertices))[edges[:, 0]]))
    flat = dot(sums_by(loops, areas), facing) > LEAST_FLATNESS * np.bincount(loops, length(areas))
    chosen = flat & (np.bincount(loops, length(ends - starts)) < np.pi * widest)
    if spared is not None:
        chosen &= np.bincount(loops, spared[edges[:, 0]]) == 0
    fans[:, 2] = len(vertices) + (np.cumsum(chosen) - 1)[loops]
    return np.concatenate([vertices, everything[-count:][chosen]]), np.concatenate([faces, fans[chosen[loops]]])
