"""The changes that are tried on a shape's convex parts, each where the parts fit worst."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from hyperflow.model.convex import CENTRE, DEPTHS, HALF_SIDES, HOLLOW, ROUND

from .hulls import FRESH_DEPTH, hull_weights, with_pocket

NEAR = 0.02


class Solution(NamedTuple):
    weights: np.ndarray
    """(parts, ROW)."""
    centred: np.ndarray

    def only(self, rows: np.ndarray | list[int]) -> "Solution":
        return Solution(self.weights[rows], self.centred[rows])

    def without(self, parts: list[int]) -> "Solution":
        return self.only(~np.isin(np.arange(len(self.centred)), parts))

    def plus(self, other: "Solution") -> "Solution":
        return Solution(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


def hull_of(points: np.ndarray, mirrored: bool) -> Solution:
    """One that reaches the mirror takes in its own image."""
    centred = mirrored and bool(points[:, 0].min() < NEAR)
    return Solution(hull_weights(points, centred)[None], np.array([centred]))


def resized(solution: Solution, scales: np.ndarray, lift: float) -> Solution:
    weights = solution.weights.copy()
    weights[:, CENTRE] *= scales
    weights[:, CENTRE][:, 2] += lift
    weights[:, HALF_SIDES] *= scales
    return Solution(weights, solution.centred)


def _ovalness(weights: np.ndarray) -> np.ndarray:
    """(parts, 3): how unlike the two sides across each axis are."""
    logs = np.log(weights[:, HALF_SIDES].astype(float))
    return np.abs(np.roll(logs, 1, axis=1) - np.roll(logs, 2, axis=1))


class Moves:
    """`theirs` is a like shape's solution, and `pieces` the loose piece of its mesh that each point lies on."""

    def __init__(
        self, solution: Solution, theirs: Solution, pieces: np.ndarray, air: np.ndarray, misses: list[np.ndarray],
        mirrored: bool, random: np.random.Generator,
    ) -> None:  # fmt: skip
        self._solution, self._theirs, self._pieces = solution, theirs, pieces
        self._air, self._mirrored, self._random = air, mirrored, random
        self._places, self._excess, self._parts = misses
        self._points, self._missed, self._owners = (each[: len(pieces)] for each in misses)

    def any(self) -> Solution:
        moves = {
            self._added: 3, self._piece: 3, self._rounded: 2, self._split: 3, self._dropped: 2,
            self._merged: 4, self._recut: 3, self._lent: 4, self._hollowed: 1, self._merged_and_hollowed: 3,
            lambda: self._theirs: 2,
        }  # fmt: skip
        return list(moves)[self._drawn(np.array(list(moves.values()), float))]()

    def _drawn(self, chances: np.ndarray) -> int:
        return int(self._random.choice(len(chances), p=chances / chances.sum()))

    def _worst(self, excess: np.ndarray) -> int:
        return self._drawn(excess.clip(0, 0.1).astype(float) ** 2 + 1e-12)

    def _hulls(self, kept: Solution, *masks: np.ndarray) -> Solution:
        hulls = [hull_of(self._points[mask], self._mirrored) for mask in masks if mask.any()]
        return reduce(Solution.plus, hulls, kept) if hulls else self._solution

    def _own(self, parts: list[int]) -> np.ndarray:
        return np.isin(self._owners, parts) & (self._missed < NEAR * self._random.uniform(0.4, 3))

    def _added(self) -> Solution:
        seed, reach = self._worst(self._missed), np.exp(self._random.uniform(np.log(0.05), np.log(0.5), 3))
        near = (np.abs(self._points - self._points[seed]) < reach).all(axis=1)
        return self._hulls(self._solution, near & (self._missed >= self._missed[seed] / 3))

    def _piece(self) -> Solution:
        """What the artist made as one piece becomes one part, in place of those that lie mostly on it."""
        if not self._pieces.any():
            return self._added()
        others = self._pieces != np.bincount(self._pieces).argmax()
        piece = self._pieces == self._pieces[self._drawn(others + 0.05)]
        mostly_on_it = np.bincount(self._owners, piece) > 0.5 * np.bincount(self._owners)
        made = self._hulls(self._solution.without(np.flatnonzero(mostly_on_it).tolist()), piece)
        return self._with_round(made, -1) if self._random.random() < 0.5 else made

    def _rounded(self) -> Solution:
        return self._with_round(self._solution, self._drawn(np.exp(-4 * _ovalness(self._solution.weights).min(axis=1))))

    def _with_round(self, solution: Solution, part: int) -> Solution:
        """About an axis across which it is nearly square. One that was round is so no more."""
        weights = solution.weights.copy()
        axis, was_round = self._drawn(np.exp(-8 * _ovalness(weights)[part])), weights[part, ROUND].max() > 0
        weights[part, ROUND] = np.where((np.arange(3) == axis) & ~was_round, 1, -1)
        return Solution(weights, solution.centred)

    def _split(self) -> Solution:
        """Of a part that buries something."""
        seed, axis = self._worst(-self._excess), self._random.integers(3)
        own = self._own([self._parts[seed]])
        below = self._points[:, axis] < self._places[seed, axis] + self._random.normal(0, NEAR)
        return self._hulls(self._solution.without([self._parts[seed]]), own & below, own & ~below)

    def _dropped(self) -> Solution:
        uses = np.bincount(self._parts, minlength=len(self._solution.centred))
        return self._solution.without([self._drawn(1 / (uses + 20))]) if len(uses) > 1 else self._solution

    def _merged(self, most: int = 4) -> Solution:
        """Parts that hardly need more room together, or the two of a pair."""
        centres, halves = self._solution.weights[:, CENTRE], self._solution.weights[:, HALF_SIDES]
        one, lows, highs = int(self._random.integers(len(centres))), centres - halves, centres + halves
        together = (np.maximum(highs, highs[one]) - np.minimum(lows, lows[one])).prod(axis=1)
        waste = together / (halves.prod(axis=1) + halves[one].prod()) * self._random.uniform(0.7, 1.3, len(lows))
        parts = [one, *np.argsort(waste)[: self._random.integers(most) + 1]]
        return self._hulls(self._solution.without(parts), self._own(parts))

    def _hollowed(self) -> Solution:
        """A part that buries something gets a pocket, or loses the one that it has."""
        return self._pocket_changed(self._solution, self._parts[self._worst(-self._excess)])

    def _merged_and_hollowed(self) -> Solution:
        """A floor and its walls become one part."""
        return self._pocket_changed(self._merged(8), -1)

    def _pocket_changed(self, solution: Solution, part: int) -> Solution:
        weights = solution.weights.copy()
        if weights[part, HOLLOW] > 0:
            weights[part, HOLLOW] = -1
        else:
            weights[part] = with_pocket(weights[part], bool(solution.centred[part]), self._air, self._random)
        return Solution(weights, solution.centred)

    def _recut(self) -> Solution:
        """The cuts that miss their box are brought back."""
        weights, part = self._solution.weights.copy(), self._parts[self._worst(np.abs(self._excess))]
        weights[part, DEPTHS] = weights[part, DEPTHS].clip(2 * FRESH_DEPTH)
        return Solution(weights, self._solution.centred)

    def _lent(self) -> Solution:
        """One of the like shape's parts, in place of those that lie mostly within it."""
        lent = self._theirs.only([self._drawn(self._theirs.weights[:, HALF_SIDES].sum(axis=1).astype(float))])
        (centres, halves), (centre, half) = (
            (each.weights[:, CENTRE], each.weights[:, HALF_SIDES]) for each in (self._solution, lent)
        )
        shared = np.minimum(centres + halves, centre + half) - np.maximum(centres - halves, centre - half)
        within = (shared.clip(0) / (2 * halves)).prod(axis=1) > self._random.uniform(0.4, 0.9)
        return self._solution.only(~within).plus(lent)
