"""UV layouts, and baking colours into them."""

import numpy as np
import xatlas
from PIL import Image, ImageDraw
from pykdtree.kdtree import KDTree
from scipy.ndimage import distance_transform_edt

from .geometry.edges import length
from .geometry.frames import in_unit_ball
from .geometry.triangles import as_triangles
from .limits import MAX_TEXTURE_SIZE, check_range
from .shape import Mesh

SIDE_SHARE = 0.8  # of its tile. The rest is room for faces that reach over the cube's edge.


def uv_layout(mesh: Mesh) -> np.ndarray:
    """(faces, corners, 2) coordinates in the unit square. All sphere-based meshes share one layout."""
    if mesh.directions is not None:
        return _cube_layout(mesh.directions[mesh.faces])
    atlas, charts, packing = xatlas.Atlas(), xatlas.ChartOptions(), xatlas.PackOptions()
    packing.padding, packing.resolution = 2, 1024
    # xatlas passes over triangles below a fixed area, so the mesh goes in large.
    atlas.add_mesh((in_unit_ball(mesh.vertices) * 100).astype(np.float32), mesh.faces.astype(np.uint32))
    atlas.generate(charts, packing)
    _, corners, coordinates = atlas[0]
    return np.asarray(coordinates[corners], dtype=float)


def _cube_layout(corners: np.ndarray) -> np.ndarray:
    """Each face goes to the side of a cube that it looks at. The sides are tiles, three by two."""
    middles = corners.mean(axis=1)
    axis = np.abs(middles).argmax(axis=1)
    backwards = middles[np.arange(len(axis)), axis] < 0
    depth, u, v = (np.take_along_axis(corners, ((axis + k) % 3)[:, None, None], axis=2)[..., 0] for k in range(3))
    angles = np.arctan2([np.where(backwards[:, None], -u, u), v], np.abs(depth))
    within = (0.5 + angles / (np.pi / 2) * SIDE_SHARE).clip(0, 1)
    return np.stack([(axis[:, None] + within[0]) / 3, (backwards[:, None] + within[1]) / 2], axis=2)


def bake(corners: np.ndarray, uvs: np.ndarray, points: np.ndarray, colours: np.ndarray, size: int) -> np.ndarray:
    """A (size, size, 3) texture, bottom row first, in which each texel has the colour of the points nearest it.

    `corners` and `uvs` give the position and the UV of each face's corners.
    """
    check_range("texture's size", size, 16, MAX_TEXTURE_SIZE)
    corners, pixels = as_triangles(corners), as_triangles(uvs) * size - 0.5
    image = Image.new("I", (size, size), -1)
    pen = ImageDraw.Draw(image)
    for index, outline in enumerate(pixels.round().reshape(-1, 6).tolist()):
        pen.polygon(outline, fill=index)
    owners = np.asarray(image)
    rows, columns = np.nonzero(owners >= 0)
    to_weights = np.linalg.pinv(np.insert(pixels, 2, 1, axis=2))
    texture, tree = np.zeros((size, size, 3), np.uint8), KDTree(points.astype(float))
    for part in np.array_split(np.arange(len(rows)), len(rows) // 2**18 + 1):
        row, column = rows[part], columns[part]
        face = owners[row, column]
        weights = np.einsum("ij,ijk->ik", np.stack([column, row, np.ones(len(part))], 1), to_weights[face]).clip(1e-9)
        places = np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), corners[face])
        texture[row, column] = colours_at(places, tree, points, colours)
    # Empty texels repeat the nearest painted one, so that filtering shows no seams.
    return texture[tuple(distance_transform_edt(owners < 0, return_distances=False, return_indices=True))]


def colours_at(places: np.ndarray, tree: KDTree, points: np.ndarray, colours: np.ndarray) -> np.ndarray:
    near = tree.query(places, k=3)[1].clip(max=len(points) - 1)
    distances = length(points[near] - places[:, None]) + 1e-30
    weights = (distances[:, :1] / distances) ** 2
    return np.asarray(
        np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), colours[near]).round(), "u1"
    )
