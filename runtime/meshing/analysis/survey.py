"""What can be seen from each side of a few of the cloud's points: the input of the scene classifier.

Each probe stands for a disc of surface, and has two sides. Arrays have a row for each side: first all those that the
normals point to, and then all the backs. Only `hints` depend on the cloud's pose, and nothing on its scale or origin.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...geometry.compiled.loops import compiled, each_in_parallel
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, unit
from .cloud import Cloud

PROBES = 2048  # a power of two
LINES = 8  # of sight through each probe
NEIGHBOURS = 8
SUMS = 11


@dataclass(frozen=True)
class Survey:
    rows: np.ndarray
    """The probes, as the cloud's rows."""
    normals: np.ndarray
    features: np.ndarray
    hints: np.ndarray
    """How each side lies to the file's Z, for where shape alone cannot say which way is up."""
    sights: np.ndarray
    """The side that each line of sight meets. Where it meets none, its weight is zero."""
    sight_weights: np.ndarray
    near: np.ndarray
    """The same side of neighbouring probes."""
    near_weights: np.ndarray

    @property
    def links(self) -> list[sparse.csr_array]:
        """Matrices that average over: what a side sees, what it sees close by, its neighbours, and its back."""
        backs = np.roll(np.arange(len(self.normals)), len(self.rows))[:, None]
        seen = (self.sights, self.sight_weights > 0), (self.sights, self.sight_weights)
        return [_averaging(*pair) for pair in (*seen, (self.near, self.near_weights), (backs, np.ones(backs.shape)))]


def survey_of(cloud: Cloud, count: int = PROBES) -> Survey:
    rows = np.unique(cloud.by_area(count)[1])
    centre = cloud.points[rows].mean(axis=0)
    size = np.sqrt(np.square(cloud.points[rows] - centre).sum(axis=1).mean())
    points, normals = (cloud.points[rows] - centre) / size, cloud.patches.normals[rows]
    radii = (np.sqrt(np.maximum(cloud.areas[rows], cloud.area / count)) / size).astype(np.float32)
    hits, distances, sums = _looked(points, normals, radii)

    def both(values: np.ndarray, sign: int = 1) -> np.ndarray:
        return np.concatenate([values, sign * values])

    count, facing, met = len(rows), both(normals, -1), np.isfinite(distances)
    lines = both(_lines(normals), -1)
    cosines, distances = dot(lines, normals[hits]) * met, np.where(met, distances, 8)
    closeness = met / (1 + distances / (2 * both(radii)[:, None]))
    seen = [met, closeness, np.log(distances) / 3, np.abs(cosines)]
    columns = [reduce(each) for each in seen for reduce in (lambda a: a.mean(1), lambda a: a.max(1), lambda a: a[:, 0])]

    gaps, near = (each[:, 1:] for each in KDTree(points).nearest(points, NEIGHBOURS + 1))
    chords = unit(points[near] - points[:, None])
    rises, returns = dot(chords, normals[:, None]), dot(chords, normals[near])
    parallel = dot(normals[near], normals[:, None])
    agreement = parallel - 2 * rises * returns
    columns += [both(each.mean(axis=1), -1) for each in (rises, rises**3)]
    spreads, axes = np.linalg.eigh(np.cov(points.T))
    density = np.log(cloud.means.counts[cloud.patches.near[rows]].mean(axis=1) / cloud.areas[rows])
    patches = cloud.patches.spreads[rows] + 1e-12
    alike = [np.abs(parallel).mean(1), np.abs(rises).mean(1), length(chords.mean(axis=1)), np.log(gaps.mean(1) / radii)]
    alike += [np.log(radii) / 2 + 1, length(points), (density - np.median(density)) / 2, *np.abs(normals @ axes).T]
    alike += [
        patches[:, 0] / patches[:, 1],
        patches[:, 1] / patches[:, 2],
        *np.sqrt(spreads.clip(0))[:, None].repeat(count, 1),
    ]
    columns += [*map(both, alike), dot(facing, both(points)), *np.sqrt(sums).T]

    hints = [facing[:, 2], both(points[:, 2]), both(normals[:, 2] ** 8)]
    hints += [np.full(2 * count, each) for each in (np.mean(normals[:, 2] ** 2), axes[2, 0] ** 8)]
    same = near + count * (agreement < 0)
    return Survey(
        rows,
        facing,
        np.stack(columns, axis=1, dtype=np.float32),
        np.stack(hints, axis=1, dtype=np.float32),
        hits + count * (cosines > 0),
        closeness.astype(np.float32),
        np.concatenate([same, (same + count) % (2 * count)]),
        both(np.square(agreement) * (1 - np.maximum(rises**2, returns**2))),
    )


def _averaging(columns: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    count, width = columns.shape
    values = (
        weights.ravel().astype(np.float32) / width,
        columns.ravel().astype(np.int32),
        np.arange(count + 1) * width,
    )
    return sparse.csr_array(values, (count, count))


def _lines(normals: np.ndarray) -> np.ndarray:
    """(n, LINES, 3): the normal, and a spiral round it that is spread as the light on a surface is."""
    across = unit(np.cross(normals, np.random.default_rng(0).normal(size=normals.shape)))
    sines, turns = np.sqrt(np.arange(LINES) / LINES), np.arange(LINES) * np.pi * (3 - np.sqrt(5))
    spiral = np.stack([sines * np.cos(turns), sines * np.sin(turns), np.sqrt(1 - sines**2)], axis=1)
    return (spiral @ np.stack([across, np.cross(normals, across), normals], axis=1)).astype(np.float32)


def _looked(points: np.ndarray, normals: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each side: the probes that its lines meet, how far off, and shares of all the probes by where they lie."""
    count, lines, discs = len(points), _lines(normals), np.array([*points.T, *normals.T, radii], np.float32)
    codes, sums = np.empty((2, count, LINES), np.int32), np.empty((2, count, SUMS), np.float32)
    each_in_parallel(lambda rows: _look(rows, discs, lines, codes, sums), np.array_split(np.arange(count), LINES))
    codes = codes.reshape(-1, LINES)
    return codes & (PROBES - 1), (codes & -PROBES).view(np.float32), sums.reshape(-1, SUMS) / count


@compiled
def _look(rows: np.ndarray, discs: np.ndarray, lines: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """All pairs. A distance's last bits are swapped for its disc's index, so that one plain minimum vectorises."""
    count, one, nothing = discs.shape[1], np.float32(1), np.float32(0)
    xs, ys, zs, us, vs, ws, radii = discs[0], discs[1], discs[2], discs[3], discs[4], discs[5], discs[6]
    ahead, behind = np.empty(count, np.float32), np.empty(count, np.float32)
    for probe in rows:
        x, y, z, u, v, w = xs[probe], ys[probe], zs[probe], us[probe], vs[probe], ws[probe]
        slack = radii[probe] / np.float32(4)
        for line in range(LINES):
            a, b, c = lines[probe, line, 0], lines[probe, line, 1], lines[probe, line, 2]
            for disc in range(count):
                i, j, k = xs[disc] - x, ys[disc] - y, zs[disc] - z
                reach = (i * us[disc] + j * vs[disc] + k * ws[disc]) / (a * us[disc] + b * vs[disc] + c * ws[disc])
                i, j, k = i - reach * a, j - reach * b, k - reach * c
                met = i * i + j * j + k * k < radii[disc] * radii[disc]
                ahead[disc] = reach if met & (reach > slack) else np.float32(np.inf)
                behind[disc] = -reach if met & (-reach > slack) else np.float32(np.inf)
            for side in range(2):
                bits, least = (behind if side else ahead).view(np.int32), np.int32(0x7FFFFFFF)
                for disc in range(count):
                    least = min(least, np.int32(np.int32(bits[disc] & np.int32(-PROBES)) | np.int32(disc)))
                codes[side, probe, line] = least
        for side in range(2):
            before = steep = close = nearby = depth = opposite = level = parallel = square = local = top = nothing
            sign = one - np.float32(2 * side)
            for disc in range(count):
                i, j, k = xs[disc] - x, ys[disc] - y, zs[disc] - z
                height, span = sign * (i * u + j * v + k * w), i * i + j * j + k * k
                cosine = u * us[disc] + v * vs[disc] + w * ws[disc]
                cosine *= cosine * cosine * cosine
                cosine *= cosine
                front = one if height > slack else nothing
                near, rise = one / (one + np.float32(25) * span), front * height
                before, close, nearby = before + front, close + front * near * near, nearby + front * near
                steep, depth, top = steep + rise * rise / (span + slack), depth + rise, top + rise * rise
                opposite, parallel, local = opposite + front * cosine, parallel + cosine, local + near * near
                level += cosine if abs(height) < slack else nothing
                square += one if cosine < np.float32(1e-7) else nothing
            close *= np.float32(count) / local
            totals = before, steep, close, nearby, depth, opposite, level, parallel, square, local, top
            for column in range(SUMS):
                sums[side, probe, column] = totals[column]
