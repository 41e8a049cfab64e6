"""Houses on a grid of heights: their roofs, and upright walls from those down to the ground."""

import numpy as np
from scipy import ndimage

from ...geometry.meshes.triangles import Surface
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import sums_by
from ..analysis.patches import CHANCE_GAP, NEIGHBOURS

STEP = 3.0  # a rise between two nodes that is a wall, and no longer a slope


def with_roofs(ground: np.ndarray, land: np.ndarray, buildings: np.ndarray, spacing: float) -> np.ndarray:
    """The heights of both. All is in cells."""
    bare, built = (distances_from(each, ground.shape) for each in (land, buildings))
    # A gap in a roof is roof, but a house's shadow on the ground is not.
    reach = CHANCE_GAP * spacing + 1
    roofed = (built < bare) & (
        ndimage.distance_transform_edt(np.pad(built < 2 * reach, 1))[1:-1, 1:-1] > 2 * reach - 1
    ) | (built < np.minimum(bare, 1))
    roofed = ndimage.gaussian_filter(roofed.astype("f4"), spacing) > 0.5
    nodes, roofs = np.argwhere(roofed), ground.copy()
    near = KDTree(buildings * [1, 1, 0]).nearest(np.c_[nodes, np.zeros(len(nodes))], NEIGHBOURS)[1]
    around = buildings[near]
    # Points far below the rest are on a wall. A plane through the others keeps a slope from turning into steps.
    weights = (
        np.abs(around[..., 2] - (level := np.quantile(around[..., 2], 2 / 3, axis=1, method="nearest"))[:, None])
        < STEP * spacing
    )
    terms = np.concatenate([np.ones_like(around[..., :1]), around[..., :2] - nodes[:, None]], axis=2)
    weighted = (terms * weights[..., None]).swapaxes(1, 2)
    planes = np.linalg.solve(weighted @ terms + np.diag([0, 0.5, 0.5]) * spacing**2, weighted @ around[..., 2:])
    roofs[roofed] = planes[:, 0, 0].clip(level - STEP * spacing, level + spacing)
    roofs = np.where(roofed, ndimage.median_filter(roofs, 3), ground)
    for _ in range(round(spacing**2)):
        for axis in range(2):
            rises = np.diff(roofs, axis=axis, prepend=roofs.take([0], axis), append=roofs.take([-1], axis))
            before, after = np.delete(rises, -1, axis), np.delete(rises, 0, axis)
            roofs += roofed * (np.maximum(np.abs(before), np.abs(after)) < STEP) * (after - before) / 4
    return np.maximum(roofs, ground)


def distances_from(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    empty = np.ones(shape, bool)
    empty[tuple(np.rint(points[:, :2]).astype(int).T)] = False
    return ndimage.distance_transform_edt(empty)


def with_upright_walls(grid: Surface, fixed: np.ndarray) -> np.ndarray:
    """The vertices of a grid of heights. Those above and below each step are drawn together, onto a smooth line."""
    vertices, faces = grid[0].copy(), grid[1]
    edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)
    drops = vertices[edges[:, 0]] - vertices[edges[:, 1]]
    high, low = edges[drops[:, 2] > STEP * np.hypot(drops[:, 0], drops[:, 1])].T
    if len(high) > NEIGHBOURS:
        middles, downs = (vertices[high] + vertices[low]) / 2 * [1, 1, 0], (vertices[low] - vertices[high]) * [1, 1, 0]
        near = KDTree(middles + downs / 2).nearest(middles + downs / 2, NEIGHBOURS)[1]
        downs = downs[near].sum(axis=1)
        downs /= np.linalg.norm(downs, axis=1, keepdims=True) + 1e-9
        lines, ends = middles[near].mean(axis=1), np.r_[high, low]
        wanted, downs = np.r_[lines - downs / 8, lines + downs / 8], np.tile(downs, (2, 1))
        moves = downs * ((wanted - vertices[ends]) * downs).sum(axis=1, keepdims=True).clip(-0.8, 0.8)
        vertices += (
            ~fixed[:, None]
            * sums_by(ends, moves, len(vertices))
            / np.bincount(ends, None, len(vertices)).clip(1)[:, None]
        )
    return vertices
