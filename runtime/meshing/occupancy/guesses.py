"""Weighing what the occupancy network guesses, where no points bear it out.

A guess is a connected part of the body that is far from the points. It is kept if the network's belief, summed
along the scanned walls that hold it, pays for the surface that it invents. It is kept or left out whole: half of
one would be a ragged lump, neither the body behind a scanned side nor the hollow of a thin shell.
"""

import numpy as np
from scipy import ndimage

from ...geometry.points.kdtree import KDTree
from ...model.occupancy import GROWTH
from ..analysis.patches import CHANCE_GAP

LEAST_REACH = 0.35  # in cells: a gap between points that may be chance
PRICE = 1.0  # in logits, for each cell of invented surface
REFUSAL = 30.0  # a logit that outweighs any belief


class Guesses:
    """All is in the cells of the network's grid."""

    def __init__(self, logits: np.ndarray, points: np.ndarray, spacings: np.ndarray) -> None:
        self._tree, self._reaches = KDTree(points), GROWTH + np.maximum(CHANCE_GAP * spacings, LEAST_REACH)
        inside, guessed = logits > 0, logits > 0
        guessed[inside] = self._beyond(np.argwhere(inside)) > 0
        labels, count = ndimage.label(guessed)
        walls, openings = (guessed & ndimage.binary_dilation(each) for each in (inside & ~guessed, ~inside))
        support = np.bincount(labels[walls], logits[walls], count + 1)
        left_out = guessed & (support < PRICE * np.bincount(labels[openings], minlength=count + 1))[labels]
        self.inside = inside & ~left_out
        near_kept = ndimage.binary_dilation(guessed & ~left_out)
        self._refused = (ndimage.binary_dilation(left_out, iterations=2) & ~near_kept).astype(np.float32)

    def refusals(self, queries: np.ndarray) -> np.ndarray:
        """What to take from the logits there."""
        shares = ndimage.map_coordinates(self._refused, queries.T, order=1)
        asked = np.flatnonzero(shares)
        shares[asked] *= REFUSAL * (self._beyond(queries[asked]) + GROWTH).clip(0, 1)
        return shares

    def _beyond(self, queries: np.ndarray) -> np.ndarray:
        """How much farther from the points than a place on their surface could be by chance."""
        gaps, near = self._tree.nearest(queries)
        return gaps[:, 0] - self._reaches[near[:, 0]]
