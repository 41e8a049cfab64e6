"""Telling outliers from a thinly scanned surface. Both are lonely, but only the surface is smooth."""

import numpy as np

from ...geometry.points.kdtree import KDTree
from ...geometry.points.quadrics import quadric_misfits
from ...geometry.vectors import dot, length
from .patches import NEIGHBOURS, RESOLVED, SURVEYED, Patches

FOG_ROUGHNESS = 0.45  # a patch's thickness over its width
LEAST_OFFSET = 0.7  # in its neighbours' spacings
SMOOTH = 0.06  # a quadric's misfit. It is about 0.03 on a thinly scanned limb, and 0.11 in a fog
CLOSEST = 3  # points, with itself
STRUNG_OUT = 0.25  # their reach over a patch's. It is about 0.15 on a line, 0.35 on a surface and 0.5 in a fog


def outliers_of(points: np.ndarray, patches: Patches) -> np.ndarray:
    """A mask of the points that lie in a thin fog, or stand alone off their neighbours' surface."""
    spacings, roughness, near = patches.spacings, patches.roughness, patches.near
    lonely = spacings > RESOLVED * np.median(spacings)
    suspects = np.flatnonzero((roughness > FOG_ROUGHNESS / 2) & lonely)
    outliers = np.zeros(len(points), bool)
    outliers[suspects] = np.median(roughness[near[suspects]], axis=1) > FOG_ROUGHNESS
    suspects = np.flatnonzero((roughness > FOG_ROUGHNESS / 2) & (spacings > np.median(spacings)))
    others = near[suspects, 1:]
    # It is the neighbours' own planes that count, since a stray bends its own.
    heights = np.abs(dot(points[suspects, None] - patches.centres[others], patches.normals[others]))
    alone = np.quantile(heights, 0.2, axis=1) > LEAST_OFFSET * np.median(spacings[others], axis=1) + 3 * patches.noise
    outliers[suspects] |= alone & (spacings[suspects] > 1.2 * np.median(spacings[others], axis=1))
    outliers[outliers] = ~_on_a_limb(points, near, np.flatnonzero(outliers))
    if outliers.any() and lonely.sum() < 2 * SURVEYED:
        outliers[lonely] &= ~on_a_surface(points[lonely])
    return outliers


def _on_a_limb(points: np.ndarray, near: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` lie in a string of points, as on a leg that is thinner than their spacing."""
    around = near[rows, :CLOSEST]
    close, far = (length(points[near[around, rank]] - points[around]) for rank in (CLOSEST - 1, -1))
    return np.median(close / (far + 1e-20), axis=1) < STRUNG_OUT


def on_a_surface(points: np.ndarray) -> np.ndarray:
    """A mask of the points whose neighbours among these lie smoothly, even if too few to lie flat."""
    if len(points) < 2 * NEIGHBOURS:
        return np.zeros(len(points), bool)
    near = KDTree(points).nearest(points, NEIGHBOURS)[1]
    return np.median(quadric_misfits(points[near])[near], axis=1) < SMOOTH
