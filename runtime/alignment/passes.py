"""One scan of several, measured by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..errors import HyperFlowError
from ..files.scan import Scan
from ..meshing.analysis.cloud import prepare
from ..meshing.analysis.clusters import clusters_of
from ..meshing.analysis.ground import FLOOR
from ..meshing.analysis.rows import Rows, usable_rows
from ..meshing.analysis.sampling import as_cloud
from ..meshing.analysis.subjects import Things, things_in
from ..meshing.analysis.survey import PROBES
from ..meshing.measurements import Measurements

BARE = 0.75  # of the area: so much ground would outvote all that stands on it
READ, MEANS = 80_000, 16_000  # how many of a scan's points are used, and in how many cells


@contextmanager
def naming(index: int) -> Iterator[None]:
    try:
        yield
    except HyperFlowError as error:
        raise HyperFlowError(f"Scan {index + 1}: {error}") from error


def checked(scan: Scan | np.ndarray) -> Scan:
    """As a cloud with none of the rows that a move would disguise, such as zeros and heights of -9999."""
    scan = replace(as_cloud(scan), faces=None) if isinstance(scan, Scan) else Scan(np.asarray(scan))
    rows = usable_rows(scan.points, scan.normals, scan.colours, scan.scanner)
    scan = replace(scan, points=rows.points, normals=rows.normals, colours=rows.colours, scanner=rows.scanner)
    return scan.without(~rows.used, "being repeated, zero, not finite or marked as no data")


def measured(scan: Scan) -> tuple[Rows, Measurements]:
    # A stride could keep step with a scanner's lines.
    some = np.unique(np.random.default_rng(0).integers(len(scan.points), size=READ)) if len(scan.points) > READ else ...
    normals, colours, scanner = (
        None if each is None else each[some] for each in (scan.normals, scan.colours, scan.scanner)
    )
    rows = usable_rows(scan.points[some], normals, colours, scanner)
    return rows, Measurements(prepare(clusters_of(rows)[0], MEANS), None, None, 1.0, PROBES // 2)


def on_a_table(rows: Rows, known: Measurements) -> Things | None:
    """None unless the scan shows one thing, or very little, on a wide ground, which may differ from pass to pass."""
    if known.place < 0.5 or not known.ground or known.ground.share < FLOOR:
        return None
    things = things_in(rows, known.cloud, known.sides.normals, known.ground)
    return (
        things
        if things.weights.any() and (known.ground.share > BARE or (things.has_one_thing and things.stands_clear))
        else None
    )


def off_its_table(scan: Scan, table: Things) -> Scan:
    everything = Rows(scan.points, None, None, None, np.ones(len(scan.points), bool))
    kept = table.subject(None) if table.has_one_thing else table.labels >= 0
    return scan.without(~table.only(everything, kept)[0].used, "being its table")


def moved(scan: Scan, matrix: np.ndarray) -> Scan:
    turn, shift = matrix[:3, :3].T, matrix[:3, 3]
    return replace(
        scan,
        points=scan.points @ turn + shift,
        normals=None if scan.normals is None else scan.normals @ turn.astype(np.float32),
        scanner=None if scan.scanner is None else scan.scanner @ turn + shift,
    )
