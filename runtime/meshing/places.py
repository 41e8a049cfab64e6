"""Telling a place from an object. In doubt it is an object, because a solid loses nothing that was scanned."""

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.edges import dot, length, unit
from ..geometry.frames import principal_axes
from ..geometry.visibility import views_seeing
from .cloud import Cloud
from .planes import Ground
from .sides import Sides

MANY_POINTS = 10_000  # fewer cannot show clutter or a scanner's fall-off
PROBES = 1500
# All the rest are shares, of the cloud's area unless they say otherwise.
GROUND, GROUND_OF_FEW, GROUND_IN_OPEN, GROUND_HIDDEN = 0.2, 0.45, 0.85, 0.2
ONE_SIDED = 0.6  # the length of the mean normal, from which a cloud is one view
FIELD_FACING, FIELD_DEPTH, FIELD_FILL = 0.75, 0.35, 0.6
SCRAP, CLUTTER = 0.02, 0.12
FRAME_ANGLE, FRAME_FILL = np.radians(40), 0.7
WALL, FURNITURE = 0.12, 0.04
FALL_OFF = 0.65  # a correlation


def is_place(cloud: Cloud, sides: Sides, facing: np.ndarray, ground: Ground | None, unbacked: float) -> bool:
    """`facing` are the normals that it would have as a place, and `unbacked` is its share with no body behind."""
    shares = cloud.areas / cloud.areas.sum()
    one_sidedness, sizes = float(length(shares @ facing)), np.bincount(sides.regions, shares)
    if is_stood_on(cloud, ground) or _is_field(cloud, one_sidedness):
        return True
    if len(shares) < MANY_POINTS:
        return False
    if one_sidedness > ONE_SIDED:
        return _fills_a_cameras_frame(cloud, facing) or bool(
            ground and ground.share > GROUND and ground.open_share > GROUND_IN_OPEN and unbacked > CLUTTER
        )
    cluttered = sizes[sizes < SCRAP].sum() > CLUTTER and unbacked > CLUTTER
    return cluttered or _is_seen_from_within(cloud, sides) or _is_furnished(cloud, sides, ground)


def is_stood_on(cloud: Cloud, ground: Ground | None) -> bool:
    """Whether the plane is a floor or a table, and not a thing's own flat face."""
    least = GROUND if len(cloud.points) >= MANY_POINTS else GROUND_OF_FEW
    return bool(
        ground and ground.share > least and ground.open_share > GROUND_IN_OPEN and ground.hidden_share > GROUND_HIDDEN
    )


def _is_field(cloud: Cloud, one_sidedness: float) -> bool:
    """Terrain or a facade: one shallow layer that fills its outline."""
    points = cloud.by_area(PROBES)[0]
    points = points @ principal_axes(points).T
    depth, width, _ = points.std(axis=0)
    outline = ConvexHull(points[:, 1:], qhull_options="QJ").volume
    return bool(
        one_sidedness > FIELD_FACING
        and depth < FIELD_DEPTH * width
        and one_sidedness * cloud.areas.sum() > FIELD_FILL * outline
    )


def _fills_a_cameras_frame(cloud: Cloud, facing: np.ndarray) -> bool:
    """A depth camera sits at its file's origin. A thing cut out of its picture fills little of that."""
    stride = len(cloud.points) // 20_000 + 1
    rays = unit(cloud.placement.apply(cloud.points[::stride].astype(float)))
    ahead = unit(rays.mean(axis=0))
    if np.quantile(rays @ ahead, 0.01) < 0.3 or abs(np.mean(dot(rays, facing[::stride]))) < ONE_SIDED:
        return False
    picture = rays @ np.linalg.svd(ahead[None])[2][1:].T / (rays @ ahead).clip(0.1)[:, None]
    bins = 24
    filled = np.count_nonzero(np.histogram2d(*picture.T, bins)[0]) / bins**2 * np.prod(np.ptp(picture, axis=0))
    outline = ConvexHull(picture, qhull_options="QJ").volume
    return bool(outline > 0.75 * (2 * np.tan(FRAME_ANGLE / 2)) ** 2 and filled > FRAME_FILL * outline)


def _is_seen_from_within(cloud: Cloud, sides: Sides) -> bool:
    """Whether the file says so, or the points thin out with the square of their distance from a spot inside."""
    points, chosen = cloud.by_area(PROBES)
    if sides.given:
        return bool(
            np.mean(dot(sides.normals[chosen], unit(points.mean(axis=0) - points)) > 0) > 0.7
            and (cloud.means.views.any() or _thins_out(cloud, points, chosen))
        )
    return _thins_out(cloud, points, chosen)


def _thins_out(cloud: Cloud, points: np.ndarray, chosen: np.ndarray) -> bool:
    density = np.log(cloud.means.counts[cloud.patches.near[chosen]].mean(axis=1) / cloud.areas[chosen])
    stands = points[np.random.default_rng(0).integers(len(points), size=(200, 3))].mean(axis=1)
    rays = stands[:, None] - points
    distances = length(rays)
    expected = np.log((np.abs(dot(rays, cloud.patches.normals[chosen])) / distances + 0.05) / distances**2)
    expected, density = expected - expected.mean(axis=1, keepdims=True), density - density.mean()
    slopes = expected @ density / np.square(expected).sum(axis=1)
    # Scanned from outside, a thing may be denser on one side, but a stand there would lie in no hollow.
    roomy = np.quantile(distances, 0.01, axis=1) > 0.15 * np.median(distances, axis=1)
    return bool(
        np.any(roomy & (unit(expected) @ unit(density) > FALL_OFF) & (slopes > 0.6) & (expected.std(axis=1) > 0.5))
    )


def _is_furnished(cloud: Cloud, sides: Sides, ground: Ground | None) -> bool:
    """A room: flat walls round things that stand on its floor and cannot be seen from outside."""
    if ground is None or ground.share < WALL:
        return False
    points = cloud.by_area(12 * PROBES)[0]
    cell = 3 * max(np.sqrt(cloud.areas.sum() / len(points)), cloud.spacing)
    hidden = points[views_seeing(points, cell, 1.5 * cell, views=16) == 0]
    return len(hidden) > FURNITURE * len(points) and np.quantile(ground.plane.heights(hidden), 0.02) < 2.5 * cell
