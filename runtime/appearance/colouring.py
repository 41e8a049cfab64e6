"""Carrying a cloud's colours to vertices and textures."""

import numpy as np
from PIL import Image, ImageDraw
from pykdtree.kdtree import KDTree
from scipy.ndimage import distance_transform_edt

from ..geometry.edges import length
from ..geometry.triangles import as_triangles
from ..limits import MAX_TEXTURE_SIZE, check_range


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
    return blended(length(points[near] - places[:, None]), colours[near])


def blended(distances: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Of (n, k, 3) colours at (n, k) rising distances, by their inverse squares."""
    weights = ((distances[:, :1] + 1e-15) / (distances + 1e-15)) ** 2
    return np.asarray(np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), colours).round(), "u1")
