"""Measuring what a cloud can tell: which points are strays, how dense and noisy the rest are, and its normals."""

import numpy as np
from pykdtree.kdtree import KDTree

from ..geometry.edges import dot, length, unit

NEIGHBOURS = 12
PROBES = 1500
STRAY_NEIGHBOURS = 4
LONELY_RATIO = 4.5
STRAY_CHANCE = 0.06
TIGHTEST_RATIO = 1.75
WALL_FLATNESS = 0.06
FAR_RATIO = 5.0
UNEVEN_RATIO = 3.0


def near_the_rest(points: np.ndarray) -> np.ndarray:
    """A mask that leaves out small, far clumps, such as a reflection. They would set the scale of everything."""
    distances = length(points - np.median(points, axis=0))
    return distances <= FAR_RATIO * np.quantile(distances, 0.97)


def not_strays(points: np.ndarray) -> np.ndarray:
    """A mask. The more points are plainly alone, the less lonely a point need be to count as a stray.

    A clean cloud therefore keeps the few, far-flung points of its thin legs.
    """
    reach = KDTree(points).query(points, k=STRAY_NEIGHBOURS + 1)[0][:, -1]
    usual = np.median(reach)
    doubtful = np.flatnonzero(reach > TIGHTEST_RATIO * usual)
    if len(doubtful):  # a thinly scanned wall is flat, and its points are all as lonely as each other
        _, spreads, _, near = _patches(points, points[doubtful])
        flat = spreads[:, 0] < WALL_FLATNESS * spreads[:, 1]
        wall = np.zeros(len(points), dtype=bool)
        wall[doubtful] = flat & (np.median(reach[near], axis=1) > reach[doubtful] / 2)
        wall[doubtful] |= wall[near].mean(axis=1) > 0.3
        reach[wall] = usual
    lonely = reach > LONELY_RATIO * usual
    if not lonely.any():
        return ~lonely
    # Within this radius, a point expects `STRAY_CHANCE` strays if they are spread over the cloud's ball.
    radius = np.ptp(points, axis=0).mean() * np.cbrt(STRAY_CHANCE / (4.2 * lonely.sum()))
    return reach <= np.clip(radius, TIGHTEST_RATIO * usual, LONELY_RATIO * usual)


def spacing_for(reach: np.ndarray) -> np.ndarray:
    """The point spacing at which a disc of radius `reach` holds `NEIGHBOURS` points."""
    return reach * np.sqrt(np.pi / NEIGHBOURS)


def spacing_and_noise(points: np.ndarray) -> tuple[float, float]:
    """Each is measured at the finest scale at which it means something, by thinning the cloud.

    Close up, scan lines and contour rings look like curves, and a dense noisy wall looks like a fog.
    """
    spacings: list[tuple[float, bool]] = []
    noises: list[tuple[float, bool]] = []
    count = len(points)
    while not spacings or count >= 150:
        reach, spreads, _, _ = _patches(points[:count], points[: min(count, PROBES)])
        across, narrow, wide = spreads.T
        spacings.append((float(spacing_for(np.asarray(np.quantile(reach, 0.6)))), np.median(narrow / wide) > 0.25))
        noises.append((np.sqrt(np.quantile(across, 0.15) / 7), np.quantile(across / (narrow + 1e-30), 0.25) < 0.3))
        if spacings[-1][1] and noises[-1][1]:
            break
        count //= 2
    spacing, noise = (next((value for value, valid in found if valid), found[0][0]) for found in (spacings, noises))
    # Where much of the surface is scanned far more thinly than most points suggest, that part sets the spacing.
    local = spacing_for(np.sort(KDTree(points).query(points[:8000], k=NEIGHBOURS + 1)[0][:, -1]))
    area = np.cumsum(np.square(local))
    by_area = local[np.searchsorted(area, 0.7 * area[-1])]
    return float(by_area if by_area > UNEVEN_RATIO * spacing else spacing), float(noise)


def fills_a_volume(points: np.ndarray) -> bool:
    """Whether a fair number of points are flat neither close up nor from afar, like foliage or fog."""
    scales = (_patches(points[:count], points[:500])[1] for count in (len(points), max(len(points) // 16, 1500)))
    return len(points) >= 1500 and all(np.quantile(each[:, 0] / (each[:, 1] + 1e-30), 0.25) > 0.37 for each in scales)


def trusted_normals(points: np.ndarray, normals: np.ndarray | None) -> np.ndarray | None:
    """Unit normals, zero where a point has none, if on the whole they agree with the flat parts of the cloud."""
    if normals is None:
        return None
    normals = np.where(np.isfinite(normals).all(axis=1, keepdims=True), normals, 0).astype(float)
    _, spreads, estimated, _ = _patches(points, points[:PROBES])
    given = unit(normals[: len(estimated)])
    flatness = spreads[:, 0] / (spreads[:, 1] + 1e-30)
    compared = (flatness <= np.median(flatness)) & (length(given) > 0.5)
    good = compared.sum() > len(given) / 5 and np.quantile(np.abs(dot(given, estimated))[compared], 0.25) > 0.8
    return unit(normals) if good else None


def _patches(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each centre's neighbourhood: its radius, three principal spreads, normal and points."""
    distances, near = KDTree(points).query(centres, k=NEIGHBOURS + 1)
    patches = points[near] - points[near].mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)
    return distances[:, -1], spreads.clip(0), axes[:, :, 0], near
