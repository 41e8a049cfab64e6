"""Evening out a closed triangle mesh, and bringing it to a number of faces, without changing its topology."""

import numpy as np
from scipy import sparse

from .edges import Edges, dot, length, unit
from .triangles import Surface, area_vectors, vertex_normals

SPLIT_RATIO, COLLAPSE_RATIO = 1.45, 0.62  # of the mean edge: far enough apart that the two do not undo each other


def edge_length_for(vertices: np.ndarray, faces: np.ndarray, face_count: int) -> float:
    return float(np.sqrt(length(area_vectors(vertices, faces)).sum() / face_count * 4 / np.sqrt(3)))


def evened(vertices: np.ndarray, faces: np.ndarray, edge_length: float) -> Surface:
    """One round of splitting long edges, collapsing short ones and flipping."""
    edges = Edges(faces)
    long = np.flatnonzero(length(vertices[edges.a] - vertices[edges.b]) > SPLIT_RATIO * edge_length)
    if len(long):
        vertices, faces = _split(vertices, edges, long)
        edges = Edges(faces)
    costs = _collapse_costs(vertices, edges)
    vertices, faces = _collapse(vertices, edges, np.flatnonzero(costs < COLLAPSE_RATIO * edge_length), costs)
    return vertices, _flip(vertices, Edges(faces))


def with_face_count(vertices: np.ndarray, faces: np.ndarray, face_count: int) -> Surface:
    """`face_count` faces, rounded down to even, or as few as the topology allows."""
    while excess := len(faces) // 2 - face_count // 2:
        edges, before = Edges(faces), len(faces)
        if excess < 0:
            longest = np.argsort(-length(vertices[edges.a] - vertices[edges.b]))
            vertices, faces = _split(vertices, edges, longest[: min(-excess, len(vertices) // 2)])
        else:
            costs = _collapse_costs(vertices, edges)
            for tried in (len(costs) // 5, len(costs)):
                if len(faces) == before:
                    vertices, faces = _collapse(vertices, edges, np.argsort(costs)[:tried], costs, excess)
        if len(faces) == before:
            break
        faces = _flip(vertices, Edges(faces))
    return vertices, faces


def neighbour_mean(edges: Edges) -> sparse.csr_array:
    """The matrix that averages each vertex's neighbours."""
    adjacency = edges.adjacency
    valence = np.diff(adjacency.indptr)
    return sparse.csr_array((np.repeat(1 / valence, valence), adjacency.indices, adjacency.indptr))


def _middles(vertices: np.ndarray, normals: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The middle of the cubic from a to b that meets both normals, so that curved parts keep their volume."""
    chord = vertices[b] - vertices[a]
    bulge = dot(chord, normals[b])[:, None] * normals[b] - dot(chord, normals[a])[:, None] * normals[a]
    return vertices[a] + chord / 2 + bulge / 8


def _split(vertices: np.ndarray, edges: Edges, chosen: np.ndarray) -> Surface:
    middles = _middles(vertices, vertex_normals(vertices, edges.faces), edges.a[chosen], edges.b[chosen])
    return np.concatenate([vertices, middles]), edges.split(chosen, len(vertices))


def _collapse_costs(vertices: np.ndarray, edges: Edges) -> np.ndarray:
    """Lengths, made longer where the normal turns, so that rims and thin legs keep more vertices."""
    normals = vertex_normals(vertices, edges.faces)
    turn = 1 - dot(normals.take(edges.a, axis=0), normals.take(edges.b, axis=0))
    return length(vertices.take(edges.a, axis=0) - vertices.take(edges.b, axis=0)) * (1 + turn)


def _collapse(
    vertices: np.ndarray, edges: Edges, tried: np.ndarray, costs: np.ndarray, most: int | None = None
) -> Surface:
    adjacency, faces = edges.adjacency, edges.faces
    valence = np.diff(adjacency.indptr)
    # Ends that share more than the two far corners would pinch the surface.
    shared = (adjacency[edges.a[tried]] * adjacency[edges.b[tried]]).sum(axis=1)
    tried = tried[(shared == 2) & (valence[edges.c[tried]] + valence[edges.d[tried]] > 6)]
    chosen = _apart(edges, tried[np.argsort(costs[tried])])
    if not len(chosen):
        return vertices, faces
    a, b = edges.a[chosen], edges.b[chosen]
    moved, owner = vertices.copy(), np.full(len(vertices), -1)
    moved[a] = moved[b] = _middles(vertices, vertex_normals(vertices, faces), a, b)
    owner[a] = owner[b] = np.arange(len(chosen))
    reshaped = faces[(owner[faces] >= 0).sum(axis=1) == 1]
    folded = dot(unit(area_vectors(vertices, reshaped)), unit(area_vectors(moved, reshaped))) < 0.2
    safe = np.setdiff1d(np.arange(len(chosen)), owner[reshaped[folded]].max(axis=1))[:most]
    a, b, vertices, kept = a[safe], b[safe], vertices.copy(), np.ones(len(vertices), dtype=bool)
    vertices[a], kept[b] = moved[a], False
    renumbered = np.cumsum(kept) - 1
    renumbered[b] = renumbered[a]
    return vertices[kept], renumbered[np.delete(faces, edges.halves[:, chosen[safe]].ravel() // 3, axis=0)]


def _apart(edges: Edges, ranked: np.ndarray) -> np.ndarray:
    """Edges that no other chosen edge touches or neighbours, preferring the earlier of `ranked`."""
    adjacency, chosen = edges.adjacency, np.zeros(len(ranked), dtype=bool)
    a, b, rank = edges.a[ranked], edges.b[ranked], np.arange(len(ranked))
    for _ in range(4):
        first = np.full(adjacency.shape[0], len(ranked))
        np.minimum.at(first, np.concatenate([a[rank], b[rank]]), np.tile(rank, 2))
        first_nearby = np.minimum.reduceat(first[adjacency.indices], adjacency.indptr[:-1])
        won = rank[(first_nearby[a[rank]] == rank) & (first_nearby[b[rank]] == rank)]
        chosen[won] = True
        blocked = adjacency @ np.bincount(np.concatenate([a[won], b[won]]), minlength=len(first)) > 0
        rank = rank[~blocked[a[rank]] & ~blocked[b[rank]]]
    return ranked[chosen]


def _flip(vertices: np.ndarray, edges: Edges) -> np.ndarray:
    """Towards Delaunay triangles, where that leaves the surface about as flat as it was."""
    a, b, c, d = (vertices.take(corner, axis=0) for corner in (edges.a, edges.b, edges.c, edges.d))
    far_cosines = dot(unit(a - c), unit(b - c)) + dot(unit(a - d), unit(b - d))
    tried = np.flatnonzero(far_cosines < -0.02)
    tried = tried[edges.flatness(vertices, tried, True) > np.minimum(edges.flatness(vertices, tried) - 0.1, 0.8)]
    return edges.flipped(tried[np.argsort(far_cosines[tried])])
