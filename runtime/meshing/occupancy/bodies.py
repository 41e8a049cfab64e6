"""The solid that the occupancy network sees in a cloud: for few points, thin parts or a missing side."""

from dataclasses import replace

import numpy as np

from ...errors import HyperFlowError
from ...geometry.meshes.components import Components, renumbered
from ...geometry.meshes.contouring import Contour, contour
from ...geometry.points.axes import square_axes
from ...geometry.points.kdtree import KDTree, spacing_of
from ...model.occupancy import GROWTH, SOFTNESS, OccupancyNetwork
from ...model.voxels import MARGIN, Grid, cell_for
from ..analysis.averaging import VoxelCloud
from ..analysis.cloud import Cloud
from ..analysis.rows import CRUMB, thinned
from ..effort import Effort
from .guesses import Guesses
from .logits import OccupancyLogits

MOST_POINTS = 30_000  # as in training
UNEVEN = 4.0  # in usual spacings: that of the thinnest fifth of the area
FINE = 0.45  # in cells: the surface's own grid, which must not step over a grown sheet
GROWN_BY, MOST_GROWTHS = 6, 2  # in cells: the room added on a side at which the body reaches the grid's edge
LEAST_ACROSS, MOST_CELLS = 6, 600  # cells across a long, thin cloud, and along it


def body_of(
    cloud: Cloud, underside: np.ndarray, view: np.ndarray | None, network: OccupancyNetwork, effort: Effort
) -> tuple[Contour, float]:
    """The surface, and how far it has been grown beyond the true one. `underside` are points to add on a base."""
    probes = np.random.default_rng(0).permutation(thinned(cloud.points))
    axes = square_axes(probes.astype(float))
    points, trusted, known = (
        np.concatenate([each, underside]) @ axes.T
        for each in (_evened(cloud.with_outliers, cloud), _evened(cloud.means, cloud), cloud.points)
    )
    spacings = np.r_[np.sqrt(cloud.areas), np.full(len(underside), spacing_of(underside) if len(underside) else 0)]
    # A few far specks would coarsen the grid. If the body runs on beyond these bounds, they grow.
    low, high = np.quantile(known, [CRUMB / 2, 1 - CRUMB / 2], axis=0)
    room = (high - low).max() / 4
    low, high = np.maximum(trusted.min(axis=0), low - room), np.minimum(trusted.max(axis=0), high + room)
    extent, cell = high - low, cell_for(high - low, spacing_of(trusted), effort.network_fineness)
    cell = max(min(cell, max(extent[1] / LEAST_ACROSS, cloud.spacing / 2)), extent[0] / MOST_CELLS)
    for _ in range(MOST_GROWTHS + 1):
        grid = Grid.covering(low, high, cell)
        logits = OccupancyLogits(network, points, grid, None if view is None else view @ axes.T, effort.mirrors)
        guesses = Guesses(logits.at_nodes, grid.in_cells(known), spacings / cell)
        cramped = np.array([[guesses.inside.take(end, axis).any() for axis in range(3)] for end in (0, -1)])
        if not cramped.any():
            break
        low = np.where(cramped[0], grid.origin - (GROWN_BY - MARGIN) * cell, low)
        high = np.where(cramped[1], grid.origin + (np.array(grid.shape) + GROWN_BY - MARGIN) * cell, high)
    places = grid.in_cells(trusted)
    found = _supported(_contour(logits, guesses, places, FINE / min(effort.fineness, 1)), grid.in_cells(thinned(known)))
    vertices, refuge = ((each * cell + grid.origin) @ axes for each in (found.vertices, found.refuge))
    return replace(found, vertices=vertices, refuge=refuge), GROWTH * cell


def _evened(means: VoxelCloud, cloud: Cloud) -> np.ndarray:
    """With the dense parts averaged down, beside which the network would take a thin one for strays."""
    order = np.argsort(cloud.areas)
    thin = float(np.sqrt(cloud.areas[order[np.searchsorted(cloud.areas[order].cumsum(), 0.8 * cloud.area)]]))
    return (means.coarser(thin / 2) if thin > UNEVEN * cloud.spacing else means).at_most(MOST_POINTS).points


def _contour(logits: OccupancyLogits, guesses: Guesses, points: np.ndarray, fine: float) -> Contour:
    middle = (np.array(guesses.inside.shape) - 1) / 2

    def field(places: np.ndarray) -> np.ndarray:
        planes, beyond = np.zeros((len(places), 5), np.float32), (np.abs(places - middle) - middle).max(axis=1)
        planes[:, 3] = np.maximum(SOFTNESS * (guesses.refusals(places) - logits.at(places)), beyond)
        return planes

    # Sheets may lie between the nodes, but there are points on those.
    seeds = [points[:: len(points) // 4000 + 1] + step for step in GROWTH * np.concatenate([np.eye(3), -np.eye(3)])]
    seeds += [np.argwhere(np.diff(guesses.inside, axis=0)) + np.array([share, 0, 0]) for share in (0.2, 0.5, 0.8)]
    return contour(field, np.concatenate(seeds), fine)


def _supported(found: Contour, places: np.ndarray) -> Contour:
    """Without cavities, or pieces with next to no points on them. All is in cells."""
    if not len(found.faces):
        raise HyperFlowError("The points are too few or too scattered to show a surface.")
    pieces, (gaps, nearest) = Components(found.vertices, found.faces), KDTree(found.vertices).nearest(places)
    support = np.bincount(pieces.of_vertices[nearest[gaps < 1]], minlength=pieces.count) * (pieces.volumes > 0)
    used, faces = renumbered(found.faces[(support >= min(max(CRUMB * len(gaps), 4), support.max()))[pieces.of_faces]])
    return Contour(found.vertices[used], faces, found.pinned[used], found.refuge[used])
