"""Points that fill a sheet's holes. Meshed again with them, it has smooth patches, which are flat in a flat floor."""

import igl
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.interpolate import RBFInterpolator

from ...geometry.meshes.triangles import Surface, vertex_normals
from ...geometry.points.frames import axes_across
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import length, unit
from ..analysis.rows import thinned

RIM_POINTS = 100


def hole_points(sheet: Surface, scanned: np.ndarray, widest: float, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """With their normals, in each hole that no disc wider than `widest` fits in."""
    (vertices, faces), found = sheet, [np.zeros((0, 6))]
    normals = vertex_normals(vertices, faces)
    for loop in igl.boundary_loop_all(faces):
        middle = vertices[loop].mean(axis=0)
        rim = vertices[loop] - middle
        # A hole's border runs the other way round than a sheet's own.
        area = np.cross(np.roll(rim, -1, axis=0), rim).sum(axis=0) / 2
        if length(area) < (2 * spacing) ** 2 or (normals[loop] @ unit(area)).mean() < 0:
            continue
        frame = np.vstack([axes_across(area), unit(area)])
        found.append((_patch(rim @ frame.T / spacing, widest / spacing).reshape(-1, 2, 3) @ frame).reshape(-1, 6))
        found[-1][:, :3] = found[-1][:, :3] * spacing + middle
    points, normals = np.split(np.concatenate(found), 2, axis=1)
    empty = KDTree(scanned).distances(points) > spacing
    return points[empty], normals[empty]


def _patch(rim: np.ndarray, widest: float) -> np.ndarray:
    """(n, 6) points and normals on a thin plate through the rim. Lengths are in spacings, and z is across the hole."""
    origin = rim[:, :2].min(axis=0) - 1
    picture = Image.new("1", tuple((rim[:, :2].max(axis=0) - origin + 2).astype(int)))
    ImageDraw.Draw(picture).polygon((rim[:, :2] - origin + 0.5).ravel().tolist(), fill=1)
    inside = np.asarray(picture).T
    if 2 * ndimage.distance_transform_edt(inside).max() > widest + 2:
        return np.zeros((0, 6))
    places, few = np.argwhere(inside) + origin, thinned(rim, RIM_POINTS)
    plate = RBFInterpolator(few[:, :2], few[:, 2], smoothing=inside.sum() / 10)
    heights, *beside = (plate(places + step) for step in ([0, 0], [1, 0], [0, 1]))
    return np.c_[places, heights, unit(np.c_[heights - beside[0], heights - beside[1], np.ones(len(places))])]
