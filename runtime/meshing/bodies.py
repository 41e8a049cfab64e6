"""The solid that the occupancy network sees in a cloud: for few points, thin parts or a missing side."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..errors import HyperFlowError
from ..geometry.alignment import square_axes
from ..geometry.contouring import Contour, contour
from ..geometry.edges import length, unit
from ..geometry.pieces import Pieces, renumbered
from ..geometry.search import Search
from ..model.occupancy import GROWTH, SOFTNESS, OccupancyNetwork
from ..model.voxels import MARGIN, Grid, cell_for, spacing_of, voxel_features
from .cloud import Cloud
from .effort import Effort

B = dict(C=1.0, L=0.0, M=0)
MOST_POINTS = 30_000  # as in training
FINE = 0.45  # in cells: the surface's own grid, which must not step over a grown sheet
GROWN_BY, MOST_GROWTHS = 6, 2  # in cells: the room added on a side at which the body reaches the grid's edge
LEAST_ACROSS, MOST_CELLS = 6, 600  # cells across a long, thin cloud, and along it
CRUMB = 0.004  # of the points: a separate piece with fewer is left out
MIRRORS = np.array([[1, 1, 1], [-1, -1, -1], [1, -1, -1], [-1, 1, 1], [-1, 1, -1], [1, -1, 1], [-1, -1, 1], [1, 1, -1]])


def body_of(cloud: Cloud, underside: np.ndarray, network: OccupancyNetwork, effort: Effort) -> tuple[Contour, float]:
    """The surface, and how far it has been grown beyond the true one. `underside` are points to add on a base."""
    axes = square_axes(
        np.random.default_rng(0).permutation(cloud.points[:: len(cloud.points) // 5000 + 1]).astype(float)
    )
    points = np.concatenate([cloud.with_strays.at_most(MOST_POINTS).points, underside]) @ axes.T
    trusted = np.concatenate([cloud.points[:: len(cloud.points) // MOST_POINTS + 1], underside]) @ axes.T
    view = np.average(cloud.means.views, axis=0, weights=cloud.means.counts) @ axes.T
    low, high = trusted.min(axis=0), trusted.max(axis=0)
    extent, cell = high - low, cell_for(high - low, spacing_of(trusted), np.sqrt(effort.fineness)) * B["C"]
    cell = max(min(cell, max(extent[1] / LEAST_ACROSS, cloud.spacing / 2)), extent[0] / MOST_CELLS)
    for growths in reversed(range(MOST_GROWTHS + 1)):
        grid = Grid.covering(low, high, cell)
        codes = _codes(network, points, grid, unit(view) if length(view) > 0.8 else None, B["M"] or effort.mirrors)
        nodes = np.indices(grid.shape).reshape(3, -1).T
        inside = (_logits(network, codes, nodes) > 0).reshape(grid.shape)
        cramped = np.array([[inside.take(end, axis).any() for axis in range(3)] for end in (0, -1)])
        if not (growths and cramped.any()):
            break
        low = np.where(cramped[0], grid.origin - (GROWN_BY - MARGIN) * cell, low)
        high = np.where(cramped[1], grid.origin + (np.array(grid.shape) + GROWN_BY - MARGIN) * cell, high)
    # Sheets may lie between the nodes, but there are points on those.
    places = grid.in_cells(trusted[:: len(trusted) // 4000 + 1])
    seeds = [places + step for step in GROWTH * np.concatenate([np.eye(3), -np.eye(3)])]
    seeds += [np.argwhere(np.diff(inside, axis=0)) + np.array([share, 0, 0]) for share in (0.2, 0.5, 0.8)]
    fine = FINE / min(effort.fineness, 1)
    found = _supported(contour(partial(_field, network, codes), np.concatenate(seeds), fine), grid.in_cells(trusted))
    vertices, refuge = ((each * cell + grid.origin) @ axes for each in (found.vertices, found.refuge))
    return replace(found, vertices=vertices, refuge=refuge), GROWTH * cell


@torch.no_grad()
def _codes(
    network: OccupancyNetwork, points: np.ndarray, grid: Grid, view: np.ndarray | None, mirrors: int
) -> torch.Tensor:
    middle = grid.origin + (np.array(grid.shape) - 1) * grid.cell / 2
    voxels = [
        voxel_features(middle + (points - middle) * each, grid, None if view is None else view * each)
        for each in MIRRORS[:mirrors]
    ]
    return network(network.stem.weight.new_tensor(np.array(voxels)))


@torch.no_grad()
def _logits(network: OccupancyNetwork, codes: torch.Tensor, places: np.ndarray) -> np.ndarray:
    """The mean over the mirror images."""
    middle, logits = (np.array(codes.shape[1:4]) - 1) / 2, np.zeros(len(places), np.float32)
    for start in range(0, len(places), 8192):  # so many stay in the processor's cache
        part = slice(start, start + 8192)
        for code, mirror in zip(codes, MIRRORS, strict=False):
            logits[part] += (
                network.logits(code, code.new_tensor(middle + (places[part] - middle) * mirror)).cpu().numpy()
            )
    return logits / len(codes) - B["L"]


def _field(network: OccupancyNetwork, codes: torch.Tensor, places: np.ndarray) -> np.ndarray:
    middle, planes = (np.array(codes.shape[1:4]) - 1) / 2, np.zeros((len(places), 5), np.float32)
    planes[:, 3] = np.maximum(
        -SOFTNESS * _logits(network, codes, places), (np.abs(places - middle) - middle).max(axis=1)
    )
    return planes


def _supported(found: Contour, places: np.ndarray) -> Contour:
    """Without cavities, or pieces with next to no points on them. All is in cells."""
    if not len(found.faces):
        raise HyperFlowError("The points are too few or too scattered to show a surface.")
    pieces, (gaps, nearest) = Pieces(found.vertices, found.faces), Search(found.vertices).nearest(places)
    support = np.bincount(pieces.of_vertices[nearest[gaps < 1]], minlength=pieces.count) * (pieces.volumes > 0)
    used, faces = renumbered(found.faces[(support >= min(max(CRUMB * len(gaps), 4), support.max()))[pieces.of_faces]])
    return Contour(found.vertices[used], faces, found.pinned[used], found.refuge[used])
