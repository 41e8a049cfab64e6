"""Laying a mesh of genus 0 on the sphere, one to one, after Praun and Hoppe (2003).

The mesh is collapsed to a tetrahedron. Its vertices then come back, each within the ring of its neighbours, so no
triangle ever folds, and after each batch all of them move to lessen the stretch.
"""

import igl
import numpy as np

from ...errors import HyperFlowError
from ..compiled.loops import compiled, in_parallel
from ..compiled.tuples import (
    ZERO,
    Vector,
    adjugate,
    cross,
    inner,
    minus,
    normalised,
    plus,
    plus_square,
    put,
    row,
    scaled,
)  # fmt: skip
from ..points.kdtree import KDTree
from ..vectors import unit
from .collapsing import Collapsing, Rules, others_at
from .components import fans_of, renumbered

EVEN_AREAS = 4.0  # how much an uneven area costs, beside stretch
MOVES, MOST_SWEEPS = 40_000, 40  # of single vertices, after each batch
HALVINGS = 60


def on_the_sphere(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each vertex's direction."""
    mesh, levels = Collapsing(vertices, faces, Rules(0.02, progressive=True)), []
    while len(mesh.faces) > 4:
        before = mesh.vertices.copy(), mesh.faces.copy()
        if len(pairs := mesh.sweep(4, share=0.6)):
            levels.append((*before, pairs))
        elif mesh.is_stuck:
            raise HyperFlowError("The surface has holes or several pieces, so it cannot be laid on a sphere.")
    directions, (a, b, c) = np.zeros_like(mesh.vertices), mesh.faces[0]
    corners = [a, b, c, np.setdiff1d(mesh.faces, [a, b, c])[0]]
    directions[corners] = unit(np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]))
    for places, triangles, pairs in reversed(levels):
        fans, rows = fans_of(triangles, len(places)), renumbered(triangles)[0]
        _put_back(pairs, triangles, *fans, directions)
        sweeps = min(MOVES // len(rows) + 1, MOST_SWEEPS)
        _relax(rows, sweeps, triangles, *fans, _shapes(places, triangles), directions)
    return directions


def _shapes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each face's three cotangents and its area, of a total of 4 pi. Slivers are taken to be a little fatter."""
    squares = igl.squared_edge_lengths(vertices, faces.astype(np.int64))
    squares += squares.mean() / 25
    cosines = squares.sum(axis=1, keepdims=True) - 2 * squares
    areas = np.sqrt((cosines * squares).sum(axis=1)) / 4
    return np.c_[cosines / (4 * areas[:, None]), areas * 4 * np.pi / areas.sum()]


@compiled
def _put_back(
    pairs: np.ndarray, faces: np.ndarray, starts: np.ndarray, corners: np.ndarray, directions: np.ndarray
) -> None:
    for pair in range(len(pairs)):
        vertex, kept, way = pairs[pair, 0], pairs[pair, 1], ZERO
        fan, here = corners[starts[vertex] : starts[vertex + 1]], row(directions, kept)
        for corner in fan:  # on its partner only two triangles are flat, and this way opens both
            after, before = others_at(faces, corner)
            if kept in (after, before):
                way = plus(way, normalised(cross(row(directions, after), row(directions, before))), 1.0)
        for halving in range(HALVINGS):
            place, least = normalised(plus(here, normalised(way), 0.5**halving)), np.inf
            for corner in fan:
                after, before = others_at(faces, corner)
                least = min(least, _area(place, row(directions, after), row(directions, before)))
            if least > 0:
                break
        put(directions, vertex, normalised(plus(here, place, 1.0)))


@compiled
def _area(p: Vector, a: Vector, b: Vector) -> float:
    return inner(p, cross(minus(a, p), minus(b, p))) / 2


@compiled
def _terms(
    p: Vector, corner: int, faces: np.ndarray, shapes: np.ndarray, directions: np.ndarray
) -> tuple[float, float]:
    """A face's area on the sphere, and its Dirichlet energy, with this corner at p."""
    after, before = others_at(faces, corner)
    a, b, face, place = row(directions, after), row(directions, before), corner // 3, corner % 3
    energy = shapes[face, place] * inner(minus(a, b), minus(a, b))
    energy += shapes[face, (place + 1) % 3] * inner(minus(p, b), minus(p, b))
    energy += shapes[face, (place + 2) % 3] * inner(minus(p, a), minus(p, a))
    return _area(p, a, b), energy / 2


@compiled
def _relax(
    rows: np.ndarray, sweeps: int, faces: np.ndarray, starts: np.ndarray, corners: np.ndarray, shapes: np.ndarray,
    directions: np.ndarray,
) -> None:  # fmt: skip
    """A damped Newton step for each vertex in turn. The stretch grows without bound as a triangle goes flat."""
    for _ in range(sweeps):
        for vertex in rows:
            fan, here = corners[starts[vertex] : starts[vertex + 1]], row(directions, vertex)
            slope, matrix, stiffness, total = ZERO, (ZERO, ZERO), 0.0, 0.0
            for corner in fan:
                after, before = others_at(faces, corner)
                a, b, face, place = row(directions, after), row(directions, before), corner // 3, corner % 3
                area, energy = _terms(here, corner, faces, shapes, directions)
                ratio, widening = (shapes[face, 3] / area) ** 2, scaled(cross(here, minus(b, a)), 0.5)
                to_b, to_a = shapes[face, (place + 1) % 3], shapes[face, (place + 2) % 3]
                slope = plus(plus(slope, minus(here, b), ratio * to_b), minus(here, a), ratio * to_a)
                slope = plus(slope, widening, -ratio * (2 * energy / area + EVEN_AREAS))
                matrix = plus_square(matrix, widening, ratio * (4 * energy / area + 2 * EVEN_AREAS) / area)
                stiffness, total = stiffness + ratio * (to_a + to_b), total + ratio * (energy + EVEN_AREAS * area)
            x, y, z, determinant = adjugate(matrix, stiffness)
            slope = plus(slope, here, -inner(slope, here))
            step = scaled((inner(x, slope), inner(y, slope), inner(z, slope)), -1.6 / determinant)
            for halving in range(4):
                tried, after_it = normalised(plus(here, step, 0.4**halving)), 0.0
                for corner in fan:
                    area, energy = _terms(tried, corner, faces, shapes, directions)
                    after_it += (
                        (shapes[corner // 3, 3] / area) ** 2 * (energy + EVEN_AREAS * area) if area > 0 else np.inf
                    )
                if after_it < total:
                    put(directions, vertex, tried)
                    break


class SphereMap:
    """Reads values that are given at the directions of a mesh on the sphere."""

    def __init__(self, directions: np.ndarray, faces: np.ndarray) -> None:
        self._directions, self._faces = np.array(directions, float), np.array(faces, np.int64)
        self._beside = np.ascontiguousarray(igl.triangle_triangle_adjacency(self._faces)[0], np.int64)
        self._tree, self._face_of = KDTree(self._directions), np.empty(len(directions), np.int64)
        self._face_of[self._faces] = np.arange(len(faces))[:, None]

    def at(self, queries: np.ndarray, values: np.ndarray) -> np.ndarray:
        faces, weights = self._face_of[self._tree.nearest(queries, slack=1)[1][:, 0]], np.empty((len(queries), 3))
        mesh = self._directions, self._faces, self._beside
        in_parallel(_walk, len(queries), np.array(queries, float), *mesh, faces, weights)
        return np.einsum("ij,ijk->ik", weights, values[self._faces[faces]])


@compiled
def _walk(
    start: int, stop: int, queries: np.ndarray, directions: np.ndarray, faces: np.ndarray, beside: np.ndarray,
    found: np.ndarray, weights: np.ndarray,
) -> None:  # fmt: skip
    """From face to face towards each query. Trying the edges in a changing order keeps it from going round."""
    for index in range(start, stop):
        face, query = found[index], row(queries, index)
        for step in range(1000):
            for edge in range(3):
                a, b = row(directions, faces[face, edge]), row(directions, faces[face, (edge + 1) % 3])
                weights[index, (edge + 2) % 3] = _area(query, a, b)
            found[index] = face
            for turn in range(3):
                edge = (turn + step * step // 7) % 3
                if weights[index, (edge + 2) % 3] < -1e-15:
                    face = beside[face, edge]
                    break
            if face == found[index]:
                break
        x, y, z = max(weights[index, 0], 1e-30), max(weights[index, 1], 1e-30), max(weights[index, 2], 1e-30)
        put(weights, index, scaled((x, y, z), 1 / (x + y + z)))
