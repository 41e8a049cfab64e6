"""What the points alone say about space: where a ball rolled over them from outside can and cannot go."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree
from scipy import ndimage, sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from ..geometry.edges import length
from ..geometry.grid import Grid, outer_part
from .cloud import Cloud
from .evidence import NEIGHBOURS, spacing_for

# These lengths are in point spacings.
BALL = 2.1  # about one place in a million on a randomly sampled surface lets it through
MARGIN = 0.7
LONGEST_LINK, LONGEST_TWIG = 5.0, 1.0

MAX_WIDENING = 2.5
RIDGE_SLOPE = 0.68
COARSEST_CELL = 0.018


@dataclass(frozen=True)
class Wrap:
    grid: Grid
    ball: float
    solid: np.ndarray
    """The cells that the ball cannot reach, and sheets that it can reach only from both sides at once."""
    clear: np.ndarray
    """The cells that it reaches with a margin."""
    backed: np.ndarray
    """For each point, whether the points themselves enclose a body right behind it."""
    to_points: np.ndarray
    links: np.ndarray
    """Points along the shortest links that join the cloud up. They keep thin parts whole."""
    link_ends: np.ndarray


def wrap(cloud: Cloud, max_cells: int) -> Wrap:
    points, spacing = cloud.points, cloud.spacing
    volume = np.prod(np.ptp(points, axis=0) + 3 * BALL * spacing + 0.08)
    cell = max(min(spacing / 2, COARSEST_CELL), float(np.cbrt(volume / max_cells)))
    ball = max(BALL * spacing + cell / 2, 2.2 * cell)
    grid = Grid.around(points, 1.5 * ball, cell)

    distances, near = KDTree(points).query(points, k=NEIGHBOURS + 1)
    links, link_ends, linked = _links(points, distances, near, cell, spacing)
    # Scanners sample slanted surfaces thinly, and there the ball must be larger.
    local_spacing = spacing_for(distances[:, -1][near].mean(axis=1))
    radii = ball * (local_spacing / spacing / 1.1).clip(1, MAX_WIDENING)
    balls = np.zeros(grid.shape, np.float32)
    balls[grid.cells_of(links)] = radii[link_ends].mean(axis=1)
    balls[grid.cells_of(points[linked])] = radii[linked]
    to_points, nearest = grid.distances(balls > 0)
    balls = balls[tuple(nearest)]

    free = to_points > balls
    free[[0, -1]] = free[:, [0, -1]] = free[:, :, [0, -1]] = True
    depth = grid.distances(outer_part(free))[0]
    ridge = (sum(np.square(slope) for slope in np.gradient(depth, cell)) < RIDGE_SLOPE**2) & (depth > 0) & ~free
    solid = (depth > balls - 0.1 * spacing) | ridge | (to_points == 0)
    clear = ~solid & (ndimage.gaussian_filter(balls - depth, spacing / cell, truncate=2) > MARGIN * spacing)
    # Among few points the model's sheet may run cells away from theirs, and carving it would leave pinholes.
    clear &= ~ndimage.maximum_filter(ridge, 2 * max(round(spacing / cell - 2.5), 0) + 1)
    backed = grid.near(depth > balls + 0.7 * spacing, ball)[grid.cells_of(points)]
    return Wrap(grid, ball, solid, clear, backed, to_points, links, link_ends)


def _links(
    points: np.ndarray, distances: np.ndarray, near: np.ndarray, cell: float, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points along the links, the ends of each one's link, and a mask of the cloud's points that have a link."""
    starts = np.arange(len(points) + 1) * near.shape[1]
    tree = minimum_spanning_tree(
        sparse.csr_array((distances.ravel(), near.ravel(), starts), (len(points),) * 2)
    ).tocoo()
    ends = np.stack([tree.row, tree.col], axis=1)
    # A long link to a dead end most likely leads to a stray, and would grow a hair.
    dead_end = (np.bincount(ends.ravel())[ends] == 1).any(axis=1)
    kept = tree.data < np.where(dead_end, LONGEST_TWIG, LONGEST_LINK) * spacing
    linked = np.bincount(ends[kept].ravel(), minlength=len(points)) > 0
    ends = ends[kept & (tree.data > cell)]
    steps = np.ceil(2 * length(points[ends[:, 0]] - points[ends[:, 1]]) / cell).astype(int)
    shares = (np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)) / np.repeat(steps, steps)
    ends = np.repeat(ends, steps, axis=0)
    return points[ends[:, 0]] + shares[:, None] * (points[ends[:, 1]] - points[ends[:, 0]]), ends, linked
