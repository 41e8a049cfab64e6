"""Meshing a place at a given detail, a tile at a time, so that memory does not grow with it.

Each tile is traced with a margin on one lattice. Where tiles meet, the later one takes the field's values from the
earlier, so both find the same faces there, and vertices can be joined by their cells.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...geometry.compiled.hashing import BITS, MIDDLE
from ...geometry.meshes.components import fans_of
from ...geometry.meshes.contouring import Field
from ...geometry.meshes.stitching import Piece
from ...geometry.placement import Placement
from ...limits import MIN_POINTS
from ..analysis.averaging import averaged_in
from ..analysis.cloud import Cloud, cloud_of
from ..analysis.rows import CHUNK, MANY_PROBES
from ..analysis.scene import Scene
from ..measurements import Measurements
from ..options import Options
from .sheets import traced

BLOCK, MOST_BLOCKS = 16, 2**24  # cells along a block, which is also a tile's margin
Box = np.ndarray
"""(2, 3): the first block, and the one past the last."""


def tiles_of(
    whole: Measurements,
    frame: Placement,
    cell: float,
    patches: tuple[np.ndarray, np.ndarray],
    gap: float,
    options: Options,
) -> Iterator[Piece]:
    """On the lattice of `frame`. `patches` are guessed points and their normals."""
    cloud, places = whole.cloud, frame.undo(whole.cloud.points) / cell
    side = max(BLOCK, int(np.cbrt(np.ptp(places, axis=0).prod() / MOST_BLOCKS)))
    first = np.floor(places.min(axis=0) / side).astype(int) - 1
    shape = np.ceil(places.max(axis=0) / side).astype(int) + 1 - first
    blocks = cloud.placement.after(frame).after(Placement(np.eye(3), side * cell, first * side * cell))
    starts, rows = _sorted_into_blocks(cloud, blocks, shape)
    counts, seams = np.diff(starts)[:-1].reshape(shape), _Seams(cell)
    boxes = list(_split(np.minimum(counts, side**2), np.array([[0, 0, 0], shape]), options.effort.cells))
    for index, box in enumerate(boxes):
        options.progress(0.3 + 0.4 * index / len(boxes))
        low, high = (box[0] - 1).clip(0), np.minimum(box[1] + 1, shape)
        runs = np.ravel_multi_index((*np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1), low[2]), shape)
        own = np.concatenate([rows[starts[run] : starts[run + high[2] - low[2]]] for run in runs])
        means, near = cloud.trusted(
            averaged_in(cloud.rows, cloud.placement, cell, max(2 * options.effort.cells, MANY_PROBES), own)
        )
        if len(means.table) < MIN_POINTS:
            continue
        around, wide = np.unique(near), (np.array([low, high]) + first) * side
        tile = replace(whole, cloud=cloud_of(means, cloud.placement, cloud.rows))
        vars(tile).update(scene=Scene(1.0, cloud.points[around], whole.sides.normals[around]))
        held = _within(frame.undo(patches[0]) / cell, wide)
        tile = tile.with_points(patches[0][held], patches[1][held])
        core = (box + first) * side
        piece = traced(tile, frame, cell, min(gap, side * cell / 2), options.smoothing, partial(seams.shared, box=core))
        yield piece.within(core)


def _within(places: np.ndarray, box: Box) -> np.ndarray:
    return ((places >= box[0]) & (places < box[1])).all(axis=1)


def _sorted_into_blocks(cloud: Cloud, blocks: Placement, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each block's run of the user's rows starts, and those runs. One more block holds the rows not in use."""
    rows, owners = cloud.rows, np.empty(len(cloud.rows.points), np.int32)
    for start in range(0, len(owners), CHUNK):
        part = slice(start, start + CHUNK)
        places = blocks.undo(rows.points[part])
        held = rows.used[part] & _within(places, np.array([[0, 0, 0], shape]))
        owners[part] = np.where(held, np.floor(places) @ [shape[1] * shape[2], shape[2], 1], shape.prod())
    return fans_of(owners[:, None], int(shape.prod()) + 1)


def _split(weights: np.ndarray, box: Box, most: int) -> Iterator[Box]:
    """Boxes of about equal weight, each cut across its longest side."""
    held, axis = weights[tuple(map(slice, *box))], int(np.argmax(box[1] - box[0]))
    if (parts := -(-int(held.sum()) // most)) > 1 and held.shape[axis] > 1:
        sums = np.moveaxis(held, axis, 0).sum(axis=(1, 2)).cumsum()
        lower, upper = box.copy(), box.copy()
        lower[1, axis] = upper[0, axis] = box[0, axis] + np.clip(
            np.searchsorted(sums, sums[-1] * (parts // 2) / parts), 1, len(sums) - 1
        )
        yield from _split(weights, lower, most)
        yield from _split(weights, upper, most)
    elif parts:
        yield box


class _Seams:
    """The field's values at the nodes beside the sides of the tiles so far."""

    def __init__(self, cell: float) -> None:
        self._cell, self._keys, self._planes = cell, [np.array([-1])], [np.zeros((1, 5), np.float32)]

    def shared(self, field: Field, box: Box) -> Field:
        known, first = np.unique(np.concatenate(self._keys), return_index=True)
        values, reach = np.concatenate(self._planes)[first], np.array([[-3], [3]])

        def agreed(queries: np.ndarray) -> np.ndarray:
            planes, nodes = field(queries), np.floor(queries / self._cell).astype(np.int64)
            rows = np.flatnonzero(_within(nodes, box + reach) & ~_within(nodes, box - reach))
            keys = (nodes[rows] + MIDDLE) @ [1 << 2 * BITS, 1 << BITS, 1]
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            old = known[places] == keys
            planes[rows[old]] = values[places[old]]
            self._keys.append(keys[~old])
            self._planes.append(planes[rows[~old]])
            return planes

        return agreed
