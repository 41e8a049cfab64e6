"""Measures of a mesh's faces, and points on them."""

import numpy as np

from ..compiled.loops import compiled, in_parallel
from ..compiled.tuples import cross, minus, put, row, scaled
from ..points.kdtree import KDTree
from ..vectors import length, unit

Surface = tuple[np.ndarray, np.ndarray]
"""Vertices and triangles."""
OVERSAMPLING = 3


def as_triangles(faces: np.ndarray) -> np.ndarray:
    """Quads are cut in two. Anything given for each corner is cut alike."""
    return faces if faces.shape[1] == 3 else np.concatenate([faces[:, [0, 1, 2]], faces[:, [0, 2, 3]]])


def is_closed(faces: np.ndarray) -> bool:
    starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel().astype(np.int64)
    forwards = np.unique(starts << 32 | ends)
    return len(forwards) > 0 and np.array_equal(forwards, np.sort(ends << 32 | starts))


def face_centres(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = (vertices.take(corner, axis=0) for corner in faces.T)
    return (first + second + third) / 3


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each triangle's normal, as long as its area."""
    areas = np.empty((len(faces), 3), vertices.dtype)
    plain = np.require(vertices, None, ["C", "W"]), np.require(faces, np.int64, ["C", "W"])
    in_parallel(_area_vectors, len(faces), *plain, areas)
    return areas


@compiled
def _area_vectors(start: int, stop: int, vertices: np.ndarray, faces: np.ndarray, areas: np.ndarray) -> None:
    for face in range(start, stop):
        a, b, c = row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2])
        put(areas, face, scaled(cross(minus(b, a), minus(c, a)), 0.5))


@compiled
def to_vertices(faces: np.ndarray, values: np.ndarray, vertex_count: int) -> np.ndarray:
    """The sum, at each vertex, of its faces' (m, k) values."""
    sums = np.zeros((vertex_count, values.shape[1]), values.dtype)
    for face in range(len(faces)):
        for corner in range(3):
            for column in range(values.shape[1]):
                sums[faces[face, corner], column] += values[face, column]
    return sums


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return unit(to_vertices(faces, area_vectors(vertices, faces), len(vertices)))


def sample_by_area(
    vertices: np.ndarray, faces: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points on the surface, and the face of each. Any columns of `vertices` after the third are mixed alike."""
    cumulative = np.cumsum(length(area_vectors(vertices[:, :3], faces)))
    chosen = np.searchsorted(cumulative, (np.arange(count) + random.random()) / count * cumulative[-1])
    return np.einsum("ij,ijk->ik", random.dirichlet([1, 1, 1], count), vertices[faces[chosen]]), chosen


def dotted(vertices: np.ndarray, faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points by which to find the nearest faces, and the face of each: all centres, and `count` more on large faces."""
    centres = face_centres(vertices, faces)
    if len(faces) > 2 * count and (areas := length(area_vectors(vertices, faces))).max() * count < areas.sum():
        return centres, np.arange(len(faces))
    points, owners = sample_by_area(vertices, faces, count, np.random.default_rng(0))
    return np.concatenate([centres, points]), np.r_[: len(faces), owners]


def sample_evenly(
    vertices: np.ndarray, faces: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Like `sample_by_area`, but with no clumps: of too many points, the most crowded are removed."""
    points, chosen = sample_by_area(vertices, faces, OVERSAMPLING * count, random)
    while len(points) > count:
        distances, near = KDTree(points).nearest(points, 2)
        other = np.where(near[:, 0] == np.arange(len(points)), near[:, 1], near[:, 0])
        one_of_a_pair = np.flatnonzero(other < np.arange(len(points)))
        crowded = one_of_a_pair[np.argsort(distances[one_of_a_pair, 1])]
        removed = crowded[: min(len(points) - count, len(points) // 8 + 1)]
        points, chosen = np.delete(points, removed, axis=0), np.delete(chosen, removed)
    return points, chosen
