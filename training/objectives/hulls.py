"""A first convex part for some points: their box, with the cuts that take most off it."""

from functools import cache
from itertools import product

import numpy as np
import torch
from scipy.stats.qmc import Halton

from hyperflow.model.convex import (
    CENTRE,
    CUTS,
    DEEPEST,
    DEPTHS,
    HALF_SIDES,
    HOLLOW,
    OPEN,
    POCKET,
    REST_SLANTS,
    ROW,
    SLANTS,
    SWITCHES,
    TIPS,
    WALLS,
    Polytopes,
)

MARGIN, LEAST_AIR = 0.01, 8
MOST_POINTS, CUBE_POINTS, LEAST_GAIN = 400, 600, 2
FRESH_DEPTH = 0.02  # a cut that misses its box learns nothing


@cache
def _candidates(centred: bool) -> tuple[np.ndarray, ...]:
    """For each cut that is tried: its tip's first cut, its slants and normal, and its value at points of the cube."""
    cuts, slants, normals = [], [], []
    for cut in range(0, CUTS, 2):
        axes = np.flatnonzero(TIPS[cut])
        for logs in product(np.linspace(-2.4, 2.4, 13 if len(axes) == 2 else 7), repeat=len(axes) - 1):
            normal = np.zeros(3)
            normal[axes] = np.exp([*logs, 0])
            cuts.append(cut)
            slants.append(np.resize([*logs, 0], 2))
            normals.append(TIPS[cut] * normal / normal.sum())
    units = np.array(normals, np.float32)
    cube = 2 * Halton(3, seed=0).random(CUBE_POINTS).T - 1
    if centred:
        units[:, 0], cube[0] = np.abs(units[:, 0]), np.abs(cube[0])
    return np.array(cuts), np.array(slants), units, units @ cube


def hull_weights(points: np.ndarray, centred: bool) -> np.ndarray:
    cuts, slants, normals, cube = _candidates(centred)
    low, high = points.min(axis=0) - MARGIN / 2, points.max(axis=0) + MARGIN / 2
    low[0] = -high[0] if centred else low[0]
    row = np.zeros(ROW, np.float32)
    row[CENTRE], row[HALF_SIDES], row[DEPTHS] = (low + high) / 2, np.maximum((high - low) / 2, MARGIN), FRESH_DEPTH
    row[SWITCHES], row[WALLS] = -1, 4 * MARGIN
    local = (points[:: len(points) // MOST_POINTS + 1] - row[CENTRE]) / row[HALF_SIDES]
    levels = (normals @ local.T.astype(np.float32)).max(axis=1).clip(1 - DEEPEST)
    taken = (cube > levels[:, None]).astype(np.float32)
    left, uses = np.ones(CUBE_POINTS, np.float32), np.zeros(CUTS, int)
    # A corner's cut must earn its place: on an edge, it would leave a ridge.
    worth = 1 / np.count_nonzero(TIPS[cuts], axis=1)
    while (gains := taken @ left * (uses[cuts] < 2))[best := (gains * worth).argmax()] > LEAST_GAIN:
        cut = cuts[best] + uses[cuts[best]]
        row[DEPTHS][cut], row[SLANTS][cut::CUTS] = 1 - levels[best], slants[best] - REST_SLANTS[cut]
        left *= 1 - taken[best]
        uses[cuts[best]] += 1
    return row


def with_pocket(weights: np.ndarray, centred: bool, air: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One part, with a pocket round the air that it holds. That opens on the side where most of the air is."""
    box, row = Polytopes(torch.from_numpy(weights), torch.tensor(centred)), weights.copy()
    places = box.cube(torch.from_numpy(air))
    cube = places[box.gauges(places)[:, 0] < 1].numpy()
    if len(cube) > LEAST_AIR:
        outwards = np.c_[cube, -cube]
        row[HOLLOW], row[POCKET] = 1, np.quantile(outwards, random.uniform(0.8, 1), axis=0)
        row[POCKET][
            (outwards.mean(axis=0) + random.normal(0, 0.15, 6) - 9 * centred * (np.arange(6) % 3 == 0)).argmax()
        ] = 2 * OPEN
        row[POCKET][(row[POCKET] > 0.8) & (random.random(6) < 0.2)] = 1.5 * OPEN
    return row
