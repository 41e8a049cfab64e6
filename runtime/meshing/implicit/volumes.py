"""Points that fill a body, as from a simulation or a CT scan, and do not just cover it."""

import numpy as np
from scipy import ndimage

from ...geometry.meshes.components import Components
from ...geometry.meshes.contouring import contour
from ...geometry.meshes.intersections import untangled
from ...geometry.meshes.triangles import Surface
from ...geometry.points.kdtree import KDTree

INNER, OUTER = 12, 96  # neighbours: how much farther the outer lie tells the cloud's dimension
LEAST_DIMENSION = 2.55  # few points on an intricate surface reach 2.4, and the rim keeps a full body near 2.8
CELLS_PER_SPACING, MOST_ALONG = 2, 200


def fills_a_volume(points: np.ndarray) -> bool:
    return len(points) > 4 * OUTER and np.log(OUTER / INNER) > LEAST_DIMENSION * np.log(np.divide(*_reaches(points)))


def outside_of(points: np.ndarray) -> Surface:
    """Where the points' density falls to half."""
    spacing = _reaches(points)[0] * np.cbrt(4 / 3 * np.pi / OUTER)
    cell = max(spacing / CELLS_PER_SPACING, np.ptp(points, axis=0).max() / MOST_ALONG)
    blur = max(spacing / cell, 1)  # enough to even out random points
    origin = points.min(axis=0) - 3 * blur * cell
    queries = (points - origin) / cell
    sides = np.ceil(queries.max(axis=0) + 3 * blur).astype(int)
    density = ndimage.gaussian_filter(np.histogramdd(queries, [np.arange(side + 1) for side in sides])[0], blur)
    level = np.median(density[tuple(queries.astype(int).T)]) / 2

    def field(nodes: np.ndarray) -> np.ndarray:
        planes = np.zeros((len(nodes), 5), np.float32)
        planes[:, 3] = 1 - ndimage.map_coordinates(density, nodes.T - 0.5, order=1) / level
        return planes

    found = contour(field, np.argwhere(np.diff(density > level, axis=0)) + 1.0, 1.0)
    pieces = Components(untangled(found.vertices, found.faces, found.refuge) * cell + origin, found.faces)
    return pieces.only(pieces.volumes >= min(INNER * spacing**3, pieces.volumes.max()))


def _reaches(points: np.ndarray) -> tuple[float, float]:
    """To the outer and the inner neighbours, where the cloud is dense."""
    distances = KDTree(points).nearest(points[:: len(points) // 500 + 1], OUTER + 1)[0]
    return float(np.quantile(distances[:, OUTER], 0.25)), float(np.quantile(distances[:, INNER], 0.25))
