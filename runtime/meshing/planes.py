"""The planes that things stand on: a ground that was scanned, and a base that was not."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.edges import dot, length
from ..geometry.frames import axes_across, principal_axes
from ..geometry.search import Search
from .cloud import Cloud

PROBES, TRIALS = 6000, 150
PARALLEL = 0.9  # a cosine
LEAST_GROUND = 0.06  # of the cloud's area
MOST_BENEATH = 0.06  # of the area that is off the ground
RIM = 0.7  # in spacings: how far a patch's centre lies to one side. At a straight rim it is 0.93
LEAST_RIM = 1.5  # the length of rim on a base, over the side of the opening. Round a disc it is 3.5


@dataclass(frozen=True)
class Plane:
    up: np.ndarray
    level: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up - self.level


@dataclass(frozen=True)
class Ground:
    plane: Plane
    """Its `up` is the side on which things stand."""
    thickness: float
    """How far its points stray from the plane."""
    share: float
    """Of the cloud's area."""
    open_share: float
    """Of the ground, which lies beyond the things' outline. A box's own bottom has none."""
    hidden_share: float
    """Of the things, which stand within the ground's outline and hid it from the scanner. Zero if many do not."""


def ground_of(cloud: Cloud) -> Ground | None:
    """The flat, scanned face that has the rest of the cloud on one side, and lies most in the open."""
    random = np.random.default_rng(0)
    points, drawn = cloud.by_area(PROBES)
    normals = cloud.patches.normals[drawn].astype(float)
    tolerance = 4 * cloud.patches.noise + 0.008
    tried = random.choice(PROBES, TRIALS)
    heights = points @ normals[tried].T - dot(points[tried], normals[tried])
    on = (np.abs(heights) < 2 * tolerance) & (np.abs(normals @ normals[tried].T) > PARALLEL)
    found = []
    for _ in range(4):
        members = on[:, on.sum(axis=0).argmax()].copy()
        if members.mean() < LEAST_GROUND / 2:
            break
        on[members] = False
        for _ in range(4):
            plane = _fitted(points[members])
            thickness = 4.5 * np.median(np.abs(plane.heights(points[members]))) + 1e-5  # three deviations
            members = (np.abs(plane.heights(points)) < min(1.5 * thickness, 2 * tolerance)) & (
                np.abs(normals @ plane.up) > PARALLEL
            )
            if members.mean() < LEAST_GROUND:
                break
        else:
            found.append(_as_ground(plane, thickness, points, members, cloud))
    # Between a room's floor and its ceiling, only the file's own up can decide.
    return max(
        filter(None, found),
        key=lambda each: each.share * (0.1 + each.open_share) * (2 + each.plane.up[2]),
        default=None,
    )


def _as_ground(plane: Plane, thickness: float, points: np.ndarray, members: np.ndarray, cloud: Cloud) -> Ground | None:
    heights = plane.heights(points)
    off = np.abs(heights) > 2 * thickness + 0.01
    if np.sum(heights[off] < 0) > off.sum() / 2:
        plane, heights = Plane(-plane.up, -plane.level), -heights
    things = off & (heights > 0)
    if things.mean() < 0.005 or np.mean(heights[off] < 0) > MOST_BENEATH:
        return None
    flat = points @ axes_across(plane.up).T
    gaps = Search(points[members]).nearest(points[things] - np.outer(heights[things], plane.up))[0][:, 0]
    over = _within(flat[things], flat[members])
    hidden = over & (gaps > 2 * max(np.sqrt(cloud.areas.sum() / PROBES), cloud.spacing))
    in_open = 1 - _within(flat[members], flat[things]).mean()
    return Ground(plane, thickness, members.mean(), in_open, hidden.mean() * (over.mean() > 0.7))


def _within(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A mask of the (n, 2) places that lie in the convex outline of the others."""
    sides = ConvexHull(others, qhull_options="QJ").equations
    return (places @ sides[:, :2].T + sides[:, 2]).max(axis=1) < 0


def base_of(cloud: Cloud, normals: np.ndarray) -> Plane | None:
    """The plane under the whole cloud along which most of its rim runs, if its underside was not scanned."""
    inwards = cloud.patches.centres - cloud.points
    inwards -= normals * dot(inwards, normals)[:, None]
    on_rim = np.flatnonzero(length(inwards) > RIM * cloud.patches.spacings)
    if len(on_rim) < 12:
        return None
    stride = len(on_rim) // PROBES + 1
    on_rim = on_rim[::stride]
    rim, inwards = cloud.points[on_rim].astype(float), inwards[on_rim] / length(inwards[on_rim])[:, None]
    lengths, tolerance = cloud.patches.spacings[on_rim] * stride, 1.5 * cloud.spacing + 0.002
    others = cloud.points[:: len(cloud.points) // PROBES + 1]
    hull = ConvexHull(np.concatenate([rim, others]), qhull_options="QJ")
    corners = hull.points[hull.simplices]
    largest = np.argsort(-length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])))[:TRIALS]
    ups, levels = -hull.equations[largest, :3], hull.equations[largest, 3]
    # A rim round an unscanned underside has its surface above it. The edge of a scanned face does not.
    on = (rim @ ups.T - levels < tolerance) & (inwards @ ups.T > 0.3)
    opening = np.abs(ups @ (cloud.areas @ normals)) / cloud.areas.sum()
    best = np.argmax((lengths @ on) * (0.02 + opening))
    members, plane = on[:, best], Plane(ups[best], levels[best])
    if members.sum() < 12:
        return None
    for _ in range(4):
        refined = _fitted(rim[members])
        if abs(refined.up @ plane.up) < 0.995:  # the rim is too straight to fix a plane
            return None
        plane = refined if refined.up @ plane.up > 0 else Plane(-refined.up, -refined.level)
        members = (np.abs(plane.heights(rim)) < tolerance) & (inwards @ plane.up > 0.3)
        if members.sum() < 12:
            return None
    underside = (np.abs(plane.heights(cloud.points)) < tolerance) & (np.abs(normals @ plane.up) > PARALLEL)
    open_area = opening[best] * cloud.areas.sum()
    if cloud.areas[underside].sum() > open_area or lengths @ members < LEAST_RIM * np.sqrt(open_area):
        return None
    return Plane(plane.up, plane.level + np.quantile(plane.heights(rim[members]), 0.1))


def _fitted(points: np.ndarray) -> Plane:
    up = principal_axes(points)[0]
    return Plane(up, float(points.mean(axis=0) @ up))
