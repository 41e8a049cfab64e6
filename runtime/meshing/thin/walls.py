"""A thin wall: the sheet between its layers, given its thickness and a rim."""

import numpy as np

from ...geometry.meshes.components import border_edges, with_calm_borders, without_pinches
from ...geometry.meshes.contouring import contour
from ...geometry.meshes.fairing import Membrane
from ...geometry.meshes.holes import patched
from ...geometry.meshes.intersections import untangled
from ...geometry.meshes.triangles import Surface, area_vectors, to_vertices, vertex_normals
from ...geometry.points.axes import square_axes
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, sums_by, unit
from ..analysis.denoising import denoised, edge_aware_normals
from ..analysis.layers import Walls
from ..analysis.orienting import settled, signs_of, votes_of
from ..analysis.patches import CHANCE_GAP, HOLE, NEIGHBOURS, patches_of
from ..effort import Effort
from ..implicit.fields import OrientedPoints, local_planes
from ..implicit.oriented import without_crumbs
from ..implicit.polishing import PULL, polished

HEADINGS = 48


def wall_of(walls: Walls, effort: Effort, smoothing: float) -> Surface:
    axes = square_axes(np.random.default_rng(0).permutation(walls.middles).astype(float))
    points, counts = (walls.middles @ axes.T).astype(np.float32), np.ones(len(walls.middles), "f4")
    patches = patches_of(KDTree(points), counts)
    normals, clean = edge_aware_normals(points, patches)
    if walls.normals.any():  # they are noisier, but right beside a fold
        normals[~clean], clean[:] = walls.normals[~clean] @ axes.T, True
    votes = votes_of(points, normals, patches)
    normals *= settled(patches.near, votes, signs_of(patches.near, votes, np.zeros(len(points)))[0])[:, None]
    points, normals = denoised(points, normals, counts, patches, smoothing)
    cloud, spacing = OrientedPoints(points, normals, patches.spacings, clean), float(np.median(patches.spacings))
    # There are two sides to pay for, and in a fold the inner one would cross itself if its faces were smaller.
    area, half = float(np.square(patches.spacings).sum()), float(np.median(walls.halves))
    cell = max(np.sqrt(3 * area / effort.cells), 1.2 * spacing / effort.fineness, half)

    def field(queries: np.ndarray) -> np.ndarray:
        planes, distances, _ = local_planes(queries, cloud, 2 * NEIGHBOURS)  # enough to see both walls of a fold
        planes[distances[:, 0] > 2 * HOLE * spacing + cell, 3] = np.nan
        return planes

    found = contour(field, points, cell, False, area)
    vertices, faces = without_crumbs(
        _trimmed(without_pinches(found.vertices, found.faces), walls.points @ axes.T), cloud, cell, False
    )
    vertices, faces = patched(*with_calm_borders(vertices, faces, border_edges(faces)), 2 * CHANCE_GAP * spacing)
    borders = border_edges(faces)
    slack = np.isin(np.arange(len(vertices)), borders) | (
        KDTree(np.r_[found.vertices[found.pinned], [[9, 9, 9]]]).distances(vertices) < 1e-6
    )
    vertices = polished((vertices, faces), points, cell, PULL, 2 * smoothing, slack, pinned=True)
    halves = np.median(walls.halves[cloud.tree.nearest(vertices, NEIGHBOURS)[1]], axis=1)
    vertices, faces = _thickened(vertices, faces, borders, _evened(halves, faces))
    return vertices @ axes, faces


def _evened(values: np.ndarray, faces: np.ndarray) -> np.ndarray:
    mean = Membrane(faces, len(values)).mean
    for _ in range(NEIGHBOURS // 2):
        values = (values + mean @ values) / 2
    return values


def _trimmed(sheet: Surface, points: np.ndarray) -> Surface:
    """Cut back to where the points end: at their local convex hull, and round each disc that is empty of them."""
    vertices, faces = sheet
    normals, near = vertex_normals(*sheet)[:, None].astype("f4"), KDTree(points).nearest(vertices, 2 * NEIGHBOURS)[1]
    offsets = points.astype("f4")[near] - vertices.astype("f4")[:, None]
    offsets -= normals * dot(offsets, normals)[..., None]
    gaps, outwards = length(offsets), -offsets.mean(axis=1)
    spacings = _evened(gaps.max(axis=1), faces) * np.sqrt(np.pi / near.shape[1])
    spacings = np.minimum(spacings, np.quantile(spacings, 0.75))
    beyond, rim = -spacings, np.flatnonzero(length(outwards) > spacings / 2)
    angles = np.linspace(-1, 1, HEADINGS, dtype="f4")[:, None]
    first = unit(outwards[rim])[:, None]
    headings = first * np.cos(angles) + np.cross(normals[rim], first) * np.sin(angles)
    beyond[rim] = np.maximum(-(offsets[rim] @ headings.swapaxes(1, 2)).max(axis=1).min(axis=1), beyond[rim])
    if len(empty := np.flatnonzero(gaps.min(axis=1) > HOLE * spacings)):
        distances, discs = KDTree(vertices[empty]).nearest(vertices, NEIGHBOURS)
        beyond = np.maximum(beyond, (gaps.min(axis=1)[empty[discs]] - distances).max(axis=1))
    beyond = beyond - spacings / 4
    faces = faces[(beyond[faces] < 0).any(axis=1)]
    ends = np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)
    ends = np.concatenate([ends, ends[:, ::-1]])
    outer, inner = ends[(beyond[ends[:, 0]] >= 0) & (beyond[ends[:, 1]] < 0)].T
    shares = (beyond[outer] / (beyond[outer] - beyond[inner])).clip(max=0.8)[:, None]
    moves = sums_by(outer, shares * (vertices[inner] - vertices[outer]), len(vertices))
    return without_pinches(vertices + moves / np.bincount(outer, minlength=len(vertices)).clip(1)[:, None], faces)


def _thickened(vertices: np.ndarray, faces: np.ndarray, borders: np.ndarray, halves: np.ndarray) -> Surface:
    """Each vertex goes as far both ways as moves all its faces by their half thickness, so folds are mitred."""
    weighted, count = area_vectors(vertices, faces), len(vertices)
    normals = unit(weighted)
    squares = to_vertices(faces, (weighted[:, :, None] * normals[:, None]).reshape(-1, 9), count).reshape(-1, 3, 3)
    ridge = np.trace(squares, axis1=1, axis2=2)[:, None] / NEIGHBOURS + 1e-30
    sums = to_vertices(faces, weighted, count)
    steps = np.linalg.solve(squares + ridge[..., None] * np.eye(3), (sums + ridge * unit(sums))[..., None])[..., 0]
    steps *= halves[:, None]
    starts, ends = borders.T
    rim = np.r_[np.c_[ends, starts, starts + count], np.c_[ends, starts + count, ends + count]]
    both = np.concatenate([faces, faces[:, ::-1] + count, rim])
    apart = np.concatenate([steps, -steps])
    middles = np.tile(vertices, (2, 1))
    return untangled(middles + apart, both, middles + apart / NEIGHBOURS), both
