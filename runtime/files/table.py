"""Points as rows of numbers: XYZ, PTS, CSV and TXT files, as scanners, spreadsheets and people write them."""

import re
from collections import Counter
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..limits import MAX_POINTS
from .columns import Named, ambiguous, named_by_header, named_by_user, named_by_values
from .rows import FILLER, Dialect, read_rows
from .scan import BadFile, Scan, check_count, scan_from_columns

SEPARATORS = (";", ",", "|", "\t", None)
SAMPLE_LINES, LONGEST_LINE = 300, 2**16
COLMAP = ["id", "x", "y", "z", "r", "g", "b"]


def read_table(path: Path, columns: str | None = None) -> Scan:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        sample = list(islice(iter(partial(file.readline, LONGEST_LINE), ""), SAMPLE_LINES))
        if any("\0" in line.rstrip(FILLER) for line in sample):
            raise BadFile("it is not UTF-8 text, so save it again as that")
        if max(map(len, sample), default=0) >= LONGEST_LINE:
            raise BadFile("its lines are too long to be a point each")
        _check_length(path, sample)
        dialect = _dialect(sample)
        first, numeric, width = _layout(sample, dialect)
        named = named_by_user(columns, width) if columns else _header(sample[:first], dialect, numeric, width)
        counts = [int(text) for line in sample[:first] if (text := line.strip(FILLER)).isdecimal()][-1:]

        def is_count(line: str) -> bool:
            """PTS starts each of its scans with one."""
            found = bool(counts) and line.strip(FILLER).isdecimal()
            counts.extend([int(line.strip(FILLER))] if found else [])
            return found

        check_count(sum(counts))
        wanted = list(named.values()) if named else numeric
        table = read_rows(chain(sample[first:], file), wanted, dialect, first + 1, is_count)
    if counts and sum(counts) != len(table):
        raise BadFile(f"it declares {sum(counts):,} points but holds {len(table):,}")
    check_count(len(table))
    if named:
        scan = scan_from_columns(dict(zip(named, table.T, strict=True)))
    else:
        scan = scan_from_table(table, intensity_first=bool(counts) or path.suffix.lower() == ".pts")
    return scan.without(np.isnan(scan.points.sum(axis=1)), "an empty or error cell")


def scan_from_table(table: np.ndarray, columns: str | None = None, intensity_first: bool = False) -> Scan:
    named = named_by_user(columns, table.shape[1]) if columns else named_by_values(table, intensity_first)
    return scan_from_columns({name: table[:, at] for name, at in named.items()})


def _check_length(path: Path, sample: list[str]) -> None:
    """Lines are counted, which is far quicker than reading them, if the first ones suggest too many."""
    if path.stat().st_size * len(sample) > MAX_POINTS / 2 * sum(map(len, sample)):
        with path.open("rb") as file:
            lines = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 2**24), b""))
        if lines > MAX_POINTS + SAMPLE_LINES:
            raise BadFile(f"it has {lines:,} lines, and the limit is {MAX_POINTS:,} points")


def _numeric(line: str, dialect: Dialect, with_errors: bool = False) -> tuple[int, ...]:
    values = [] if dialect.is_comment(line) else [(cell, dialect.number(cell)) for cell in dialect.cells(line)]
    return tuple(
        at
        for at, (cell, value) in enumerate(values)
        if value is not None and (with_errors or value == value or cell.lower() == "nan")
    )


def _dialect(sample: list[str]) -> Dialect:
    tried = (Dialect(separator, decimal_commas=True) for separator in SEPARATORS)
    best = max(tried, key=lambda each: sum(len(_numeric(line, each)) >= 3 for line in sample))
    rows = [(best.cells(line), numeric) for line in sample if len(numeric := _numeric(line, best)) >= 3]
    # Beside decimal points, a comma would be a thousands separator, and is refused.
    numbers = "".join(cells[at] for cells, numeric in rows for at in numeric)
    return Dialect(best.separator, "," in numbers and "." not in numbers)


def _layout(sample: list[str], dialect: Dialect) -> tuple[int, list[int], int]:
    """The index of the first row of data, the columns that hold numbers, and how many columns there are."""
    numeric = [_numeric(line, dialect) for line in sample]
    kinds = Counter(columns for columns in numeric if len(columns) >= 3)
    if not kinds:
        raise BadFile("it has no rows with three numbers")
    usual = kinds.most_common(1)[0][0]
    if len(kinds) > 2 and kinds[usual] < kinds.total() / 2:  # rows of any length, as COLMAP writes
        usual = min((each for each in kinds if each[:3] == usual[:3]), key=len)
    first = next(index for index, columns in enumerate(numeric) if set(usual[:3]) <= set(columns))
    width = len(dialect.cells(sample[first]))
    for earlier in reversed(range(first)):  # a damaged row is no title
        if len(numeric[earlier]) >= 2 and len(dialect.cells(sample[earlier])) == width:
            first = earlier
        elif sample[earlier].strip(FILLER):
            break
    return first, list(usual), width


def _header(above: list[str], dialect: Dialect, numeric: list[int], width: int) -> Named | None:
    for line in reversed(above):
        if "POINT3D_ID, X, Y, Z" in line:
            return named_by_user(" ".join(COLMAP), width)
        text = re.sub(r"^[\s#/%]*((columns?|fields|format)\b\s*[:=]?)?", "", line, flags=re.IGNORECASE)
        if dialect.separator == "\t" and line.startswith("\t"):
            text = line
        # Units may stand apart, and a comment may use another separator than the rows.
        words = re.split(r"[\s,;]+", re.sub(r"\(.*?\)|\[.*?\]", "", text).strip())
        cells = words if dialect.separator is None or dialect.separator not in text else dialect.cells(text)
        if named := named_by_header(cells, width):
            if len(cells) < width and not set(named.values()) <= set(numeric):
                raise ambiguous(f"its header has {len(cells)} names for {width} columns")
            return (
                None
                if len(cells) < width and list(named) == ["x", "y", "z"] == [each.lower() for each in cells]
                else named
            )
    return None
