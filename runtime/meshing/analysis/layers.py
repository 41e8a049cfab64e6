"""Finding thin walls: two close layers of points, which show which side of each is air.

Round each probe a quadric is fitted, and each neighbour is put on a layer before or behind it, in turns.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length
from .cloud import Cloud
from .patches import NEIGHBOURS, PARALLEL, SURVEYED
from .rows import thinned
from .strands import THICKEST

DISTINCT = 3.5  # half a wall over its layers' scatter. One noisy layer, cut in two, gives about 1.7
THINNEST_WALL = 0.002  # in cloud radii: closer layers are rounded coordinates
MOST = 0.8  # of the points: with so many on walls, the thing is made of walls


@dataclass(frozen=True)
class Walls:
    points: np.ndarray
    """Of the scan: no closer together than the wall is thick, so that each has neighbours on both layers."""
    middles: np.ndarray
    """For most of those, its place on the surface between the layers."""
    normals: np.ndarray
    """Of either sign, or zero if they are not known."""
    halves: np.ndarray
    """Of the wall's thickness there."""


@dataclass(frozen=True)
class _Fits:
    origins: np.ndarray
    frames: np.ndarray
    """Rows across the wall and along it, over the patch's radius."""
    terms: np.ndarray
    halves: np.ndarray
    scatters: np.ndarray


def walls_of(cloud: Cloud) -> Walls | None:
    """If most of the points are on walls.

    A patch must be wider than the wall is thick, and narrower than its bends, so ever fewer probes are tried.
    """
    probes = cloud.probes
    counts = [len(probes) >> 2 * level for level in range(4) if not level or len(probes) >> 2 * level > SURVEYED]
    found = [len(_fits(probes[:count], SURVEYED // NEIGHBOURS).halves) for count in counts]
    if max(found) < (1 - MOST) * SURVEYED // NEIGHBOURS:
        return None
    fits = _fits(probes[: counts[np.argmax(found)]], 2 * SURVEYED)
    # Two passes that are out of line also make layers, but those meet and part.
    usual = np.median(fits.halves)
    if np.mean(np.abs(fits.halves / usual - 1) < 1 / DISTINCT) < 0.5:
        return None
    gaps = KDTree(probes).nearest(thinned(probes, SURVEYED), 8 * NEIGHBOURS)[0][:, -1]
    # A ball that cuts both layers holds the points of two discs.
    crowd = 8 * NEIGHBOURS * usual**2 / (np.pi * max(np.median(gaps) ** 2 - 2 * usual**2, np.median(gaps) ** 2 / 2))
    points = probes[: int(len(probes) / max(2 * crowd, 1))]
    middles, normals, halves = _on(fits, points)
    if len(halves) < MOST * len(points):
        return None
    kept = _agreeing(middles, normals, halves)
    return Walls(points, middles[kept], normals[kept], halves[kept])


def one_layer(cloud: Cloud) -> Walls:
    """All the points as the middle of a wall, which is as thick as could have passed unseen."""
    half = min(max(DISTINCT * cloud.raw_noise, THINNEST_WALL), THICKEST / 2)
    points = cloud.means.coarser(half).points
    return Walls(points, points, np.zeros_like(points), np.full(len(points), half))


def _terms(local: np.ndarray) -> np.ndarray:
    u, v = local[..., 1], local[..., 2]
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1)


def _fits(points: np.ndarray, most: int) -> _Fits:
    """Round the first of the points: only those patches that have two distinct layers."""
    gaps, near = KDTree(points).nearest(points[:most], 2 * NEIGHBOURS)
    origins, reaches = points[near].mean(axis=1), gaps[:, -1].astype(float)
    offsets = points[near] - origins[:, None]
    frames = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)[1].swapaxes(1, 2) / reaches[:, None, None]
    local = offsets @ frames.swapaxes(1, 2)
    heights, terms = local[..., 0], _terms(local)
    solver = np.linalg.solve(terms.swapaxes(1, 2) @ terms + 1e-9 * np.eye(6), terms.swapaxes(1, 2))

    def unexplained(values: np.ndarray) -> np.ndarray:
        return values - (terms @ (solver @ values[..., None]))[..., 0]

    rises = bumps = unexplained(heights)
    for _ in range(4):
        sides = np.sign(rises)
        mixed = unexplained(sides)
        halves = dot(bumps, mixed) / (dot(mixed, mixed) + 1e-9)
        errors = bumps - halves[:, None] * mixed
        rises = errors + halves[:, None] * sides
    quadrics = (solver @ (heights - halves[:, None] * sides)[..., None])[..., 0]
    halves, scatters = halves * reaches, errors.std(axis=1, ddof=7) * reaches
    # Both layers must cover the patch: a quadric would explain most of a step, or of a few strays.
    good = (
        (halves > DISTINCT * scatters)
        & (mixed.var(axis=1) > 0.5)
        & (2 * halves > THINNEST_WALL)
        & (2 * halves < THICKEST)
    )
    if good.any():  # a patch whose points were put on the wrong layers is unlike those round it
        rows = np.flatnonzero(good)
        around = rows[KDTree(origins[rows]).nearest(origins[rows], NEIGHBOURS)[1]]
        good[rows] = np.abs(halves[rows] / np.median(halves[around], axis=1) - 1) < 0.5 / DISTINCT
        good[rows] &= scatters[rows] < 2 * np.median(scatters[around], axis=1) + halves[rows] / NEIGHBOURS
    return _Fits(origins[good], frames[good], quadrics[good], halves[good], scatters[good])


def _on(fits: _Fits, points: np.ndarray) -> list[np.ndarray]:
    """The middles, normals and halves of the points that lie on a nearby patch's layers, as those in a fold do too."""
    near, rows = KDTree(fits.origins).nearest(points, 2 * NEIGHBOURS)[1], np.arange(len(points))
    tolerance, found = DISTINCT * np.median(fits.scatters) + np.median(fits.halves) / NEIGHBOURS, []
    for patches in near.T:
        patches = patches[rows]
        frames, terms, halves = fits.frames[patches], fits.terms[patches], fits.halves[patches]
        local = dot(frames, (points[rows] - fits.origins[patches])[:, None])
        _, u, v = local.T
        slopes = (
            terms[:, 1] + 2 * terms[:, 3] * u + terms[:, 4] * v,
            terms[:, 2] + terms[:, 4] * u + 2 * terms[:, 5] * v,
        )
        normals = frames[:, 0] - slopes[0][:, None] * frames[:, 1] - slopes[1][:, None] * frames[:, 2]
        heights = (local[:, 0] - dot(_terms(local), terms)) / length(normals)
        normals /= length(normals)[:, None]
        on = np.abs(np.abs(heights) - halves) < tolerance
        found.append(((points[rows] - normals * (np.sign(heights) * halves)[:, None])[on], normals[on], halves[on]))
        rows = rows[~on]
    return [np.concatenate(each) for each in zip(*found, strict=True)]


def _agreeing(middles: np.ndarray, normals: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """A mask without the points that lay on a layer by chance, as on a rim: few others share their middle."""
    near = KDTree(middles).nearest(middles, NEIGHBOURS)[1]
    offsets, facing = middles[:, None] - middles[near], normals[near]
    cosines = dot(facing, normals[:, None])
    heights = np.abs(dot(offsets, normals[:, None] + facing * np.sign(cosines)[..., None])) / 2
    alike, across = (heights < halves[:, None] / 2) & (np.abs(cosines) > PARALLEL), np.abs(cosines) < 0.5
    # In a fold, the outer layer runs on past the middle of the wall that it meets.
    inwards = (offsets * alike[..., None]).sum(axis=1) / alike.sum(axis=1)[:, None]
    past = across & (dot(offsets, facing) * dot(offsets - inwards[:, None], facing) < 0)
    return (alike.mean(axis=1) > 1 / DISTINCT) & (2 * past.sum(axis=1) <= across.sum(axis=1))
