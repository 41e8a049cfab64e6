"""Flawed scans of labelled shapes, and the samples made from them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from scipy.special import expit

from hyperflow.geometry.points.axes import square_axes
from hyperflow.geometry.points.kdtree import KDTree, spacing_of
from hyperflow.geometry.vectors import unit
from hyperflow.model.occupancy import GROWTH, SOFTNESS
from hyperflow.model.voxels import Grid, cell_for, voxel_features

from .furniture import between
from .labels import VIEWS, Labelled

QUERIES = 6000
VIEW_COUNTS, VIEW_SHARES = (0, 1, 2, 3, 6), (0.52, 0.21, 0.19, 0.04, 0.04)  # 0: all that can be seen
MOST_NOISE = 0.45  # in cells


@dataclass(frozen=True)
class Sample:
    voxels: np.ndarray
    places: np.ndarray
    """In cells."""
    occupancy: np.ndarray


def scanned(shape: Labelled, views: np.ndarray, count: int, random: Generator) -> np.ndarray:
    """Up to `count` clean points, as the chosen `VIEWS` see them or, with none, from all round."""
    points = shape.points.astype(float)
    chances = (shape.seen_by > 0).astype(float)
    if len(views):
        facing = np.abs(shape.normals.astype(float) @ VIEWS[views].T) * (shape.seen_by[:, None] >> views & 1)
        even = (facing > random.uniform(0, 0.25)).any(axis=1)
        chances = even * (facing.sum(axis=1) if random.random() < 0.5 else 1.0)
    return points[
        np.argsort(random.exponential(size=len(points)) / (chances + 1e-30))[: min(count, np.count_nonzero(chances))]
    ]


def _uneven(points: np.ndarray, shape: Labelled, random: Generator) -> np.ndarray:
    """Now and then: a thinly scanned side, gaps, no underside, scan lines, or points within the body too."""
    kind, heights = random.random(), points @ unit(random.normal(size=3))
    if kind < 0.1:
        thin = expit((heights - np.median(heights)) / between(random, 0.003, 0.15))
        return points[random.random(len(points)) < between(random, 0.02, 0.4) ** thin]
    if kind < 0.16:
        gaps = KDTree(points[: random.integers(1, 5)]).distances(points)
        return points[gaps > random.uniform(0.05, 0.2)]
    if kind < 0.2:
        heights = points[:, random.integers(3)] * random.choice([-1, 1])
        return points[heights > heights.min() + 0.01]
    if kind < 0.23:
        period, everything = random.uniform(0.03, 0.1), shape.points[shape.seen_by > 0].astype(float)
        return everything[everything[:, random.integers(3)] % period < 0.004]
    if kind < 0.25:
        return random.permutation(np.concatenate([points[::4], shape.queries[shape.distances < -0.01]]))
    if kind < 0.28:
        return shape.points[: len(points)].astype(float)
    return points


def sample(shape: Labelled, random: Generator) -> Sample | None:
    """None if the scan happened to catch too little."""
    views = random.choice(len(VIEWS), random.choice(VIEW_COUNTS, p=VIEW_SHARES), replace=False)
    sparse = random.random() < (0.12 if len(views) else 0.5)
    count = between(random, 150, 900) if sparse else between(random, 900, random.choice([6000, 30_000]))
    points = scanned(shape, views, int(count), random)  # none, of a sheet that is seen edge on
    if not len(points) or len(points := _uneven(points, shape, random)) < 60:
        return None
    # Mirrored half the time, and stretched too little to spoil the distances.
    warp = (
        np.diag(random.uniform(0.87, 1.15, 3) * random.choice([-1, 1], 3)) @ Rotation.random(None, random).as_matrix()
    )
    warp = warp @ square_axes(points @ warp).T
    points, queries = points @ warp, shape.queries[:QUERIES].astype(float) @ warp
    view = unit(VIEWS[views[0]] @ warp) if len(views) == 1 else None

    cell = cell_for(np.ptp(points, axis=0), spacing_of(points)) * random.uniform(0.88, 1.15)
    noise = min(
        random.choice([random.uniform(0, 0.003), random.uniform(0.002, 0.007), 0.012], p=[0.3, 0.62, 0.08]),
        MOST_NOISE * cell,
    )
    points = points + noise * random.normal(size=points.shape)
    if view is not None:
        points += noise * random.normal(size=(len(points), 1)) * view
    low, high = points.min(axis=0), points.max(axis=0)
    if random.random() < 0.25:
        reach = between(random, 0.05, 0.3)
        strays = random.uniform(low - reach, high + reach, (int(len(points) * between(random, 0.01, 0.5)) + 1, 3))
        points = np.concatenate([points, strays])
        if random.random() < 0.4:  # those that are left among few points widen the grid
            low, high = low - random.uniform(0, reach, 3), high + random.uniform(0, reach, 3)
            cell = cell_for(high - low, spacing_of(points))
    # The room for a missing side is drawn blindly, or the grid's edge would give the answer away.
    room = random.uniform(0, 10 * cell, (2, 3)) * (random.random((2, 3)) < (0.25 if 0 < len(views) < 4 else 0.04))
    grid = Grid.covering(low - room[0], high + room[1], cell)
    grid = Grid(grid.origin + random.uniform(-0.5, 0.5, 3) * cell, cell, grid.shape)

    anywhere = grid.origin + random.random((QUERIES // 10, 3)) * (np.array(grid.shape) - 1) * cell
    beyond = anywhere[(np.abs(anywhere @ np.linalg.inv(warp)) > np.abs(shape.points).max(axis=0) + 0.05).any(axis=1)]
    occupancy = np.r_[
        expit((GROWTH - shape.distances[:QUERIES].astype(float) / cell) / SOFTNESS), np.zeros(len(beyond))
    ]
    queries = np.concatenate([queries, beyond])
    held = grid.holds(queries)
    voxels = voxel_features(points, grid, view if random.random() < 0.5 else None)
    return Sample(voxels, grid.in_cells(queries[held]).astype("f4"), occupancy[held].astype("f4"))
