"""The nearest surface of genus 0 to a solid: a box is carved down to it without ever being pierced or parted.

What is left is the solid, with a thin web in each handle. Each cube of the lattice is six tetrahedra (Freudenthal,
1942). Inside and outside then have the same 14 neighbours, and contouring gives exactly the nodes' topology.
"""

from functools import cache
from itertools import combinations, permutations, product

import numpy as np
from scipy import ndimage

from ..compiled.loops import compiled
from .triangles import Surface, area_vectors, sample_by_area

CORNERS = np.array(list(product((0, 1), repeat=3)))
NEIGHBOURS = np.concatenate([CORNERS[1:], -CORNERS[1:]])
TETRAHEDRA = np.array([np.cumsum([0, *order]) for order in permutations((4, 2, 1))])
MARGIN, MOST_ALONG = 2, 2000  # in cells. An edge's key has 12 bits for each axis


def webbed(solid: Surface, cell: float) -> Surface:
    """Its vertices are at the middles of the lattice's edges, so it wants smoothing."""
    origin = solid[0].min(axis=0) - MARGIN * cell
    vertices, faces = (solid[0] - origin) / cell + np.sqrt([2e-4, 3e-4, 5e-4]), np.array(solid[1], np.int64)
    crossings = np.zeros(np.ceil(vertices.max(axis=0)).astype(int) + MARGIN + 1, np.int8)
    _cross(vertices, faces, crossings)
    inside = crossings.cumsum(axis=2, dtype=np.int8) > 0
    # A part that is thinner than a cell may lie between the nodes.
    count = int(8 * np.linalg.norm(area_vectors(vertices, faces), axis=1).sum())
    touched = np.zeros_like(inside)
    touched[tuple(np.rint(sample_by_area(vertices, faces, count, np.random.default_rng(0))[0]).astype(int).T)] = True
    inside |= touched & ~ndimage.maximum_filter(ndimage.minimum_filter(inside, 2), 5)

    strides, kept = np.array(inside.strides), np.pad(np.ones(np.array(inside.shape) - 2, bool), 1)
    air, distances = np.flatnonzero(kept & ~inside), ndimage.distance_transform_edt(~inside).ravel()
    order = air[np.argsort((-16 * distances[air]).astype(np.int16), kind="stable")]
    _carve(order, NEIGHBOURS @ strides, _simple_patterns(), kept.ravel())
    places, faces = _contour(kept)
    return places * cell + origin, faces


@compiled
def _cross(vertices: np.ndarray, faces: np.ndarray, crossings: np.ndarray) -> None:
    """Each column of nodes counts the faces by which it enters and leaves the solid."""
    for face in range(len(faces)):
        (ax, ay, az), (bx, by, bz) = vertices[faces[face, 0]], vertices[faces[face, 1]]
        cx, cy, cz = vertices[faces[face, 2]]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        for x in range(int(min(ax, bx, cx)) + 1, int(max(ax, bx, cx)) + 1):
            for y in range(int(min(ay, by, cy)) + 1, int(max(ay, by, cy)) + 1):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                if u >= 0 and v >= 0 and u + v <= 1:
                    crossings[x, y, int(az + u * (bz - az) + v * (cz - az)) + 1] += 1 if area < 0 else -1


@cache
def _simple_patterns() -> np.ndarray:
    """For each pattern of neighbours, whether those inside are one group and those outside another."""
    linked = (NEIGHBOURS[:, None, None] - NEIGHBOURS[:, None] == NEIGHBOURS).all(axis=3).any(axis=2)
    patterns = np.arange(1 << len(NEIGHBOURS))
    reached = patterns & -patterns
    for _ in NEIGHBOURS:
        for index, links in enumerate(linked @ (1 << np.arange(len(NEIGHBOURS)))):
            reached |= (reached >> index & 1) * links & patterns
    whole = (reached == patterns) & (patterns > 0)
    return whole & whole[::-1]


@compiled
def _carve(order: np.ndarray, steps: np.ndarray, simple: np.ndarray, kept: np.ndarray) -> None:
    """Take away each node in `order`, or else as soon after as that leaves the topology as it is."""
    waiting, stack = np.zeros(len(kept), np.bool_), [0][:0]
    for first in order:
        stack.append(first)
        while stack:
            node, pattern = stack.pop(), 0
            for index in range(len(steps)):
                pattern |= int(kept[node + steps[index]]) << index
            kept[node] = waiting[node] = not simple[pattern]
            for step in steps[: 0 if kept[node] else len(steps)]:
                if waiting[node + step]:
                    waiting[node + step] = False
                    stack.append(node + step)


def _contour(inside: np.ndarray) -> Surface:
    """Marching tetrahedra. An edge goes by the sum of its ends on a lattice that is twice as fine."""
    x, y, z = np.array(inside.shape) - 1
    patterns = np.zeros((x, y, z), np.uint8)
    for at, (i, j, k) in enumerate(CORNERS):
        patterns |= inside[i : x + i, j : y + j, k : z + k] * np.uint8(1 << at)
    cubes = np.argwhere((patterns > 0) & (patterns < 255))
    found, strides, keys = patterns[tuple(cubes.T)], np.array([1 << 24, 1 << 12, 1]), []
    for corners in TETRAHEDRA:
        cases = sum((found >> int(corner) & 1) << at for at, corner in enumerate(corners))
        for case in range(1, 15):
            starts = 2 * cubes[cases == case] @ strides
            keys.append((starts[:, None, None] + _triangles(CORNERS[corners], case) @ strides).reshape(-1, 3))
    edges, faces = np.unique(np.concatenate(keys), return_inverse=True)
    return (edges[:, None] // strides % 4096) / 2, faces.reshape(-1, 3)


def _triangles(corners: np.ndarray, case: int) -> np.ndarray:
    within = case >> np.arange(4) & 1
    cuts = np.array([corners[a] + corners[b] for a, b in combinations(range(4), 2) if within[a] != within[b]])
    triangles = cuts[[[0, 1, 2], [1, 2, 3]][: len(cuts) - 2]]
    outwards = corners[within == 0].mean(axis=0) - corners[within == 1].mean(axis=0)
    turns = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) @ outwards
    return np.where(turns[:, None, None] > 0, triangles, triangles[:, ::-1])
