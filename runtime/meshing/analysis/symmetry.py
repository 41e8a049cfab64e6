"""Finding a thing's mirror symmetry, from which a missing side can be taken."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.meshes.sphere import unit_sphere
from ...geometry.points.graphs import smoothed
from ...geometry.points.kdtree import KDTree
from ...geometry.points.visibility import seen_from
from ...geometry.vectors import dot, length, unit
from .averaging import NORMAL, POINT, VIEW
from .cloud import Cloud, cloud_of
from .patches import CHANCE_GAP, PARALLEL, SURVEYED, Patches, patches_of
from .planes import Plane

TRIALS, MOST_VIEWS = 400, 3
STAGES = ((32, 32, 0), (96, 8, 3), (500, 4, 8))  # probes, planes that are kept, and rounds of fitting them
# These are shares of the points.
LEAST_OVERLAP, MOST_DOUBT, EXACT = 0.6, 0.1, 0.3


@dataclass(frozen=True)
class Symmetry:
    mirrors: list[Plane]
    mirrored: np.ndarray
    """A mask of the cloud's points that have images."""


def symmetry_of(cloud: Cloud) -> Symmetry | None:
    """By the planes that the points bear out: their images land on one another, or where no scanner could have seen."""
    means = cloud.means.at_most(2 * SURVEYED)
    points, tree = means.points, KDTree(means.points)
    patches = cloud.patches if means is cloud.means else patches_of(tree, means.counts)
    spacing, found, landed = float(np.median(patches.spacings)), [], []
    for plane in _candidates(tree, patches, spacing):
        images = plane.reflected(points)
        gaps, near = (each[:, 0] for each in tree.nearest(images))
        heights = np.abs(dot(images - patches.centres[near], patches.normals[near]))
        off = heights > 3 * patches.noise + 2 * patches.spreads[near, 0] + spacing / 8
        new = gaps > CHANCE_GAP * spacing + 2 * patches.noise
        # An image that just misses a surface shows a false plane.
        narrow = np.mean(off & (gaps < 3 * spacing) & (heights > gaps / np.sqrt(2)))
        overlap = np.average(~(new | off), weights=(length(images - points) > 2 * spacing) + 1e-9)
        if narrow + new.mean() < EXACT / np.sqrt(len(points)):
            # It adds no side, but few points are the better for being doubled.
            return Symmetry([plane], np.ones(len(points), bool)) if means is cloud.means else None
        if len(points) > SURVEYED and overlap > LEAST_OVERLAP + narrow:
            landed.append(~(new | off) & (length(images - points) > 4 * spacing))
            found += [plane] * _hidden(images[new], points, spacing)
    if not found:
        return None
    # Many planes fit a round body. What none of them repeats, such as its handle, would get a twin from any.
    repeated = (
        smoothed(np.any(landed, axis=0), patches.near) > MOST_DOUBT if len(landed) > 2 else np.ones(len(points), bool)
    )
    return Symmetry(found[:2], repeated[tree.nearest(cloud.points)[1][:, 0]])


def with_images(cloud: Cloud, symmetry: Symmetry) -> Cloud:
    """Where many points were scanned, they are left to themselves."""
    tables, few = [cloud.with_outliers.table], len(cloud.points) <= 2 * SURVEYED
    for plane in symmetry.mirrors:
        table, known = cloud.means.table[symmetry.mirrored], KDTree(np.concatenate(tables)[:, POINT])
        table[:, POINT] = plane.reflected(table[:, POINT])
        for column in (NORMAL, VIEW):
            table[:, column] = Plane(plane.up, 0.0).reflected(table[:, column])
        tables.append(table if few else table[known.distances(table[:, POINT]) > CHANCE_GAP * cloud.spacing_by_area])
    return cloud_of(replace(cloud.with_outliers, table=np.concatenate(tables)), cloud.placement, cloud.rows)


def _hidden(images: np.ndarray, points: np.ndarray, spacing: float) -> bool:
    """Whether the scanner could have seen the points and not the images. If not, those would be a ghost."""
    both = np.concatenate([points, images])
    seen = np.array([seen_from(both, view, 2 * spacing, 3 * spacing) for view in unit_sphere(48)[0]])
    exposed = seen[:, len(points) :].sum(axis=1) / (len(images) + 1)
    views = seen[exposed < exposed.min() + MOST_DOUBT, : len(points)]
    for _ in range(MOST_VIEWS):
        views = views[:, ~views[views.sum(axis=1).argmax()]]
    return bool(max(exposed.min(), views.shape[1] / len(points)) < MOST_DOUBT)


def _candidates(tree: KDTree, patches: Patches, spacing: float) -> list[Plane]:
    """Best first. Any two points whose normals are each other's images propose a plane, which ICP then refines."""
    points, normals, random = tree.points, patches.normals, np.random.default_rng(0)
    a, b = random.integers(len(points), size=(2, 20 * TRIALS))
    ups = unit(points[a] - points[b])
    fits = np.abs(dot(normals[a] - 2 * dot(normals[a], ups)[:, None] * ups, normals[b])) > (1 + PARALLEL) / 2
    chosen = np.flatnonzero(fits & (length(points[a] - points[b]) > 2 * spacing))[:TRIALS]
    ups, levels = ups[chosen], dot(ups, points[a] + points[b])[chosen] / 2
    for count, kept, rounds in STAGES if len(chosen) else ():
        probes = random.permutation(points)[:count]
        for _ in range(max(rounds, 1)):
            images = probes - 2 * (ups @ probes.T - levels[:, None])[..., None] * ups[:, None]
            gaps, near = (each.reshape(len(ups), -1) for each in tree.nearest(images.reshape(-1, 3), slack=0.3))
            # A point on the plane is its own image, which shows nothing.
            weights = (length(images - probes) > 2 * spacing) / (1 + (gaps / (2 * spacing)) ** 2) ** 2
            if rounds:
                ups, levels = _refitted(probes, images, points[near], normals[near], weights, ups, levels)
        best = _distinct(ups, levels, weights.mean(axis=1), kept)
        ups, levels = ups[best], levels[best]
    return list(map(Plane, ups, levels))


def _refitted(
    probes: np.ndarray, images: np.ndarray, targets: np.ndarray, normals: np.ndarray, weights: np.ndarray,
    ups: np.ndarray, levels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """One Gauss-Newton step of each plane, which brings the images onto their targets' surface."""
    misses = targets - images
    # Some of the miss along the surface counts too, or a flat thing's plane could slide.
    normals = unit(normals * dot(misses, normals)[..., None] + misses / 4)
    heights, cosines = ups @ probes.T - levels[:, None], dot(normals, ups[:, None])[..., None]
    turns = -2 * (cosines * probes + heights[..., None] * normals)
    slopes = np.concatenate([turns - ups[:, None] * dot(turns, ups[:, None])[..., None], 2 * cosines], axis=2)
    weighted = (slopes * weights[..., None]).swapaxes(1, 2)
    steps = np.linalg.solve(weighted @ slopes + 1e-3 * np.eye(4), weighted @ dot(misses, normals)[..., None])[..., 0]
    return unit(ups + steps[:, :3]), levels + steps[:, 3]


def _distinct(ups: np.ndarray, levels: np.ndarray, scores: np.ndarray, most: int) -> np.ndarray:
    """The best planes that are unlike any better one."""
    order = np.argsort(-scores)
    planes = unit(np.c_[ups, 2 * levels][order])
    return order[~np.triu(np.abs(planes @ planes.T) > 0.995, 1).any(axis=0)][:most]
