"""Parting a cloud into its bulk and the things far from it, which would otherwise coarsen each other."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.points.graphs import groups_of
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import length
from ...limits import MIN_POINTS
from .patches import FLAT, SURVEYED, patches_of
from .rows import CHUNK, Rows, check_enough, thinned

FAR_RATIO, BULK = 5.0, 0.9  # a point is far beyond so many times the radius that holds this share of them
MOST_FAR_THINGS = 8


@dataclass(frozen=True)
class Cluster:
    rows: Rows
    """No row is in use in two clusters."""
    probes: np.ndarray
    """They mark its extent, which lone far points do not widen."""


def clusters_of(rows: Rows) -> list[Cluster]:
    """The bulk comes first, with any surface that runs on from it. Far points that form no surface are left."""
    probes = rows.probes()
    centre = np.median(thinned(probes), axis=0)
    distances = length(probes - centre)
    reach = FAR_RATIO * np.quantile(distances, BULK)
    near, far = probes[distances <= reach], thinned(probes[distances > reach], SURVEYED)
    check_enough(len(near))
    if len(far) < MIN_POINTS:
        return [Cluster(rows, near)]
    labels = _labels((far - centre) / reach, (near - centre) / reach)
    bulk = np.concatenate([near, far[labels == 0]])
    if labels.max() <= 0:
        return [Cluster(rows, bulk)]
    tree, owners = KDTree(far), np.zeros(len(rows.points), np.int8)
    for start in range(0, len(owners), CHUNK):
        asked = start + np.flatnonzero(rows.used[start : start + CHUNK])
        asked = asked[length(rows.points[asked] - centre) > reach]
        owners[asked] = labels[tree.nearest(rows.points[asked])[1][:, 0]].clip(0)
    extents = [bulk, *(far[labels == label] for label in range(1, labels.max() + 1))]
    return [Cluster(replace(rows, used=rows.used & (owners == label)), each) for label, each in enumerate(extents)]


def _labels(far: np.ndarray, near: np.ndarray) -> np.ndarray:
    """For each far point: 0 if its surface runs on to the near ones, the number of its thing, or -1."""
    patches = patches_of(KDTree(far), np.ones(len(far), "f4"))
    flat = np.median(patches.roughness[patches.near], axis=1) < FLAT
    groups = groups_of(flat, patches.near)
    touching = flat & (KDTree(near).distances(far) < length(far[patches.near[:, -1]] - far))
    joined, sizes = np.bincount(groups, touching) > 0, np.bincount(groups)
    things = np.argsort(-sizes * ~joined)[: min(np.sum(sizes[~joined] >= MIN_POINTS), MOST_FAR_THINGS)]
    labels = np.where(joined & (sizes >= MIN_POINTS), 0, -1)
    labels[things] = 1 + np.arange(len(things))
    return labels[groups]
