"""Telling strays from a thinly scanned surface. Both are lonely, but only the surface is flat."""

import numpy as np

from ..geometry.edges import dot
from .patches import Patches

FOG_ROUGHNESS = 0.45
FOG_RATIO = 2.5  # in usual spacings
LEAST_OFFSET = 0.7  # in its neighbours' spacings


def strays_of(points: np.ndarray, patches: Patches) -> np.ndarray:
    """A mask of the points that lie in a thin fog, or stand alone off their neighbours' surface."""
    spacings, roughness, near = patches.spacings, patches.roughness, patches.near
    suspects = np.flatnonzero((roughness > FOG_ROUGHNESS / 2) & (spacings > FOG_RATIO * np.median(spacings)))
    strays = np.zeros(len(points), bool)
    strays[suspects] = np.median(roughness[near[suspects]], axis=1) > FOG_ROUGHNESS
    suspects = np.flatnonzero((roughness > FOG_ROUGHNESS / 2) & (spacings > np.median(spacings)))
    others = near[suspects, 1:]
    # It is the neighbours' own planes that count, since a stray bends its own.
    heights = np.abs(dot(points[suspects, None] - patches.centres[others], patches.normals[others]))
    alone = np.quantile(heights, 0.2, axis=1) > LEAST_OFFSET * np.median(spacings[others], axis=1) + 3 * patches.noise
    strays[suspects] |= alone & (spacings[suspects] > 1.2 * np.median(spacings[others], axis=1))
    return strays
