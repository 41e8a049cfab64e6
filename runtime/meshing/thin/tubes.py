"""Smooth tubes round a skeleton."""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline

from ...geometry.meshes.sphere import unit_sphere
from ...geometry.meshes.triangles import Surface, area_vectors, dotted
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import length, unit
from ..analysis.rows import PROBES
from ..analysis.strands import THICKEST
from .skeleton import Skeleton

FEWEST_SIDES, MOST_SIDES = 6, 24


def tubes_of(skeleton: Skeleton, body: Surface | None) -> list[Surface]:
    """Closed, and overlapping at the forks. A tip that ends beside the `body` runs on into it."""
    nodes, degrees, tubes = skeleton.nodes, skeleton.degrees, []
    if body:
        dots, owners = dotted(*body, PROBES)
        gaps, nearest = (each[:, 0] for each in KDTree(dots).nearest(nodes))
        anchors = dots[nearest] - unit(area_vectors(body[0], body[1][owners[nearest]])) * skeleton.radii[:, None] / 2
    for chain in _chains(skeleton):
        path = np.c_[nodes[chain], skeleton.radii[chain]]
        for _ in range(2):  # each end in turn
            tip, chain, path = chain[0], chain[::-1], path[::-1].copy()
            if degrees[tip] > 2:
                path[-1, 3] = min(path[-1, 3], path[-2, 3])
            elif body and degrees[tip] == 1 and path[-1, 3] / 2 < gaps[tip] < THICKEST:
                path = np.vstack([path, [*anchors[tip], path[-1, 3]]])
        tubes.append(_swept(path))
    return tubes


def _chains(skeleton: Skeleton) -> Iterator[list[int]]:
    """Runs of nodes that use each edge once, thickest first. A run goes through a fork by the straightest way."""
    nodes, radii = skeleton.nodes, skeleton.radii
    unused: list[set[int]] = [set() for _ in nodes]
    for a, b in skeleton.edges.tolist():
        unused[a].add(b)
        unused[b].add(a)
    for chain in skeleton.edges[np.argsort(-radii[skeleton.edges].min(axis=1))].tolist():
        if chain[1] not in unused[chain[0]]:
            continue
        for _ in range(2):
            while True:
                before, last = chain[-2:]
                unused[before].discard(last)
                unused[last].discard(before)
                if not (ways := sorted(unused[last].difference(chain))):
                    break
                cosines = unit(nodes[ways] - nodes[last]) @ unit(nodes[last] - nodes[before])
                if cosines.max() < 0.5:  # a tube would cut itself in a sharper bend
                    break
                chain.append(ways[np.argmax((cosines > 0.5) * cosines * radii[ways])])
            chain.reverse()
        yield chain


def _swept(path: np.ndarray) -> Surface:
    """A tube with round ends along (n, 4) places and radii."""
    knots = np.r_[0, np.cumsum(length(np.diff(path[:, :3], axis=0)) + 1e-9)]
    stations = np.interp(np.arange(2 * len(path) - 1) / 2, np.arange(len(path)), knots)
    spline = CubicSpline(knots, path[:, :3], bc_type="natural")
    centres, tangents, radii = spline(stations), unit(spline(stations, 1)), np.interp(stations, knots, path[:, 3])
    rows, sides = (
        np.r_[0, : len(radii), -1],
        int(np.clip(2 * MOST_SIDES * radii.max() / THICKEST, FEWEST_SIDES, MOST_SIDES)),
    )
    centres, tangents, radii = centres[rows], tangents[rows], radii[rows, None]
    tips = centres[[0, -1]] + tangents[[0, -1]] * radii[[0, -1]] * [[-1], [1]]
    centres[[0, -1]] += (tips - centres[[0, -1]]) / np.sqrt(2)
    radii[[0, -1]] /= np.sqrt(2)
    # One direction that the tube never takes gives all its rings a frame, with no twist to carry along.
    directions = unit_sphere(2 * MOST_SIDES)[0]
    across = unit(np.cross(tangents, directions[np.abs(tangents @ directions.T).max(axis=0).argmin()]))
    angles = (np.arange(sides) * 2 * np.pi / sides)[:, None]
    radii = radii * np.sqrt(angles[1] / np.sin(angles[1]))  # the polygon has the circle's area
    rings = across[:, None] * np.cos(angles) + np.cross(tangents, across)[:, None] * np.sin(angles)
    here = 2 + np.arange(len(rows) * sides).reshape(-1, sides)
    ahead = np.roll(here, -1, axis=1)
    faces = [
        (here[:-1], ahead[:-1], ahead[1:]),
        (here[:-1], ahead[1:], here[1:]),
        (np.zeros(sides, int), ahead[0], here[0]),
        (np.ones(sides, int), here[-1], ahead[-1]),
    ]
    vertices = np.vstack([tips, (centres[:, None] + rings * radii[:, None]).reshape(-1, 3)])
    return vertices, np.concatenate([np.stack(each, axis=-1).reshape(-1, 3) for each in faces])
