"""One sweep of edge collapses over a manifold mesh, by memoryless quadrics (Lindstrom and Turk, 1998).

All the planes round a vertex pass through it, so its quadric is a 3 x 3 matrix about its own place.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.loops import compiled, in_parallel
from ..compiled.tuples import (
    ZERO,
    Symmetric,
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
    times,
)  # fmt: skip
from .components import fans_of

LEAST_TURN = 0.3  # the cosine between a face's normals before and after


class Rules(NamedTuple):
    evenness: float = 1e-5
    """What an edge's length costs, beside the same distance off the surface."""
    spherical: float = 0.0
    """Likewise for the values' distance, if they are directions whose triangles must not fold."""
    upwards: bool = False
    """Whether it is a grid of heights, which must get no overhang."""
    progressive: bool = False
    """Whether it is only to be undone. No two collapses of a sweep then touch, and faces may turn over."""


class Collapsing:
    """A vertex keeps its number. `values` ride along, and their differences count as distances do."""

    def __init__(
        self, vertices: np.ndarray, faces: np.ndarray, rules: Rules, values: np.ndarray | None = None,
        fixed: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        count, self._rules = len(vertices), rules
        self.vertices, self.faces = np.array(vertices, float), np.array(faces, np.int32, order="C")
        self.values = np.zeros((0, 3)) if values is None else np.array(values, float)
        self._fixed = np.zeros(count, bool) if fixed is None else fixed
        self._quadrics, self._bordering = np.zeros((count, 7)), np.zeros(count, bool)
        self._costs, self._stale = np.full(count, np.inf), np.ones(count, bool)

    def sweep(self, fewest_faces: int, dearest: float = np.inf, share: float = 1.0) -> np.ndarray:
        """Collapse edges that cost less than `dearest`, at the cheapest `share` of the vertices.

        Gives the pairs of the vertex that went and the one that stayed.
        """
        mesh = (self.vertices, self.faces, *fans_of(self.faces, len(self.vertices)))
        painted = self.values[:0] if self._rules.spherical else self.values
        stale, known = np.flatnonzero(self._stale), (self._quadrics, self._bordering, self._fixed, self.values)
        in_parallel(_measure, len(stale), stale, *mesh, self._rules.evenness, painted, self._quadrics, self._bordering)
        weight = self._rules.spherical**2 or 1.0
        in_parallel(_price, len(stale), stale, *mesh, *known, weight, self._costs)
        self._stale[:] = False
        rows = np.flatnonzero(self._costs < dearest)
        if share < 1 and len(rows):
            rows = rows[np.argsort(self._costs[rows])[: int(share * len(rows)) + 1]]
            dearest = 2 * self._costs[rows[-1]] + 1e-300
        flags = self._rules.spherical > 0, self._rules.upwards, self._rules.progressive
        spare = len(self.faces) - fewest_faces
        pairs = _collapse(rows, *mesh, *known, weight, *flags, dearest, spare, self._costs, self._stale)
        self.faces = self.faces.compress(self.faces[:, 0] >= 0, axis=0)
        return pairs

    @property
    def is_stuck(self) -> bool:
        return not (self._stale.any() or np.isfinite(self._costs).any())


@compiled
def others_at(faces: np.ndarray, corner: int) -> tuple[int, int]:
    """The next vertex of a corner's face, and the one before."""
    face, place = corner // 3, corner % 3
    return faces[face, 0 if place == 2 else place + 1], faces[face, 2 if place == 0 else place - 1]


@compiled
def _measure(
    start: int, stop: int, rows: np.ndarray, vertices: np.ndarray, faces: np.ndarray, starts: np.ndarray,
    corners: np.ndarray, evenness: float, values: np.ndarray, quadrics: np.ndarray, bordering: np.ndarray,
) -> None:  # fmt: skip
    for vertex in rows[start:stop]:
        here, matrix, area, unmatched = row(vertices, vertex), (ZERO, ZERO), 1e-300, 0
        fan = corners[starts[vertex] : starts[vertex + 1]]
        for corner in fan:
            after, before = others_at(faces, corner)
            normal = cross(minus(row(vertices, after), here), minus(row(vertices, before), here))
            size = np.sqrt(inner(normal, normal)) + 1e-100
            matrix, area, unmatched = plus_square(matrix, normal, 1 / size), area + size, unmatched ^ after ^ before
            for channel in range(3 if len(values) else 0):  # moving across a change of colour would smear it
                rises = (
                    values[after, channel] - values[vertex, channel],
                    values[before, channel] - values[vertex, channel],
                )
                along = plus(
                    scaled(minus(row(vertices, before), here), rises[0]), minus(row(vertices, after), here), -rises[1]
                )
                matrix = plus_square(matrix, cross(along, normal), 1 / size**3)
        bordering[vertex] = unmatched != 0
        for corner in fan if unmatched else fan[:0]:  # a border is held by a plane across it
            after, before = others_at(faces, corner)
            normal = cross(minus(row(vertices, after), here), minus(row(vertices, before), here))
            for end in (after, before):
                if _faces_with(end, faces, fan) == 1:
                    matrix = plus_square(matrix, cross(normalised(normal), minus(row(vertices, end), here)), 1.0)
        for axis in range(3):
            quadrics[vertex, axis], quadrics[vertex, 3 + axis] = matrix[0][axis] + evenness * area, matrix[1][axis]
        quadrics[vertex, 6] = area


@compiled
def _faces_with(vertex: int, faces: np.ndarray, fan: np.ndarray) -> int:
    count = 0
    for corner in fan:
        count += faces[corner // 3, 0] >= 0 and vertex in others_at(faces, corner)
    return count


@compiled
def _quadric(quadrics: np.ndarray, vertex: int) -> Symmetric:
    return row(quadrics, vertex), (quadrics[vertex, 3], quadrics[vertex, 4], quadrics[vertex, 5])


@compiled
def _merged(
    a: int, b: int, vertices: np.ndarray, quadrics: np.ndarray, values: np.ndarray, weight: float
) -> tuple[Vector, float]:
    """The best place for two vertices together, and its cost."""
    first, second, edge = _quadric(quadrics, a), _quadric(quadrics, b), minus(row(vertices, b), row(vertices, a))
    x, y, z, determinant = adjugate((plus(first[0], second[0], 1.0), plus(first[1], second[1], 1.0)), 0.0)
    pull = times(second, edge)
    step = scaled((inner(x, pull), inner(y, pull), inner(z, pull)), 1 / determinant)
    if not inner(step, step) < 4 * inner(edge, edge):  # the planes are nearly parallel, and meet far off
        step = scaled(edge, 0.5)
    cost = inner(step, times(first, step)) + inner(minus(step, edge), times(second, minus(step, edge)))
    if len(values):
        change = minus(row(values, a), row(values, b))
        cost += weight * inner(change, change) / (1 / quadrics[a, 6] + 1 / quadrics[b, 6])
    return plus(row(vertices, a), step, 1.0), cost


@compiled
def _price(
    start: int, stop: int, rows: np.ndarray, vertices: np.ndarray, faces: np.ndarray, starts: np.ndarray,
    corners: np.ndarray, quadrics: np.ndarray, bordering: np.ndarray, fixed: np.ndarray, values: np.ndarray,
    weight: float, costs: np.ndarray,
) -> None:  # fmt: skip
    for vertex in rows[start:stop]:
        costs[vertex] = np.inf
        for corner in corners[starts[vertex] : starts[vertex + 1]]:
            other = others_at(faces, corner)[0]
            if not (fixed[vertex] or fixed[other]):
                costs[vertex] = min(costs[vertex], _merged(vertex, other, vertices, quadrics, values, weight)[1])


@compiled
def _collapse(
    rows: np.ndarray, vertices: np.ndarray, faces: np.ndarray, starts: np.ndarray, corners: np.ndarray,
    quadrics: np.ndarray, bordering: np.ndarray, fixed: np.ndarray, values: np.ndarray, weight: float,
    spherical: bool, upwards: bool, progressive: bool, dearest: float, spare: int, costs: np.ndarray, stale: np.ndarray,
) -> np.ndarray:  # fmt: skip
    pairs, made, locked = np.empty((len(rows), 2), np.int32), 0, np.zeros(len(vertices), np.bool_)
    marks = np.full(len(vertices), -1, np.int32)
    for gone in rows:
        if spare <= 0:
            break
        if locked[gone]:
            continue
        fan, best, place, least, shared = corners[starts[gone] : starts[gone + 1]], -1, ZERO, dearest, 0
        later = np.inf  # the cheapest of the edges that were not found wanting
        for corner in fan:
            if faces[corner // 3, 0] >= 0:
                marks[others_at(faces, corner)[0]] = marks[others_at(faces, corner)[1]] = gone
        for corner in fan:
            kept = others_at(faces, corner)[0]
            if faces[corner // 3, 0] < 0 or fixed[kept]:
                continue
            tried, cost = _merged(gone, kept, vertices, quadrics, values, weight)
            if cost >= least or locked[kept]:
                later = min(later, cost)
                continue
            around = corners[starts[kept] : starts[kept + 1]]
            sides = _sides(gone, kept, fan, around, faces, bordering, marks)
            sound = sides > 0 and (progressive or _stays_sound(gone, kept, tried, fan, vertices, faces, upwards))
            sound = sound and (progressive or _stays_sound(kept, gone, tried, around, vertices, faces, upwards))
            if sound and (not spherical or _stays_unfolded(kept, fan, values, faces)):
                best, place, least, shared = kept, tried, cost, sides
        if best < 0:
            costs[gone] = later
            continue
        for run in (fan, corners[starts[best] : starts[best + 1]]):
            for corner in run:
                for neighbour in others_at(faces, corner) if faces[corner // 3, 0] >= 0 else (best, best):
                    stale[neighbour], locked[neighbour] = True, locked[neighbour] or progressive
        for corner in fan:
            if faces[corner // 3, 0] >= 0:
                faces[corner // 3, corner % 3] = best
                if best in others_at(faces, corner):
                    faces[corner // 3, 0] = -1
        put(vertices, best, place)
        if len(values) and not spherical:
            share = quadrics[gone, 6] / (quadrics[gone, 6] + quadrics[best, 6])
            put(values, best, plus(row(values, best), minus(row(values, gone), row(values, best)), share))
        locked[gone] = locked[best] = stale[best] = stale[gone] = True
        pairs[made, 0], pairs[made, 1], made, spare = gone, best, made + 1, spare - shared
    return pairs[:made]


@compiled
def _sides(
    gone: int, kept: int, fan: np.ndarray, around: np.ndarray, faces: np.ndarray, bordering: np.ndarray,
    marks: np.ndarray,
) -> int:  # fmt: skip
    """The edge's faces, or 0 if losing it would change the topology: the link condition of Dey et al. (1999)."""
    sides, common, left = _faces_with(kept, faces, fan), 0, 0
    for corner in fan:
        left += faces[corner // 3, 0] >= 0
    for corner in around:
        if faces[corner // 3, 0] >= 0:
            after, before = others_at(faces, corner)
            common += marks[after] == gone and after != gone
            common += bordering[kept] and marks[before] == gone and _faces_with(before, faces, around) == 1
            left += 1
    pinches = sides == 2 and bordering[gone] and bordering[kept]
    return sides * (common == sides and not pinches and left - 2 * sides > 2 * (sides - 1))


@compiled
def _stays_sound(
    vertex: int, other: int, place: Vector, fan: np.ndarray, vertices: np.ndarray, faces: np.ndarray, upwards: bool
) -> bool:
    for corner in fan:
        after, before = others_at(faces, corner)
        if faces[corner // 3, 0] >= 0 and other not in (after, before):
            a, b = row(vertices, after), row(vertices, before)
            old, new = cross(minus(b, a), minus(row(vertices, vertex), a)), cross(minus(b, a), minus(place, a))
            turn = inner(old, new)
            if turn < 0 or turn * turn < LEAST_TURN**2 * inner(old, old) * inner(new, new):
                return False
            if inner(new, new) < 1e-4 * inner(old, old) or (
                upwards and normalised(new)[2] < min(normalised(old)[2], LEAST_TURN)
            ):
                return False
    return True


@compiled
def _stays_unfolded(kept: int, fan: np.ndarray, directions: np.ndarray, faces: np.ndarray) -> bool:
    for corner in fan:
        after, before = others_at(faces, corner)
        if faces[corner // 3, 0] >= 0 and kept not in (after, before):
            a, b = (
                minus(row(directions, after), row(directions, kept)),
                minus(row(directions, before), row(directions, kept)),
            )
            if inner(row(directions, kept), cross(a, b)) < 1e-3 * (inner(a, a) + inner(b, b)):
                return False
    return True
