"""Nearest neighbours between batches of point sets."""

import numpy as np
import torch
from torch import Tensor

from .search import Search

MAX_PAIRS = 2**26  # held on a GPU at once


@torch.no_grad()
def nearest_indices(queries: Tensor, points: Tensor) -> Tensor:
    """For (batch, m, 3) queries, the (batch, m) indices of the nearest of (batch, n, 3) points."""
    if queries.device.type != "cpu":  # a GPU tries all pairs sooner than it could hand them to a tree
        parts = queries.split(max(MAX_PAIRS // (len(points) * points.shape[1]), 1), dim=1)
        return torch.cat([torch.cdist(part, points).argmin(dim=2) for part in parts], dim=1)
    pairs = zip(queries.detach().contiguous().numpy(), points.detach().contiguous().numpy(), strict=True)
    return torch.from_numpy(np.array([Search(among).nearest(asked)[1][:, 0] for asked, among in pairs], np.int64))


def take_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """rows[b, indices[b]] for (batch, n, width) rows. Faster than `gather`, above all backwards."""
    batch, count, width = rows.shape
    flat = indices + count * torch.arange(batch, device=indices.device)[:, None]
    return rows.reshape(-1, width).index_select(0, flat.flatten()).view(batch, -1, width)
