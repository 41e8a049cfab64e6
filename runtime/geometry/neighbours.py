"""Nearest neighbours between batches of point sets."""

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor


@torch.no_grad()
def nearest_indices(queries: Tensor, points: Tensor) -> Tensor:
    """For (batch, m, 3) queries, the (batch, m) indices of the nearest of (batch, n, 3) points."""
    if queries.device.type != "cpu":  # a GPU tries all pairs sooner than it could hand them to a tree
        return torch.cdist(queries, points).argmin(dim=2)
    pairs = zip(queries.detach().contiguous().numpy(), points.detach().contiguous().numpy(), strict=True)
    found = np.array([KDTree(among).query(asked)[1] for asked, among in pairs], dtype=np.int64)
    # A query that is not finite has no neighbour. Its distance to any point will show that.
    return torch.from_numpy(found).clamp_(max=points.shape[1] - 1)


def take_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """rows[b, indices[b]] for (batch, n, width) rows. Faster than `gather`, above all backwards."""
    batch, count, width = rows.shape
    flat = indices + count * torch.arange(batch, device=indices.device)[:, None]
    return rows.reshape(-1, width).index_select(0, flat.flatten()).view(batch, -1, width)
