"""Building each shape out of convex parts: a local search, in which a short descent follows every move.

Shapes try each other's solutions. That gets them out of poor ones, and makes shapes that are alike agree.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.cluster.vq import kmeans
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from hyperflow.model.convex import DEEPEST, DEPTHS, HALF_SIDES, Polytopes, convex_row

from ..data.dataset import Dataset
from .convex_fit import ConvexFit
from .moves import Moves, Solution, hull_of, resized

MOST_PARTS = 14
# Parts are dear at first, so that the large ones are found before small ones hide their faults.
FIRST_DEARNESS, CHEAPEST_FROM = 4.0, 0.7
STEPS, SAMPLES = 48, 256
BETAS, EPSILON = (0.7, 0.95), 3e-5
PROMISE = 0.3
KEPT_SHARE = 0.5  # of the followers: the others found no build that suits them, and would teach wrecks
AT_ONCE, KIN = 24, 10
MOST_SEARCHED, MOST_ROUNDS = 48, 1000
TRIES, FOLLOWING_SHARE = 6, 0.3
RATES = convex_row(length=0.01, turn=0.012, switch=0.0, pocket=0.04, depth=0.015, slant=0.15)


def decomposed(
    data: Dataset, mirrored: bool, random: np.random.Generator, progress: Callable[[list[Solution]], float]
) -> tuple[list[Solution], np.ndarray]:
    """Each shape's parts, and the shape whose search they come from or -1. It ends when `progress` reaches 1.

    Of many shapes only some typical ones are searched, and the others follow those. Searching each would fit
    them more closely, but gives more builds than the network can learn in the time.
    """
    search = _Search(data, mirrored, random)
    leaders, sources = search.leaders, search.leaders[search.kin[:, 0]]
    followers = np.setdiff1d(np.arange(len(sources)), leaders)
    groups = np.array_split(leaders, -(-len(leaders) // AT_ONCE))
    for group in groups:
        search.attempt(group, [hull_of(data.train[shape].astype(float), mirrored) for shape in group])

    def spent() -> float:
        return progress(list(search.solutions.values()))

    for round_ in range(MOST_ROUNDS):
        done = max(spent() / (1 - FOLLOWING_SHARE * bool(len(followers))), round_ / MOST_ROUNDS)
        if done >= 1:
            break
        search.dearness = FIRST_DEARNESS ** max(1 - done / CHEAPEST_FROM, 0)
        for group in groups:
            search.improve(group)
    for group in groups:
        search.attempt(group, [search.solutions[shape] for shape in group], care=4)
    for rank in range(TRIES):
        for start in range(0, len(followers), AT_ONCE):
            if rank and spent() >= 1:
                break
            group = followers[start : start + AT_ONCE]
            followed = leaders[search.kin[group, rank]]
            better = search.attempt(group, list(map(search.borrowed, followed, group)))
            sources[group[better]] = followed[better]
    sources[followers[np.argsort(search.costs[followers, 0])[round(KEPT_SHARE * len(followers)) :]]] = -1
    return [search.solutions[shape] for shape in range(len(sources))], sources


class _Search:
    def __init__(self, data: Dataset, mirrored: bool, random: np.random.Generator) -> None:
        self._data, self._mirrored, self._random = data, mirrored, random
        self._sides = np.array([np.ptp(cloud.astype(float), axis=0) for cloud in data.train]).clip(0.01)
        grids = np.sqrt([np.histogramdd(cloud.astype(float), 8, [(-1, 1)] * 3)[0].ravel() for cloud in data.train])
        self.leaders = _typical(grids, random)
        self.kin = cdist(grids, grids[self.leaders]).argsort(axis=1)[:, : KIN + 1]
        """For each shape, the places among `leaders` of those most like it."""
        self.solutions, self.costs = dict[int, Solution](), np.full((len(grids), 2), np.inf)
        self.dearness, self._promising = 1.0, dict[int, Solution]()

    def borrowed(self, source: int, shape: int, to_full_height: bool = True) -> Solution:
        """Stretched to the shape's box. A mast makes that taller, so it may instead stand on the same floor."""
        ours, theirs = self._sides[[shape, source]]
        scales = ours / theirs
        scales[2] = scales[2] if to_full_height else scales[ours[:2].argmax()]
        return resized(self.solutions[source], scales, (scales[2] * theirs[2] - ours[2]) / 2)

    def improve(self, shapes: np.ndarray) -> None:
        """One move for each of these."""
        points, queries = self._targets(shapes)
        starts = [self._promising.pop(shape, self.solutions[shape]) for shape in shapes]
        places, excess, parts = ConvexFit(*_packed(starts), self._mirrored).misses(points, queries)
        tried = []
        for shape, start, *misses in zip(shapes, starts, places.numpy(), excess.numpy(), parts.numpy(), strict=True):
            theirs = self.borrowed(
                self.leaders[self._random.choice(self.kin[shape, 1:])], shape, self._random.random() < 0.5
            )
            air = misses[0][points.shape[1] :][self._data.queries[shape, :, 3] > 0]
            moves = Moves(start, theirs, self._data.pieces[shape], air, misses, self._mirrored, self._random)
            tried.append(moves.any())
        self.attempt(shapes, tried)

    def attempt(self, shapes: np.ndarray, tried: list[Solution], care: int = 1) -> np.ndarray:
        """Which of them, once fitted, were better than what their shapes had."""
        (weights, centred, present), (points, queries) = _packed(tried), self._targets(shapes)
        moves = torch.zeros_like(weights, requires_grad=True)
        optimiser = torch.optim.Adam([moves], 1, BETAS, EPSILON, fused=True)
        steps, samples = care * STEPS, care * SAMPLES
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = min((step + 1) / 3, (1 - step / steps) ** 1.5 + 0.02) / care
            optimiser.zero_grad()
            some = slice(start := samples * step % points.shape[1], start + samples)
            fit = ConvexFit(weights + moves * RATES, centred, present, self._mirrored)
            fit.loss(points[:, some], queries[:, some]).sum().backward()
            optimiser.step()
        weights = weights + moves.detach() * RATES
        weights[..., DEPTHS].clamp_(-0.1, DEEPEST)
        weights[..., HALF_SIDES] = Polytopes(weights, centred).half_sides
        fit, counts = ConvexFit(weights, centred, present, self._mirrored), present.sum(dim=1)
        pieces = torch.tensor(self._data.pieces[shapes]).long()
        costs = torch.stack(
            [fit.loss(points, queries) + fit.flaws(points, queries, pieces), fit.prices()], dim=1
        ).numpy()
        ratios = costs @ [1, self.dearness] / (self.costs[shapes] @ [1, self.dearness])
        better = (ratios < 1) & (counts.numpy() <= MOST_PARTS)
        for row, (shape, own) in enumerate(zip(shapes, weights.split(counts.tolist()), strict=True)):
            solution = Solution(own.numpy(), tried[row].centred)
            if better[row]:
                self.costs[shape], self.solutions[shape] = costs[row], solution
            elif 1 <= ratios[row] < 1 + self._random.exponential(PROMISE):  # a new idea is seldom best at once
                self._promising[shape] = solution
        return np.asarray(better)

    def _targets(self, shapes: np.ndarray) -> tuple[Tensor, Tensor]:
        return torch.tensor(self._data.train[shapes]).float(), torch.tensor(self._data.queries[shapes]).float()


def _typical(grids: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The shapes nearest to the centres of k-means."""
    if len(grids) <= MOST_SEARCHED:
        return np.arange(len(grids))
    centres = kmeans(grids, grids[random.choice(len(grids), MOST_SEARCHED, replace=False)])[0]
    return np.asarray(linear_sum_assignment(cdist(centres, grids))[1])


def _packed(solutions: list[Solution]) -> tuple[Tensor, Tensor, Tensor]:
    weights, centred = (torch.from_numpy(np.concatenate(column)) for column in zip(*solutions, strict=True))
    counts = torch.tensor([len(each.centred) for each in solutions])
    return weights, centred, torch.arange(int(counts.max())) < counts[:, None]
