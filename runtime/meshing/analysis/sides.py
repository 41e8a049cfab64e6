"""Which side of a cloud's surface is air."""

from dataclasses import dataclass

import numpy as np

from ...geometry.meshes.sphere import unit_sphere
from ...geometry.points.visibility import seen_from
from ...geometry.vectors import dot, length, sums_by, unit
from .cloud import Cloud
from .denoising import edge_aware_normals
from .orienting import settled, signs_of, votes_of
from .rows import FEW_PROBES
from .scene import Scene

MOST_DISSENT = 0.06  # the share of votes against the signs from a file, beyond which they are not believed
GRAZING = 0.2  # a cosine, below which a hint says nothing of its own point
CONVEXITY = 0.3
ONE_DIRECTION = 0.8  # the length of a mean direction
AXES = 150
MOST_HIDDEN = 0.05  # of one view's area: some lies beside nearer things


@dataclass(frozen=True)
class Sides:
    """Normals that point to the air."""

    normals: np.ndarray
    clean: np.ndarray
    """A mask of the points that lie on a flat face, so that edges between them are sharp."""
    given: bool
    """Whether the file's normals or its scanner's position gave the signs, so that they face the scanner."""


def sides_of(cloud: Cloud, scene: Scene) -> Sides:
    """By the file's normals or its scanner's position if those agree with the points, and else by the classifier."""
    (normals, clean), near = edge_aware_normals(cloud.points, cloud.patches), cloud.patches.near
    votes = votes_of(cloud.points, normals, cloud.patches)
    for hints in (cloud.means.normals, cloud.means.views):
        leaning = dot(normals, hints) if hints.any() else np.zeros(1)
        if np.mean(leaning != 0) > 0.5:
            signs = np.where(np.abs(leaning) > GRAZING, np.sign(leaning), signs_of(near, votes, leaning)[0]).astype(
                "f4"
            )
            against = (votes * signs[:, None] * signs[near[:, 1 : 1 + votes.shape[1]]]).clip(max=0)
            if -against.sum() < MOST_DISSENT * np.abs(votes).sum():
                return Sides(normals * settled(near, votes, signs)[:, None], clean, True)
    # A border's votes grow with its length and a region's leaning with its area, so both are counted in probes.
    weights = cloud.areas * np.float32(np.sqrt(len(scene.probes) * len(near)) / cloud.area)
    leanings = weights * scene.leanings(cloud.points, normals)
    signs, regions = signs_of(near, votes, leanings)
    # Where the classifier is unsure, a region is more likely a thing's outside than a hollow's wall.
    middles = (sums_by(regions, weights[:, None] * cloud.points) / np.bincount(regions, weights)[:, None]).astype("f4")
    bulges = weights * dot(normals, unit(cloud.points - middles.take(regions, axis=0)))
    signs = np.where(np.bincount(regions, signs * (leanings + CONVEXITY * bulges))[regions] < 0, -signs, signs)
    return Sides(normals * settled(near, votes, signs)[:, None], clean, False)


def view_of(cloud: Cloud, outward: np.ndarray) -> np.ndarray | None:
    """The direction to the scanner, if the cloud is one view: by the file, or because nothing in it is hidden."""
    given = np.average(cloud.means.views, axis=0, weights=cloud.means.counts)
    if given.any():
        return unit(given) if length(given) > ONE_DIRECTION else None
    if cloud.means.counts.sum() < FEW_PROBES:  # among fewer, too little hides anything
        return None
    points, rows = cloud.by_area(FEW_PROBES // 3)
    pixel, axes = np.sqrt(cloud.area / len(points)), unit_sphere(2 * AXES)[0][:AXES]
    hidden = [1 - seen_from(points, axis, pixel, 6 * pixel).mean() for axis in axes]
    view = axes[np.argmin(hidden)]
    facing = float(np.mean(outward[rows] @ view))
    return view * np.sign(facing) if min(hidden) < MOST_HIDDEN and abs(facing) > ONE_DIRECTION / 2 else None
