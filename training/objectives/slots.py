"""From each shape's own convex parts to one layout: parts that do the same job in different shapes share a slot."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from hyperflow.model.convex import CENTRE, HALF_SIDES, PRESENCE, ROW, usual_weights
from hyperflow.results.parts import CONVEX, MAX_PARTS, Part

from .moves import Solution

UNLIKE = 0.6  # the summed distances between two boxes' sides, from which a free slot suits better
BARRED = 99.0
SWEEPS = 3
PLACES = ("sides", "back", "top", "sides", "front", "base")  # along X, Y and Z, and then against them


def slotted(
    solutions: list[Solution], sources: np.ndarray, mirrored: bool, given: tuple[Part, ...]
) -> tuple[tuple[Part, ...], np.ndarray]:
    """The layout, and (shapes, slots, ROW) weights whose presence is 1 or -1.

    A shape has the slots of its source, whose parts it shares, or with no source none.
    With a `given` layout, parts that find no slot are lost.
    """
    leaders = sorted(np.unique(sources[sources >= 0]), key=lambda shape: -len(solutions[shape].centred))
    homes = usual_weights(given).numpy() if given else np.zeros((MAX_PARTS, ROW))
    kinds = np.array([part.is_centred for part in given]) if given else _kinds([solutions[at] for at in leaders])
    sides, filled = np.zeros((len(solutions), len(homes), 6)), np.zeros((len(solutions), len(homes)), bool)
    matches = {}
    for shape in leaders * SWEEPS:
        filled[shape], own = False, _sides(solutions[shape].weights)
        gaps = np.abs(own[:, None, None] - sides[leaders]).sum(axis=3)
        costs = np.where(filled[leaders], gaps, BARRED).min(axis=1)
        costs = cdist(own, _sides(homes), "cityblock") if given else np.where(filled.any(axis=0), costs, UNLIKE)
        costs = costs + BARRED * (solutions[shape].centred[:, None] != kinds)
        rows, slots = linear_sum_assignment(costs)
        matches[shape] = rows, slots = tuple(each[costs[rows, slots] < BARRED] for each in (rows, slots))
        sides[shape, slots], filled[shape, slots] = own[rows], True
    weights = np.tile(homes.astype(np.float32), (len(solutions), 1, 1))
    for shape in np.flatnonzero(sources >= 0):
        rows, slots = matches[sources[shape]]
        weights[shape, slots], filled[shape, slots] = solutions[shape].weights[rows], True
    filled[~filled.any(axis=1) & (sources >= 0), 0] = True
    _fill_gaps(weights, filled)
    weights[..., PRESENCE] = np.where(filled, 1, -1)
    if given:
        return given, weights
    volumes = (weights[..., HALF_SIDES].prod(axis=2) * filled).sum(axis=0)
    order = np.argsort(-volumes)[: filled.any(axis=0).sum()]
    return tuple(_described(weights, slot, kinds[slot], mirrored) for slot in order), weights[:, order]


def _kinds(solutions: list[Solution]) -> np.ndarray:
    """Which slots are for centred parts. Each kind has enough for any one shape, and the rest go by need."""
    centred, others = np.array([[each.centred.sum(), (~each.centred).sum()] for each in solutions]).T
    fair = round(MAX_PARTS * centred.sum() / (centred + others).sum())
    return np.arange(MAX_PARTS) < np.clip(fair, centred.max(), MAX_PARTS - others.max())


def _sides(weights: np.ndarray) -> np.ndarray:
    centres, halves = weights[..., CENTRE], weights[..., HALF_SIDES]
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def _fill_gaps(weights: np.ndarray, filled: np.ndarray) -> None:
    """A part that a shape lacks lies where it usually does, so that it appears in a sound place in a morph."""
    for slot in np.flatnonzero(filled.any(axis=0)):
        weights[~filled[:, slot], slot] = np.median(weights[filled[:, slot], slot], axis=0)


def _described(weights: np.ndarray, slot: int, centred: bool, mirrored: bool) -> Part:
    """It is named for where it lies, so that a shape has few materials."""
    filled = weights[..., PRESENCE] > 0
    usual = np.median(weights[filled[:, slot], slot], axis=0)
    centre, size = usual[CENTRE].clip(-1, 1), (2 * usual[HALF_SIDES]).clip(0.02, 2)
    centre[0] = 0 if centred else max(centre[0], 0.02) if mirrored else centre[0]
    extents = np.median(np.where(filled[..., None], np.abs(_sides(weights)), 0).max(axis=1), axis=0)[3:]
    volumes = weights[..., HALF_SIDES].prod(axis=2) * filled
    is_body = (volumes.argmax(axis=1) == slot)[filled[:, slot]].mean() > 0.5
    name = "body" if is_body else PLACES[int((np.r_[centre, -centre] / np.tile(extents, 2)).argmax())]
    x, y, z, width, depth, height = (round(float(value), 3) + 0.0 for value in (*centre, *size))
    return Part(name, (x, y, z), (width, depth, height), form=CONVEX, mirrored=mirrored, optional=True)
