"""The small plane round each point: its normal, how well it fits, and the local spacing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import ZERO, least_axis, minus, plus, plus_square, put, row, scaled
from ...geometry.points.kdtree import KDTree
from .rows import thinned

NEIGHBOURS, CLOSE = 16, 8  # points, with the point itself: of a patch, and of one that spans little curvature
FLAT, ROUGH = 0.25, 0.35  # the roughness of a patch that is a piece of surface, and of one whose normal means little
PARALLEL = 0.9  # a cosine
SIGMAS = 2.5  # in noises: how far off its surface a point may lie
CHANCE_GAP = 1.6  # in spacings: about one place in 3,000 on a randomly sampled surface is farther from every point
HOLE = 1.5 * CHANCE_GAP  # among a million random points, chance hardly leaves one empty disc of this radius
RESOLVED = 2.5  # spacings across a wall, or from a tube's axis, with which its sides have normals of their own
SURVEYED = 2000  # patches: enough to tell what the rest are like
INNER = 7  # the patch whose bias is INNER_BIAS
LAYERED, LAYERED_SHARE = 0.02, 0.15  # a fall in roughness that curvature cannot explain, in so many patches
QUIET_SHARE = 0.25  # of the patches: these are taken to be flat, so that all their roughness is noise
QUIET_BIAS, INNER_BIAS = 0.76, 0.5  # that quantile of a patch's roughness, over the noise that causes it


@dataclass(frozen=True)
class Patches:
    near: np.ndarray
    """(n, NEIGHBOURS) indices, nearest first."""
    spacings: np.ndarray
    """The side of the square of surface that each point stands for."""
    centres: np.ndarray
    normals: np.ndarray
    """Of either sign."""
    spreads: np.ndarray
    """(n, 3) deviations: across the plane, and along its narrow and wide ways."""
    noise: float
    """The points' deviation from their surface, where that is flattest."""

    @cached_property
    def roughness(self) -> np.ndarray:
        """0 on a plane, and near 1 in a fog."""
        return self.spreads[:, 0] / (self.spreads[:, 1] + 1e-20)

    @cached_property
    def linearity(self) -> np.ndarray:
        """0 on a line, and near 1 on a surface."""
        return self.spreads[:, 1] / (self.spreads[:, 2] + 1e-20)

    def only(self, kept: np.ndarray, tree: KDTree, counts: np.ndarray) -> "Patches":
        """`tree` and `counts` are of the points that are kept. Those that have lost a neighbour are measured again."""
        near = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32).take(self.near.compress(kept, axis=0))
        spoilt = np.flatnonzero(near.min(axis=1) < 0)
        again, arrays = patches_of(tree, counts, tree.points[spoilt]) if len(spoilt) else None, {"near": near}
        arrays |= {
            name: getattr(self, name).compress(kept, axis=0) for name in ("spacings", "centres", "normals", "spreads")
        }
        for name, values in arrays.items() if again else ():
            values[spoilt] = getattr(again, name)
        return Patches(**arrays, noise=_noise_of(tree.points, counts, near, arrays["spreads"]))


def patches_of(tree: KDTree, counts: np.ndarray, centres: np.ndarray | None = None) -> Patches:
    """Round each of the tree's points, or each of `centres`. `counts` says how many points each stands for."""
    distances, near = tree.nearest(tree.points if centres is None else centres, NEIGHBOURS)
    points = tree.points.astype(np.float32, copy=False)
    middles, normals, spreads = planes_through(points, counts, near)
    spacings = distances[:, -1] * np.float32(np.sqrt(np.pi / (near.shape[1] - 1)))
    return Patches(near, spacings, middles, normals, spreads, _noise_of(points, counts, near, spreads))


def _noise_of(points: np.ndarray, counts: np.ndarray, near: np.ndarray, spreads: np.ndarray) -> float:
    wide, close = thinned(spreads)[:, 0], planes_through(points, counts, thinned(near)[:, :INNER].copy())[2][:, 0]
    if np.mean(close < LAYERED * wide) > LAYERED_SHARE:  # depths that were rounded lie in flat layers, and hide it
        return float(np.median(wide))
    return float(min(np.quantile(wide, QUIET_SHARE) / QUIET_BIAS, np.quantile(close, QUIET_SHARE) / INNER_BIAS))


def planes_through(
    points: np.ndarray, counts: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centres, normals, spreads = (np.empty((len(near), 3), np.float32) for _ in range(3))
    in_parallel(_fit_planes, len(near), points, counts, near, centres, normals, spreads)
    return centres, normals, spreads


@compiled
def _fit_planes(
    start: int, stop: int, points: np.ndarray, counts: np.ndarray, near: np.ndarray,
    centres: np.ndarray, normals: np.ndarray, spreads: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        origin, total, mean, matrix = row(points, near[index, 0]), 0.0, ZERO, (ZERO, ZERO)
        for place in range(near.shape[1]):
            other = near[index, place]
            offset, weight = minus(row(points, other), origin), np.sqrt(counts[other])
            total, mean, matrix = total + weight, plus(mean, offset, weight), plus_square(matrix, offset, weight)
        mean = scaled(mean, 1 / total)
        squares, normal = least_axis(plus_square(matrix, mean, -total))
        put(centres, index, plus(origin, mean, 1.0))
        put(normals, index, normal)
        for axis in range(3):
            spreads[index, axis] = np.sqrt(squares[axis] / total)
