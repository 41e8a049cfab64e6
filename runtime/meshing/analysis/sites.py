"""Which points of a scan from the air are its ground, and which its buildings."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...files.classes import LAND, PLACE
from ...geometry.points.frames import axes_across
from ...geometry.points.graphs import groups_of
from .bare_earth import bare_earth
from .cloud import Cloud
from .patches import FLAT, NEIGHBOURS
from .rows import PROBES, Rows, thinned

BUILT_UP = 0.05  # of the points
LEAST_FLAT = 0.4  # of a building's points. A tree has few


@dataclass(frozen=True)
class Site:
    land: Rows
    buildings: Rows


def site_of(cloud: Cloud, classes: np.ndarray | None, up: np.ndarray) -> Site | None:
    """By the file's classes, or else by shape. None if there are next to no buildings, or no ground."""
    rows = cloud.rows
    if classes is not None:
        land = np.isin(classes, LAND, kind="table")
        built = np.isin(classes, PLACE, kind="table") & ~land
    else:
        is_land, frame = bare_earth(cloud.points, up), np.vstack([axes_across(up), up]) / (2 * cloud.spacing_by_area)
        radius = float(np.linalg.norm(frame[2]))
        on_land, flat = is_land(cloud.points), cloud.patches.roughness < FLAT
        groups = groups_of(flat, cloud.patches.near)
        on_land |= (np.bincount(groups, on_land) > BUILT_UP * np.bincount(groups))[groups]  # a hill runs on from it
        tops = _roofs(cloud.points @ frame.T, on_land, flat, radius)

        def is_built(points: np.ndarray) -> np.ndarray:
            x, y, z = (points @ frame.T).T
            return z < ndimage.map_coordinates(tops, [x + radius - 0.5, y + radius - 0.5], order=0, cval=-np.inf)

        built = rows.where(lambda points: is_built(cloud.placement.undo(points))).used
        if not thinned(built, PROBES).any():
            return None
        land = rows.where(lambda points: is_land(cloud.placement.undo(points))).used
    site = Site(replace(rows, used=rows.used & land), replace(rows, used=rows.used & built & ~land))
    least = BUILT_UP * np.count_nonzero(rows.used)
    return site if min(np.count_nonzero(each.used) for each in (site.land, site.buildings)) > least else None


def _roofs(points: np.ndarray, land: np.ndarray, flat: np.ndarray, radius: float) -> np.ndarray:
    """A grid across the ball, of how high its buildings reach. A building is mostly flat, and hides the ground."""
    cells, shape = tuple((points[:, :2] + radius).clip(0, 2 * radius).astype(int).T), (int(2 * radius) + 1,) * 2
    tops, open_air = np.full(shape, -np.inf), np.zeros(shape, bool)
    open_air[cells[0][land], cells[1][land]] = True
    np.maximum.at(tops, (cells[0][flat & ~land], cells[1][flat & ~land]), points[flat & ~land, 2])
    labels = ndimage.label(ndimage.binary_opening(ndimage.binary_closing(np.isfinite(tops)) & ~open_air))[0]
    counts = np.bincount(labels[cells], minlength=labels.max() + 1)
    built = (np.bincount(labels[cells], flat, len(counts)) > LEAST_FLAT * counts) & (counts > 2 * NEIGHBOURS)
    built[0] = False
    return np.where(ndimage.maximum_filter(built[labels], 3), ndimage.maximum_filter(tops, 3) + 1, -np.inf)
