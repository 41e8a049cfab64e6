"""What the occupancy network believes of a cloud: the mean of its logits for several mirror images."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch

from ...geometry.compiled.loops import CHUNK, Item, Result, each_in_parallel
from ...model.devices import has_bfloat16
from ...model.occupancy import OccupancyNetwork
from ...model.voxels import Grid, voxel_features

MIRRORS = np.array([[1, 1, 1], [-1, -1, -1], [1, -1, -1], [-1, 1, 1], [-1, 1, -1], [1, -1, 1], [-1, -1, 1], [1, 1, -1]])
SCEPTICISM = 0.6  # a logit: where it is unsure, an empty gap does less harm than a web
DISPUTED = 0.003  # of the nodes that one of two images takes for inside: if the other denies more, the rest are asked


class OccupancyLogits:
    """Places are in the grid's cells."""

    def __init__(
        self, network: OccupancyNetwork, points: np.ndarray, grid: Grid, view: np.ndarray | None, mirrors: int
    ) -> None:
        self._network, self._middle = network, (np.array(grid.shape) - 1) / 2
        self._looks: list[tuple[np.ndarray, torch.Tensor]] = []
        look, nodes = partial(self._look, points, grid, view), np.indices(grid.shape).reshape(3, -1).T
        self._looks += self._each(look, MIRRORS[: min(mirrors, 2)])
        each = self._logits(nodes, self._looks)
        disputed = np.mean(np.min(each, axis=0)[np.max(each, axis=0) > 0] < -1)
        if mirrors > 2 and disputed > DISPUTED:
            self._looks += self._each(look, MIRRORS[2:mirrors])
            each += self._logits(nodes, self._looks[2:])
        self.at_nodes = np.mean(each, axis=0).reshape(grid.shape) - SCEPTICISM

    def at(self, queries: np.ndarray) -> np.ndarray:
        return np.mean(self._logits(queries, self._looks), axis=0) - SCEPTICISM

    def _each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """A card is used from the caller's thread alone: two at once crash MPS, and gain nothing on CUDA."""
        return each_in_parallel(work, items) if self._network.stem.weight.is_cpu else list(map(work, items))

    def _look(
        self, points: np.ndarray, grid: Grid, view: np.ndarray | None, mirror: np.ndarray
    ) -> tuple[np.ndarray, torch.Tensor]:
        middle = grid.origin + self._middle * grid.cell
        voxels = voxel_features(middle + (points - middle) * mirror, grid, None if view is None else view * mirror)
        weight = self._network.stem.weight
        with torch.autocast("cpu", torch.bfloat16, weight.is_cpu and has_bfloat16(weight.device)):  # as in training
            return mirror, self._network(weight.new_tensor(voxels[None]))[0].float().contiguous()

    def _logits(self, queries: np.ndarray, looks: list[tuple[np.ndarray, torch.Tensor]]) -> list[np.ndarray]:
        def read(look: tuple[np.ndarray, torch.Tensor]) -> np.ndarray:
            mirror, codes = look
            parts = codes.new_tensor(self._middle + (queries - self._middle) * mirror).split(CHUNK)
            return torch.cat([self._network.logits(codes, part) for part in parts]).cpu().numpy()

        return self._each(read, looks)
