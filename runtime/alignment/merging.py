"""Making one cloud of several that are in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from ..appearance.colouring import colours_at
from ..errors import HyperFlowError
from ..files.scan import Scan
from ..geometry.points.frames import far_offset
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import unit
from ..limits import MAX_POINTS
from ..meshing.analysis.patches import PARALLEL
from ..meshing.analysis.rows import thinned
from ..meshing.analysis.subjects import Things
from .aligning import Alignment
from .passes import checked, measured, moved, naming, off_its_table, on_a_table

MATCHED = 2000  # points of a pass, whose colours are compared with the other passes'


@dataclass(frozen=True)
class _Pass:
    points: np.ndarray
    colours: np.ndarray | None
    spacing: float
    is_object: bool
    table: Things | None
    """If it shows one thing on a table."""


@threadpool_limits.wrap(1, "blas")
def merge(scans: Sequence[Scan | np.ndarray], alignments: Sequence[Alignment] | None = None) -> Scan:
    """One scan of all those that were placed. If a thing was turned between passes, their tables are dropped."""
    if not hasattr(scans, "__getitem__") or not all(isinstance(each, Alignment) for each in alignments or ()):
        raise HyperFlowError("Merging takes a list of scans, and what `align` gave for them.")
    matrices = [np.eye(4)] * len(scans) if alignments is None else [each.matrix for each in alignments]
    placed = [(index, matrix) for index, matrix in enumerate(matrices) if matrix is not None]
    if len(matrices) != len(scans) or not placed:
        raise HyperFlowError("Merging needs at least one scan, and an alignment for each.")

    def read(index: int, matrix: np.ndarray) -> Scan:
        with naming(index):
            return moved(checked(scans[index]), matrix)

    passes = [_pass_of(read(*each)) for each in placed]
    tables, gains = _own_tables(passes), _gains(passes)
    precision = float if any(far_offset(each.points).any() for each in passes) else np.float32
    parts, total, dropped, notes = [], 0, 0, list[str]()
    for each, own, gain in zip(placed, passes, gains, strict=True):
        scan = read(*each)
        if (total := total + len(scan.points)) > MAX_POINTS:
            raise HyperFlowError(f"Together the scans have more points than the limit of {MAX_POINTS:,}.")
        dropped, notes = dropped + scan.dropped, [*notes, *scan.notes]
        if tables and own.table:
            scan = off_its_table(scan, own.table)
        colours = None if scan.colours is None else (scan.colours * gain).round().clip(0, 255).astype(np.uint8)
        # The way to its scanner says which side is outside as well as a normal does.
        sides = scan.normals if scan.normals is not None or scan.scanner is None else unit(scan.scanner - scan.points)
        sides = None if sides is None else sides.astype(np.float32)
        parts.append(replace(scan, points=scan.points.astype(precision), normals=sides, colours=colours, scanner=None))
    notes += ["The passes' tables lie differently, so they were dropped."] * bool(tables)
    return replace(
        _joined(parts, passes, gains), dropped=dropped, notes=tuple(notes), ups=np.array(tables) if tables else None
    )


def _pass_of(scan: Scan) -> _Pass:
    rows, known = measured(scan)
    cloud, table = known.cloud, on_a_table(rows, known)
    points = cloud.placement.apply(cloud.points.astype(float))
    return _Pass(points, cloud.means.colours, cloud.spacing * cloud.placement.scale, known.place < 0.5, table)


def _own_tables(passes: list[_Pass]) -> list[np.ndarray]:
    """Their ups, if they cannot all be one ground. Parts of a place have their floors and walls in common."""
    grounds = [each.table.ground for each in passes if each.table and each.table.ground]
    ups = [ground.plane.up for ground in grounds]
    turned = any(first @ second < PARALLEL for first, second in combinations(ups, 2))
    return ups if turned and all(each.table or each.is_object for each in passes) else []


def _gains(passes: list[_Pass]) -> np.ndarray:
    """What evens out the passes' exposures, by where they overlap (Brown and Lowe, 2007)."""
    system, forces = np.eye(len(passes)), np.zeros((len(passes), 3))
    for a, first in enumerate(passes):
        if first.colours is None:
            continue
        tree = KDTree(first.points)
        for b, second in enumerate(passes[:a]):
            if second.colours is not None:
                gaps, near = (each[:, 0] for each in tree.nearest(thinned(second.points, MATCHED), slack=0.5))
                close = gaps < first.spacing
                sums = first.colours[near[close]].sum(axis=0), thinned(second.colours, MATCHED)[close].sum(axis=0)
                system[np.ix_([a, b], [a, b])] += close.sum() * np.array([[1, -1], [-1, 1]])
                forces[[a, b]] += close.sum() * np.outer([1, -1], np.log((sums[1] + 1) / (sums[0] + 1)))
    return np.exp(np.linalg.solve(system, forces)).astype(np.float32)


def _joined(parts: list[Scan], passes: list[_Pass], gains: np.ndarray) -> Scan:
    """A pass with no colours takes those of the nearest points that have some."""
    if coloured := [
        (each.points, (each.colours * gain).clip(0, 255))
        for each, gain in zip(passes, gains, strict=True)
        if each.colours is not None
    ]:
        points, colours = map(np.concatenate, zip(*coloured, strict=True))
        tree = KDTree(points)
        parts = [
            each if each.colours is not None else replace(each, colours=colours_at(each.points, tree, colours))
            for each in parts
        ]

    def column(name: str, shape: tuple[int, ...], kind: str) -> np.ndarray | None:
        values = [getattr(each, name) for each in parts]
        if all(each is None for each in values):
            return None
        return np.concatenate(
            [
                np.zeros((len(part.points), *shape), kind) if each is None else each
                for each, part in zip(values, parts, strict=True)
            ]
        )

    points, normals = np.concatenate([each.points for each in parts]), column("normals", (3,), "f4")
    return Scan(points, normals, column("colours", (3,), "u1"), classes=column("classes", (), "u1"))
