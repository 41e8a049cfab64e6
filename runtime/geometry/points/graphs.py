"""The graph that links each point to its (n, k) nearest neighbours."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..compiled.loops import compiled, in_parallel


def smoothed(values: np.ndarray, near: np.ndarray, rounds: int = 1) -> np.ndarray:
    """Each value is replaced by the mean of its neighbours', so many times."""
    values = values.astype(np.float32)
    for _ in range(rounds):
        before, values = values, np.empty_like(values)
        in_parallel(_average, len(near), near, before, values)
    return values


@compiled
def _average(start: int, stop: int, near: np.ndarray, before: np.ndarray, values: np.ndarray) -> None:
    for index in range(start, stop):
        total = 0.0
        for rank in range(near.shape[1]):
            total += before[near[index, rank]]
        values[index] = total / near.shape[1]


def groups_of(chosen: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The connected components of the `chosen` points. Each of the others has a label of its own."""
    rows = np.flatnonzero(chosen)
    starts, ranks = np.nonzero(chosen[near[rows]])
    links = sparse.coo_array((np.ones(len(starts), bool), (rows[starts], near[rows[starts], ranks])), (len(near),) * 2)
    return connected_components(links, directed=False)[1]
