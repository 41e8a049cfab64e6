"""Thinning a cloud evenly by averaging its points in cells, so that every one of them counts."""

from dataclasses import dataclass

import numpy as np

from ...geometry.compiled.hashing import EMPTY, key_of, new_table, slot_of
from ...geometry.compiled.loops import compiled
from ...geometry.compiled.tuples import minus, normalised, row, scaled
from ...geometry.placement import Placement
from .rows import CHUNK, Rows

SURVEY_CELL = 0.02  # in cloud radii: coarse enough for the probes to fill every cell of the surface
# The columns of a table of means.
POINT, COUNT, COLOUR, NORMAL, VIEW = slice(0, 3), 3, slice(4, 7), slice(7, 10), slice(10, 13)


@dataclass(frozen=True)
class VoxelCloud:
    """One row for each cell that holds points, with neighbours near each other in the order."""

    table: np.ndarray
    cell: float
    coloured: bool

    @property
    def points(self) -> np.ndarray:
        return np.ascontiguousarray(self.table[:, POINT])

    @property
    def counts(self) -> np.ndarray:
        return np.ascontiguousarray(self.table[:, COUNT])

    @property
    def colours(self) -> np.ndarray | None:
        return self.table[:, COLOUR] if self.coloured else None

    @property
    def normals(self) -> np.ndarray:
        """The mean of the file's unit normals: zero where it has none."""
        return self.table[:, NORMAL]

    @property
    def views(self) -> np.ndarray:
        """The mean direction to the scanner: zero where that is unknown."""
        return self.table[:, VIEW]

    def only(self, chosen: np.ndarray) -> "VoxelCloud":
        return VoxelCloud(self.table.compress(chosen, axis=0), self.cell, self.coloured)

    def with_rows(self, table: np.ndarray) -> "VoxelCloud":
        return VoxelCloud(np.concatenate([self.table, table]), self.cell, self.coloured)

    def coarser(self, cell: float) -> "VoxelCloud":
        table, sums = new_table(len(self.table)), np.zeros((len(self.table), VIEW.stop))
        return _finished(sums[: _merge(self.table, cell, table, sums)], cell, self.coloured)

    def at_most(self, count: int) -> "VoxelCloud":
        means, cell = self, self.cell
        while len(means.table) > count:
            means = self.coarser(cell := cell * max(np.sqrt(len(means.table) / count), 1.15))
        return means


def averaged(rows: Rows, probes: np.ndarray, placement: Placement, cells: int) -> VoxelCloud:
    """The rows in about so many `cells`, or fewer, in the unit ball of `placement`. Those far outside are left out."""
    survey = np.floor(placement.undo(probes) / SURVEY_CELL).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    area = max(len(np.unique(survey)), 1000)
    return averaged_in(rows, placement, SURVEY_CELL * np.sqrt(area / cells), 2 * cells)


def averaged_in(
    rows: Rows, placement: Placement, cell: float, most: int, chosen: np.ndarray | None = None
) -> VoxelCloud:
    """All the rows or the `chosen` ones, in cells of this size, unless they fill more than `most`."""
    total = len(rows.points if chosen is None else chosen)
    room = min(most, total)
    while True:
        table, sums, count = new_table(room), np.zeros((room + 1, VIEW.stop)), 0
        for start in range(0, total, CHUNK):
            part = slice(start, start + CHUNK) if chosen is None else chosen[start : start + CHUNK]
            points = rows.points[part].astype(float)
            colours, normals, scanner = (
                np.zeros((0, 3)) if each is None else each[part].astype(float)
                for each in (rows.colours, rows.normals, rows.scanner)
            )
            columns = points, rows.used[part], colours, normals, scanner
            count = _add(*columns, placement.offset, placement.scale, cell, table, sums, count)
        if count <= room:
            return _finished(sums[:count], cell, rows.colours is not None)
        cell *= 1.5  # the points are a thick layer, or fill a volume


def _finished(sums: np.ndarray, cell: float, coloured: bool) -> VoxelCloud:
    table = (sums / sums[:, COUNT, None]).astype(np.float32)
    table[:, COUNT] = sums[:, COUNT]
    return VoxelCloud(table.take(np.argsort(_z_order(table, cell)), axis=0), cell, coloured)


@compiled
def _add(
    points: np.ndarray, used: np.ndarray, colours: np.ndarray, normals: np.ndarray, scanner: np.ndarray,
    centre: np.ndarray, radius: float, cell: float, table: np.ndarray, sums: np.ndarray, count: int,
) -> int:  # fmt: skip
    """The number of cells so far, which stops at the length of `sums`."""
    for index in range(len(points)):
        point = scaled(minus(row(points, index), (centre[0], centre[1], centre[2])), 1 / radius)
        if count == len(sums) or not used[index] or max(abs(point[0]), abs(point[1]), abs(point[2])) > 1.5:
            continue
        key = key_of(*scaled(point, 1 / cell))
        slot = slot_of(table, key)
        if table[slot, 0] == EMPTY:
            table[slot, 0], table[slot, 1] = key, count
            count += 1
        at = table[slot, 1]
        sums[at, 3] += 1
        for axis in range(3):
            sums[at, axis] += point[axis]
            if len(colours):
                sums[at, 4 + axis] += colours[index, axis]
            if len(normals) and np.isfinite(normals[index, 0] + normals[index, 1] + normals[index, 2]):
                sums[at, 7 + axis] += normalised(row(normals, index))[axis]
            if len(scanner) and np.isfinite(scanner[index, 0] + scanner[index, 1] + scanner[index, 2]):
                sums[at, 10 + axis] += normalised(minus(row(scanner, index), row(points, index)))[axis]
    return count


@compiled
def _merge(means: np.ndarray, cell: float, table: np.ndarray, sums: np.ndarray) -> int:
    count = 0
    for index in range(len(means)):
        key = key_of(*scaled(row(means, index), 1 / cell))
        slot = slot_of(table, key)
        if table[slot, 0] == EMPTY:
            table[slot, 0], table[slot, 1] = key, count
            count += 1
        for column in range(means.shape[1]):
            sums[table[slot, 1], column] += means[index, 3] * (1 if column == 3 else means[index, column])
    return count


@compiled
def _z_order(points: np.ndarray, cell: float) -> np.ndarray:
    """Morton's code of each point's cell."""
    codes = np.zeros(len(points), np.int64)
    for index in range(len(points)):
        for axis in range(3):
            number = int(points[index, axis] / cell + 2**15)
            for bit in range(16):
                codes[index] |= (number >> bit & 1) << (3 * bit + axis)
    return codes
