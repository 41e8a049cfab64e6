"""The curve skeleton of strands: a graph along their axes, with a radius at each node."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, spatial
from scipy.sparse.csgraph import minimum_spanning_tree

from ...geometry.points.graphs import smoothed
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, sums_by, unit
from ..analysis.layers import MOST
from ..analysis.orienting import LINKS
from ..analysis.patches import CHANCE_GAP, FLAT, patches_of, planes_through
from ..analysis.strands import LINE, THICKEST, Strands

ROUNDS, MOST_CONTRACTIONS = 5, 60


@dataclass(frozen=True)
class Skeleton:
    nodes: np.ndarray
    radii: np.ndarray
    edges: np.ndarray

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), minlength=len(self.nodes))

    @property
    def links(self) -> sparse.csr_array:
        """How much each node heeds each neighbour: a twig says little of its trunk."""
        starts, ends = self.edges.ravel(), self.edges[:, ::-1].ravel()
        heed = np.minimum(self.radii[ends] / self.radii[starts], 1) ** 2
        return sparse.csr_array((heed, (starts, ends)), (len(self.nodes),) * 2)


def skeleton_of(strands: Strands, points: np.ndarray) -> Skeleton:
    """It is fitted to `points`, which may be finer than the strands' own."""
    patches = patches_of(KDTree(strands.points), np.ones(len(strands.points), "f4"))
    spacing = float(np.median(patches.spacings))
    links = _links(strands.points, patches.near, 2 * CHANCE_GAP * spacing)
    axes = _contracted(strands.points, links, patches.near, patches.noise if strands.fuzzy else THICKEST)
    radii = links @ (links @ length(strands.points - axes))
    reaches = CHANCE_GAP * np.maximum(radii, spacing)
    rows = _covering(axes, reaches, np.argsort(-radii))
    owners = KDTree(axes[rows]).nearest(axes)[1][:, 0]
    nodes = sums_by(owners, strands.points, len(rows)) / np.bincount(owners, minlength=len(rows)).clip(1)[:, None]
    edges = _edges(nodes, reaches[rows].astype(float), owners[patches.near[:, :LINKS]])
    skeleton = _pruned(Skeleton(nodes, radii[rows].astype(float) + patches.noise / 2, edges))
    if not len(skeleton.edges):
        return skeleton
    cover = spacing**2 * (1 if strands.fuzzy else np.sqrt(2))  # a patch wraps round a tube, and understates its area
    for _ in range(2 * ROUNDS):
        skeleton = _refitted(skeleton, strands.points, cover)
    # Points that show a surface are on a thick strand's skin, however badly that fits.
    resolved = smoothed(patches.roughness, patches.near) < FLAT * (smoothed(patches.linearity, patches.near) > LINE)
    scatters = np.where(resolved & (patches.spacings < CHANCE_GAP * spacing), THICKEST, 2 * patches.noise)
    skeleton = _withered(skeleton, strands.points, scatters, spacing / 4)
    ends, _, _, misses = _misses(skeleton, strands.points)
    loose = misses > np.maximum(skeleton.radii[ends].max(axis=1), scatters.clip(spacing / 2))
    skeleton = _sprouted(skeleton, strands.points[loose], spacing)
    for _ in range(ROUNDS):
        skeleton = _refitted(skeleton, points, cover * len(strands.points) / len(points))
    return skeleton


def _withered(skeleton: Skeleton, points: np.ndarray, scatters: np.ndarray, thinnest: float) -> Skeleton:
    """With the nodes made thin whose points are not on their skin: those were drawn round several loose twigs."""
    ends, _, _, misses = _misses(skeleton, points)
    on_skin = np.abs(misses) < scatters
    votes = np.bincount(ends.ravel(), (on_skin - MOST).repeat(2), len(skeleton.nodes))
    doubtful, (starts, ends) = votes + skeleton.links @ votes < 0, skeleton.links.tocoo().coords
    radii = np.where(doubtful, np.minimum(skeleton.radii, thinnest), skeleton.radii)
    for _ in range(2):  # a fork is not round, but it is as thick as the sound strands that meet in it
        beside = radii.copy()
        np.maximum.at(beside, starts, radii[ends])
        radii = np.minimum(skeleton.radii, beside)
    return Skeleton(skeleton.nodes, radii, skeleton.edges)


def _sprouted(skeleton: Skeleton, loose: np.ndarray, spacing: float) -> Skeleton:
    """With the short twigs and the tips that contraction drew in."""
    if not len(loose):
        return skeleton
    rows, old = _covering(loose, np.full(len(loose), spacing), np.arange(len(loose))), len(skeleton.nodes)
    owners = KDTree(loose[rows]).nearest(loose)[1][:, 0]
    nodes = np.concatenate([skeleton.nodes, sums_by(owners, loose) / np.bincount(owners)[:, None]])
    gaps, near = KDTree(nodes).nearest(nodes[old:], LINKS)
    starts, ranks = np.nonzero(gaps < THICKEST / 2)
    ends = np.concatenate([skeleton.edges, np.c_[old + starts, near[starts, ranks]]])
    costs = np.r_[np.full(len(skeleton.edges), 1e-9), gaps[starts, ranks]]
    edges = np.transpose(minimum_spanning_tree(sparse.coo_array((costs, ends.T), (len(nodes),) * 2)).nonzero())
    radii = np.r_[skeleton.radii, np.full(len(rows), spacing / 4)]
    # One point by itself makes no twig.
    lone = np.r_[np.zeros(old, bool), np.bincount(owners) == 1] & (
        np.bincount(edges.ravel(), minlength=len(nodes)) == 1
    )
    new = edges[(edges.max(axis=1) >= old) & ~(lone[edges].any(axis=1) & (edges.min(axis=1) < old))]
    return Skeleton(nodes, radii, np.concatenate([skeleton.edges, new]))


def _links(points: np.ndarray, near: np.ndarray, longest: float) -> sparse.csr_array:
    """The matrix that averages neighbours. One-way links would draw a trunk's skin into threads."""
    starts, ranks = np.nonzero(length(points[near] - points[:, None]) < longest)
    links = sparse.csr_array((np.ones(len(starts), "f4"), (starts, near[starts, ranks])), (len(points),) * 2)
    links = links + links.T
    return sparse.diags_array(1 / links.sum(axis=1)) @ links


def _contracted(points: np.ndarray, links: sparse.csr_array, near: np.ndarray, farthest: float) -> np.ndarray:
    """Laplacian contraction (Cao et al., 2010): each point moves to its neighbours' mean until they lie in a line."""
    axes, counts = links @ points, np.ones(len(points), "f4")
    for _ in range(MOST_CONTRACTIONS):
        spreads = planes_through(axes, counts, near)[2]
        moving = (links @ (spreads[:, 1] / (spreads[:, 2] + 1e-20)) > FLAT) & (length(axes - points) < farthest)
        if moving.mean() < 0.01:
            break
        for _ in range(2):
            axes += moving[:, None] * (links @ axes - axes)
    return axes


def _covering(places: np.ndarray, reaches: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Rows, taken in `order`, of which none is within the reach of an earlier one."""
    tree, covered, rows = spatial.KDTree(places), np.zeros(len(places), bool), []
    for row in order:
        if not covered[row]:
            covered[tree.query_ball_point(places[row], reaches[row])] = True
            rows.append(row)
    return np.array(rows)


def _edges(nodes: np.ndarray, reaches: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A spanning tree, and the links that close its wide loops, as in a lattice.

    `owners` are the nodes of each point and of its neighbours. Short gaps between the points are bridged too.
    """
    shape, (gaps, near) = (len(nodes),) * 2, KDTree(nodes).nearest(nodes, LINKS)
    touching = sparse.coo_array((np.ones(owners.size), (owners[:, 0].repeat(owners.shape[1]), owners.ravel())), shape)
    starts, ranks = np.nonzero(gaps < THICKEST)
    bridges = sparse.coo_array((np.full(len(starts), 0.5), (starts, near[starts, ranks])), shape)
    links = sparse.triu(touching + touching.T + bridges + bridges.T, 1).tocoo()
    costs = length(nodes[links.row] - nodes[links.col]) / (reaches[links.row] + reaches[links.col])
    costs = costs * (1 + 1 / links.data) + 1e-9
    tree = minimum_spanning_tree(sparse.coo_array((costs, links.coords), shape))
    edges, around = np.transpose(tree.nonzero()).tolist(), (tree + tree.T).tolil().rows
    for link in np.argsort(costs)[: np.sum(costs < 1)]:
        a, b, met = int(links.row[link]), int(links.col[link]), {int(links.row[link])}
        for _ in range(LINKS // 2):
            met.update(*(around[each] for each in met))
        if b not in met:
            edges.append([a, b])
            around[a].append(b)
            around[b].append(a)
    return np.array(edges, int).reshape(-1, 2)


def _pruned(skeleton: Skeleton) -> Skeleton:
    """Without the spurs that only reach a thicker strand's skin."""
    edges = skeleton.edges
    for _ in range(2):
        degrees = np.bincount(edges.ravel(), minlength=len(skeleton.nodes))[edges]
        short = length(np.diff(skeleton.nodes[edges], axis=1)[:, 0]) < 2 * CHANCE_GAP * skeleton.radii[edges].max(
            axis=1
        )
        edges = edges[~(short & (degrees.min(axis=1) == 1) & (degrees.max(axis=1) > 2))]
    return Skeleton(skeleton.nodes, skeleton.radii, edges)


def _misses(skeleton: Skeleton, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each point: the ends of its edge, its share of the way along, its offset from there, and from the skin."""
    nodes, radii = skeleton.nodes, skeleton.radii
    tried = skeleton.edges[KDTree(nodes[skeleton.edges].mean(axis=1)).nearest(points, 4)[1]]
    spans, offsets = nodes[tried[..., 1]] - nodes[tried[..., 0]], points[:, None] - nodes[tried[..., 0]]
    shares = (dot(offsets, spans) / (dot(spans, spans) + 1e-20)).clip(0, 1)
    offsets -= spans * shares[..., None]
    misses = length(offsets) - radii[tried[..., 0]] * (1 - shares) - radii[tried[..., 1]] * shares
    best = np.arange(len(points)), np.abs(misses).argmin(axis=1)
    return tried[best], shares[best], offsets[best], misses[best]


def _refitted(skeleton: Skeleton, points: np.ndarray, cover: float) -> Skeleton:
    """One round of expectation and maximisation: each point draws the skin that it is nearest to.

    A point bears out no more than `cover` of skin, so a few loose ones grow no bulge.
    """
    nodes, radii, links = skeleton.nodes, skeleton.radii, skeleton.links
    heed, stretch = links.sum(axis=1), np.zeros_like(nodes)
    calm = nodes + ((heed - 1).clip(0, 1) / (2 * heed + 1e-9))[:, None] * (links @ nodes - heed[:, None] * nodes)
    ends, shares, offsets, misses = _misses(Skeleton(calm, radii, skeleton.edges), points)
    for end in range(2):  # contraction draws a tip in, so it goes out again as far as the points in line with it
        tips, ways = ends[:, end], unit(calm[ends[:, end]] - calm[ends[:, 1 - end]])
        beyond = dot(offsets, ways) - radii[tips] / 2
        rows = np.flatnonzero(
            (skeleton.degrees[tips] == 1) & (beyond > 0) & (length(np.cross(offsets, ways)) < CHANCE_GAP * radii[tips])
        )
        rows = rows[np.argsort(beyond[rows])]  # the farthest comes last
        stretch[tips[rows]] = ways[rows] * np.minimum(beyond[rows], radii[tips[rows]])[:, None]
    trust = 1 / (1 + np.square(misses / radii[ends].mean(axis=1)))
    pulls = np.c_[unit(offsets) * misses[:, None], misses, np.ones(len(points)), 1 / trust] * trust[:, None]
    sums = sums_by(ends.T.ravel(), np.r_[pulls * (1 - shares[:, None]), pulls * shares[:, None]], len(nodes))
    steps = sums[:, :4] / (sums[:, 4:5] + 1)
    rows, columns = links.tocoo().coords
    lengths = np.bincount(rows, links.data * length(calm[rows] - calm[columns]) / 2, len(nodes))
    borne = cover * (sums[:, 5] + links @ sums[:, 5] + 1) / (2 * np.pi * (lengths + links @ lengths) + 1e-9)
    wanted = np.log(np.minimum(np.maximum(radii + steps[:, 3], radii / 2), borne))
    return Skeleton(calm + steps[:, :3] + stretch, np.exp((2 * wanted + links @ wanted) / (2 + heed)), skeleton.edges)
