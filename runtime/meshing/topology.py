"""Giving the model's surface the object's topology, changing it only where the points call for that.

A flow keeps the sphere's genus. It spans holes with webs, joins separate things, and may miss parts.
So its solid is put on a grid, where empty space is carved out and missed points are built in.
"""

import numpy as np
from pykdtree.kdtree import KDTree
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ..geometry.edges import Edges, dot, length, unit
from ..geometry.remeshing import Surface
from ..geometry.triangles import area_vectors, sample_by_area
from .cloud import Cloud
from .wrapping import Wrap, wrap

MISSED = 0.6  # in point spacings: nearer points are left to the detail fit
EMPTY_AREA = 8.0  # a surface that should have caught this many points, and caught none, is not there
EMPTY_REACH = 4.0  # nor is one that strays this many spacings from every point, however thin
BULK_DEPTH = 0.03
BULK_ENCLOSURE = 1.5
BURIED_SHARE, BACKED_SHARE = 0.25, 0.6
MIN_PART_POINTS = 10
GRAFT = 2.0  # in ball radii: how much of the wrap round a missed point is built in
SAMPLES_PER_CELL = 5


def with_objects_topology(surface: Surface, cloud: Cloud, max_cells: int) -> Surface:
    points, wrapped = cloud.points, wrap(cloud, max_cells)
    grid, areas = wrapped.grid, area_vectors(*surface)
    area = length(areas).sum()
    samples, faces = sample_by_area(
        *surface, int(SAMPLES_PER_CELL * area / grid.cell**2) + 1000, np.random.default_rng(0)
    )
    nearest = KDTree(samples).query(points)[1]
    offsets = points - samples[nearest]
    far = length(offsets) > max(MISSED * cloud.spacing, 3 * cloud.noise, grid.cell)
    inside = grid.inside(*surface)
    buried = far & inside[grid.cells_of(points)] & (dot(offsets, unit(areas)[faces[nearest]]) < 0)
    missed = _in_company(points, far & ~buried, cloud.spacing)

    solid, points_per_sample = inside | grid.touched_by(samples), area / len(samples) / cloud.spacing**2
    carved = _empty_space(solid, wrapped, samples, points_per_sample, cloud.spacing)
    bare = samples[carved[grid.cells_of(samples)]]
    carved &= ~_unseen_bulk(wrapped, carved & inside, points, buried, bare, points_per_sample)
    if not carved.any() and not missed.any():
        return surface
    solid &= ~carved
    if missed.any():
        added = np.concatenate([points[missed], wrapped.links[missed[wrapped.link_ends].any(axis=1)]])
        solid |= wrapped.solid & grid.near(grid.touched_by(added), GRAFT * wrapped.ball)
    return _supported_parts(grid.surface_of(solid), points)


def _in_company(points: np.ndarray, chosen: np.ndarray, spacing: float) -> np.ndarray:
    """Those of the chosen points that have two others near. One alone may be a stray."""
    result = np.zeros_like(chosen)
    if chosen.sum() >= 3:
        result[chosen] = KDTree(points[chosen]).query(points[chosen], k=3)[0][:, 2] < 2 * spacing
    return result


def _empty_space(
    solid: np.ndarray, wrapped: Wrap, samples: np.ndarray, points_per_sample: float, spacing: float
) -> np.ndarray:
    """The regions of `solid` whose lack of points is too great to be chance."""
    labels, count = ndimage.label(solid & wrapped.clear, np.ones((3, 3, 3)))
    cells = wrapped.grid.cells_of(samples)
    expected = np.bincount(labels[cells], minlength=count + 1) * points_per_sample
    reach = np.zeros(count + 1)
    np.maximum.at(reach, labels[cells], wrapped.to_points[cells])
    empty = ((expected > EMPTY_AREA) & (reach > wrapped.ball / 2)) | (reach > EMPTY_REACH * spacing)
    empty[0] = False
    return empty[labels]


def _unseen_bulk(
    wrapped: Wrap,
    carved: np.ndarray,
    points: np.ndarray,
    buried: np.ndarray,
    bare: np.ndarray,
    points_per_sample: float,
) -> np.ndarray:
    """The cells to keep although no points bear them out, because they are the body behind a missing side.

    Such a body is thick, unlike a web. It has more scanned surface round it than `bare` surface. And the
    points round it lie on it and have no other body, whereas a plug in a hollow buries them or faces them.
    """
    grid = wrapped.grid
    core = ndimage.binary_erosion(carved, iterations=max(1, round(BULK_DEPTH / grid.cell)))
    labels, count = ndimage.label(core)
    if not count:
        return core
    rim = np.argwhere(core & ~ndimage.binary_erosion(core))
    tree, owners = KDTree(rim * grid.cell + grid.origin), labels[tuple(rim.T)]

    def tally(places: np.ndarray) -> np.ndarray:
        distances, nearest = tree.query(places) if len(places) else (np.zeros(0), np.zeros(0, int))
        return np.bincount(owners[nearest[distances < 2 * BULK_DEPTH + wrapped.ball]], minlength=count + 1)

    scanned = tally(points)
    kept = scanned > np.maximum(BULK_ENCLOSURE * tally(bare) * points_per_sample, MIN_PART_POINTS)
    kept &= tally(points[buried]) < BURIED_SHARE * scanned
    kept &= tally(points[wrapped.backed]) < BACKED_SHARE * scanned
    return grid.near(kept[labels], 2 * BULK_DEPTH + grid.cell)


def _supported_parts(surface: Surface, points: np.ndarray) -> Surface:
    vertices, faces = surface
    count, parts = connected_components(Edges(faces).adjacency)
    support = np.bincount(parts[KDTree(vertices).query(points)[1]], minlength=count)
    kept = (support >= min(max(MIN_PART_POINTS, len(points) / 1000), support.max()))[parts]
    return vertices[kept], (np.cumsum(kept) - 1)[faces[kept[faces[:, 0]]]]
