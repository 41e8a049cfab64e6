"""Following a motion by stretching each axis, more here and less there. What was level or plumb stays so.

Where a circle lies, its axes stretch evenly and alike, so it stays round (after Kraevoy and others, 2008).
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve

from ...geometry.vectors import dot, sums_by
from .structure import Structure

CELLS = 40  # along each axis
SLOPES = (0.55, 1.8)
SMOOTHNESS, STEADINESS = 4e-4, 1e-5
TILTED = 0.25  # of a circle's width: with more depth than this it involves all three axes
FLATTENINGS, FLAT_ENOUGH = 30, 2e-5
Warp = Callable[[np.ndarray], np.ndarray]


def stretched(structure: Structure, starts: np.ndarray, ends: np.ndarray, is_turned: bool) -> np.ndarray:
    """Its vertices, moved about as `starts` move to `ends`. A turned shape also swells about its axis."""
    warp = (_swelling if is_turned else _axis_warp)(structure, starts, ends)
    return _rejoined(structure, _flattened(structure.flats, warp(structure.vertices)), warp)


def _axis_warp(structure: Structure, starts: np.ndarray, ends: np.ndarray) -> Warp:
    used = structure.vertices[structure.faces.ravel()]
    knots = np.linspace(used.min(axis=0) - 1e-6, used.max(axis=0) + 1e-6, CELLS + 1).T
    lengths = (starts[..., None] - knots[:, :-1]).clip(0, np.diff(knots)).swapaxes(0, 1)
    lengths, wanted = lengths - lengths.mean(axis=1, keepdims=True), (ends - ends.mean(axis=0)).T
    changes = np.diff(np.eye(CELLS), axis=0)
    # Both terms are in the same units, however short an axis is.
    weights = np.ptp(knots, axis=1)[:, None, None] ** 2 + 1e-3
    system = lengths.swapaxes(1, 2) @ lengths / len(starts) + weights * (
        SMOOTHNESS * changes.T @ changes + STEADINESS * np.eye(CELLS)
    )
    pull = (wanted[:, None] @ lengths)[:, 0] / len(starts) + STEADINESS * weights[:, 0]
    tied = _tied_cells(structure.circles, knots)
    slopes = tied @ np.linalg.solve(tied.T @ sparse.block_diag(list(system)) @ tied, tied.T @ pull.ravel()).clip(
        *SLOPES
    )
    moved = np.cumsum(np.c_[np.zeros(3), slopes.reshape(3, CELLS) * np.diff(knots)], axis=1)
    moved -= moved[:, -1:] / 2
    return lambda places: np.stack(list(map(np.interp, places.T, knots, moved)), axis=1)


def _tied_cells(circles: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(3 * CELLS, groups): cells that one circle crosses share a slope."""
    lows, highs = circles[:, 0, :, None], circles[:, 1, :, None]
    involved = highs - lows > TILTED * (highs - lows).max(axis=1, keepdims=True)
    crossed = sparse.csr_array(
        (involved & (lows < knots[:, 1:]) & (highs > knots[:, :-1])).reshape(-1, 3 * CELLS), dtype=float
    )
    count, groups = connected_components(crossed.T @ crossed)
    return np.eye(count)[groups]


def _swelling(structure: Structure, starts: np.ndarray, ends: np.ndarray) -> Warp:
    rise, levels = _axis_warp(structure, starts, ends), np.linspace(-1, 1, CELLS)
    nearness = np.exp(-(((levels[:, None] - starts[:, 2]) / 0.15) ** 2))
    before, after = (np.hypot(*each[:, :2].T) for each in (starts, ends))
    swells = ((nearness @ (before * after) + 1e-3) / (nearness @ before**2 + 1e-3)).clip(*SLOPES)
    return lambda places: np.c_[places[:, :2] * np.interp(places[:, 2:], levels, swells), rise(places)[:, 2]]


def _flattened(flats: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """A slanted face warps if its corners lie in different cells. Each vertex goes to where its planes meet."""
    regions, members = flats.T
    for _ in range(FLATTENINGS * bool(len(flats))):
        offsets = vertices[members] - (sums_by(regions, vertices[members]) / np.bincount(regions)[:, None])[regions]
        normals = np.linalg.eigh(_outer_sums(regions, offsets, 0))[1][regions, :, 0]
        if np.abs(heights := dot(offsets, normals)).max() < FLAT_ENOUGH:
            break
        stiffness = _outer_sums(members, normals, len(vertices)) + 0.05 * np.eye(3)
        vertices = (
            vertices
            - np.linalg.solve(stiffness, sums_by(members, heights[:, None] * normals, len(vertices))[..., None])[..., 0]
        )
    return vertices


def _outer_sums(labels: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    return sums_by(labels, (vectors[:, :, None] * vectors[:, None]).reshape(-1, 9), count).reshape(-1, 3, 3)


def _rejoined(structure: Structure, moved: np.ndarray, warp: Warp) -> np.ndarray:
    """A large face stays straight where the warp curves, so each piece follows the faces that it touches."""
    faces, shares = structure.contacts
    if not len(faces):
        return moved
    before, after = (
        np.einsum("ksc,kscd->ksd", shares, each[structure.faces[faces]]) for each in (structure.vertices, moved)
    )
    slips = after - warp(before.reshape(-1, 3)).reshape(after.shape)
    (one, other), gaps, count = structure.pieces.of_faces[faces].T, slips[:, 1] - slips[:, 0], structure.pieces.count
    system = laplacian(structure.touching) + sparse.diags_array(1e-6 + 1e-3 * structure.areas)
    return (
        moved
        + spsolve(system.tocsc(), sums_by(one, gaps, count) - sums_by(other, gaps, count))[structure.pieces.of_vertices]
    )
