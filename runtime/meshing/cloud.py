"""Making a user's points fit to mesh."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import HyperFlowError
from ..geometry.edges import unit
from ..geometry.frames import bounding_ball
from ..geometry.shape import Placement
from ..limits import MAX_POINTS, MIN_POINTS
from .evidence import near_the_rest, not_strays, spacing_and_noise, trusted_normals

CHUNK = 2**20
LINE_RATIO = 2e-3
TANGENT_REACH = 0.3  # in point spacings


@dataclass(frozen=True)
class Cloud:
    """Points in the unit ball, in random order, without strays."""

    points: np.ndarray
    normals: np.ndarray | None
    colours: np.ndarray | None
    placement: Placement
    dropped: int
    stray_share: float
    spacing: float
    """The side of the square of surface that each point stands for."""
    noise: float
    """The points' deviation from their surface."""


def finite_rows(points: np.ndarray) -> np.ndarray:
    """A mask, built in chunks so that it is the only array as long as the input."""
    chunks = (np.isfinite(points[start : start + CHUNK]) for start in range(0, len(points), CHUNK))
    return np.concatenate([np.ones(0, bool), *(chunk[:, 0] & chunk[:, 1] & chunk[:, 2] for chunk in chunks)])


def prepare(
    points: np.ndarray, normals: np.ndarray | None, colours: np.ndarray | None, most: int, random: np.random.Generator
) -> Cloud:
    _check_arrays(points, normals, colours)
    rows, dropped = _usable_rows(points, most, random)
    chosen = points[rows].astype(float)
    _check_extent(chosen)
    kept = near_the_rest(chosen)
    kept[kept] = not_strays(_in_unit_ball(chosen[kept])[0])
    rows, chosen = rows[kept], chosen[kept]
    _check_extent(chosen)
    _check_not_a_line(chosen)
    scaled, placement = _in_unit_ball(chosen)
    normals, colours = (None if extra is None else extra[rows] for extra in (normals, colours))
    return Cloud(scaled, normals, colours, placement, dropped, float(1 - kept.mean()), *spacing_and_noise(scaled))


def with_tangent_points(cloud: Cloud) -> Cloud:
    """If the normals are good, each point as three round it in its tangent plane, to give the slope."""
    normals = trusted_normals(cloud.points, cloud.normals)
    if normals is None:
        return cloud
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    along, angles = np.cross(normals, across), np.arange(3) * 2 * np.pi / 3
    steps = [TANGENT_REACH * cloud.spacing * (np.cos(angle) * across + np.sin(angle) * along) for angle in angles]
    return replace(cloud, points=np.concatenate([cloud.points + step for step in steps]), normals=None, colours=None)


def _check_arrays(points: np.ndarray, normals: np.ndarray | None, colours: np.ndarray | None) -> None:
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise HyperFlowError(f"The points must be an (n, 3) array of numbers, not {points.dtype} {points.shape}.")
    if len(points) > MAX_POINTS:
        raise HyperFlowError(f"The cloud has {len(points):,} points, and the limit is {MAX_POINTS:,}.")
    for name, extra in (("normals", normals), ("colours", colours)):
        if extra is not None and extra.shape != points.shape:
            raise HyperFlowError(f"The {name} must be {points.shape} like the points, not {extra.shape}.")
    if colours is not None and colours.dtype != np.uint8:
        raise HyperFlowError(f"The colours must be uint8, from 0 to 255, not {colours.dtype}.")


def _usable_rows(points: np.ndarray, most: int, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """Up to `most` finite, distinct rows. Repeats are counted only among the rows drawn."""
    finite = finite_rows(points)
    count = int(np.count_nonzero(finite))
    draws = 2 * most * len(points) // max(count, 1)
    rows = np.arange(len(points)) if draws >= len(points) else random.choice(len(points), draws, replace=False)
    rows = rows[finite[rows]]
    rows = rows[np.lexsort(points[rows].T)]  # sorted, so that the order that they came in makes no difference
    distinct = np.ones(len(rows), dtype=bool)
    distinct[1:] = (points[rows[1:]] != points[rows[:-1]]).any(axis=1)
    if count >= MIN_POINTS and distinct.sum() == 1:
        raise HyperFlowError("All the cloud's points are in one spot, so they have no surface.")
    return random.permutation(rows[distinct])[:most], len(points) - count + int((~distinct).sum())


def _check_extent(points: np.ndarray) -> None:
    if len(points) < MIN_POINTS:
        raise HyperFlowError(f"The cloud has {len(points)} usable points, and a mesh needs at least {MIN_POINTS}.")


def _in_unit_ball(points: np.ndarray) -> tuple[np.ndarray, Placement]:
    centre, radius = bounding_ball(points)
    return (points - centre) / radius, Placement(np.eye(3), radius, centre)


def _check_not_a_line(points: np.ndarray) -> None:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spread[1] < LINE_RATIO * spread[0]:
        raise HyperFlowError("All the cloud's points lie on a line, so they have no surface.")
