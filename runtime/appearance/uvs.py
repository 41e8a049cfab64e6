"""UV layouts."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..geometry.edges import unit
from ..geometry.frames import in_unit_ball, principal_axes
from ..geometry.shape import Mesh
from ..geometry.triangles import area_vectors, to_vertices

SIDE_SHARE = 0.8  # of its tile. The rest is room for faces that reach over the cube's edge.
SIDES = np.concatenate([np.eye(3), -np.eye(3)])
SMOOTHING_ROUNDS = 6
LEAST_FACING = 0.1
GUTTER = 0.003


def uv_layout(mesh: Mesh) -> np.ndarray:
    """(faces, corners, 2) coordinates in the unit square. All sphere-based meshes share one layout."""
    if mesh.directions is not None:
        return _cube_layout(mesh.directions[mesh.faces])
    vertices = in_unit_ball(mesh.vertices)
    return _island_layout(vertices @ principal_axes(vertices).T, mesh.faces)


def _seen_from(side: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's corners as right, up and depth, seen from its one of `SIDES`."""
    depth, u, v = (np.take_along_axis(corners, ((side + k) % 3)[:, None, None], axis=2)[..., 0] for k in range(3))
    sign = np.where(side < 3, 1, -1)[:, None]
    return u * sign, v, depth * sign


def _cube_layout(corners: np.ndarray) -> np.ndarray:
    """Each face goes to the side of a cube that it looks at. The sides are tiles, three by two."""
    side = (corners.mean(axis=1) @ SIDES.T).argmax(axis=1)
    u, v, depth = _seen_from(side, corners)
    within = (0.5 + np.arctan2([u, v], depth) / (np.pi / 2) * SIDE_SHARE).clip(0, 1)
    return np.stack([(side[:, None] % 3 + within[0]) / 3, (side[:, None] // 3 + within[1]) / 2], axis=2)


def _island_layout(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Patches that face one side, projected flat and packed. General unwrappers take longer than the meshing."""
    smoothed = normals = unit(area_vectors(vertices, faces))
    for _ in range(SMOOTHING_ROUNDS):
        smoothed = unit(to_vertices(faces, smoothed, len(vertices))[faces].sum(axis=1))
    side = np.where(normals @ SIDES.T > LEAST_FACING, smoothed @ SIDES.T, -2).argmax(axis=1)
    # Faces of one side are joined through their vertices.
    nodes = faces * len(SIDES) + side[:, None]
    links = (np.ones(2 * len(faces)), (nodes[:, :2].ravel(), nodes[:, 1:].ravel()))
    patch = connected_components(sparse.coo_array(links, shape=(len(vertices) * len(SIDES),) * 2))[1][nodes[:, 0]]
    patch = np.unique(patch, return_inverse=True)[1]
    flat = np.stack(_seen_from(side, vertices[faces])[:2], axis=2)
    low, high = np.full((patch.max() + 1, 2), np.inf), np.full((patch.max() + 1, 2), -np.inf)
    np.minimum.at(low, patch, flat.min(axis=1))
    np.maximum.at(high, patch, flat.max(axis=1))
    placed = flat + (_on_shelves(high - low) - low)[patch, None]
    return placed / placed.max()


def _on_shelves(sizes: np.ndarray) -> np.ndarray:
    """Corners at which rectangles fill about a square, tallest first."""
    sizes = sizes + GUTTER * np.sqrt(sizes.prod(axis=1).sum())
    width = max(1.1 * np.sqrt(sizes.prod(axis=1).sum()), sizes[:, 0].max())
    corners, x, y, top = np.zeros_like(sizes), 0.0, 0.0, 0.0
    for index in np.argsort(-sizes[:, 1]):
        if x + sizes[index, 0] > width:
            x, y = 0.0, top
        corners[index] = x, y
        x, top = x + sizes[index, 0], max(top, y + sizes[index, 1])
    return corners
