"""Polygons of any size, given as the places of their corners, one polygon after another."""

import manifold3d
import numpy as np

from ..points.frames import axes_across
from ..vectors import dot, sums_by, unit


def polygon_normals(places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    corners, owners = _fans(sizes)
    return unit(sums_by(owners, _crossed(places[corners]), len(sizes)))


def triangulated(places: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(m, 3) corners, and the polygon of each triangle."""
    (corners, owners), normals = _fans(sizes), polygon_normals(places, sizes)
    for concave in np.unique(owners[dot(_crossed(places[corners]), normals[owners]) < 0]):
        rows = slice(*np.searchsorted(owners, [concave, concave + 1]))
        first, across = corners[rows.start, 0], axes_across(normals[concave])
        across[1] = np.cross(normals[concave], across[0])
        outline = (places[first : first + sizes[concave]] - places[first]) @ across.T
        if len(found := np.asarray(manifold3d.triangulate([outline]))) == sizes[concave] - 2:
            corners[rows] = first + found
    return corners, owners


def _fans(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    owners = np.repeat(np.arange(len(sizes)), sizes - 2)
    seconds = np.arange(len(owners)) + 2 * owners + 1
    return np.c_[(np.cumsum(sizes) - sizes)[owners], seconds, seconds + 1], owners


def _crossed(triangles: np.ndarray) -> np.ndarray:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
