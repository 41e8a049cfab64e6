"""Points as rows of numbers: XYZ, PTS, CSV and TXT files, as scanners, spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .scan import COLOUR_NAMES, NORMAL_NAMES, POSITION_NAMES, SPLAT_NAMES, BadFile, Scan, check_count, scan_from_columns

SEPARATORS = (";", ",", "|", "\t", None)  # None is any white space
SAMPLE_LINES = 300
FILLER = ' \t\r\n;,|"\x1a'
KNOWN_NAMES = {name for names in (*POSITION_NAMES, *NORMAL_NAMES, *COLOUR_NAMES, *SPLAT_NAMES) for name in names}


@dataclass
class _Body:
    """The data rows of a file, and where the reading has got to."""

    lines: Iterable[str]
    first_line: int
    line_number: int = 0
    line: str = ""
    declared: int | None = None

    def __iter__(self) -> Iterator[str]:
        for self.line_number, self.line in enumerate(self.lines, 1):  # noqa: B020
            content = self.line.strip(FILLER)
            if content.isdecimal() and (self.declared is not None or self.line_number < self.first_line):
                self.declared = (self.declared or 0) + int(content)  # PTS starts each of its scans with a count
                check_count(self.declared)
            elif content and self.line_number >= self.first_line and not content.startswith(("#", "//")):
                yield self.line


def read_table(path: Path) -> Scan:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        sample = list(islice(file, SAMPLE_LINES))
        if any("\0" in line for line in sample):
            raise BadFile("it is not UTF-8 text, so save it again as that")
        separator = max(SEPARATORS, key=lambda tried: sum(len(_numeric(line, tried)) >= 3 for line in sample))
        first, columns, names = _layout(sample, separator)
        # Beside decimal points, a comma would be a thousands separator, and is refused.
        numbers = "".join(_cells(line, separator)[at] for line in sample[first:] for at in _numeric(line, separator))
        decimal_commas = "," in numbers and "." not in numbers
        file.seek(0)
        body = _Body(file, first + 1)
        try:
            convert: Any = _decimal_comma if decimal_commas else None
            table = np.loadtxt(
                body,
                delimiter=separator,
                usecols=columns,
                quotechar='"',
                ndmin=2,
                converters=convert,
                comments=None,
                encoding=None,
            )
        except ValueError as error:
            raise BadFile(f"line {body.line_number:,} is not a row of numbers: {body.line.strip()[:60]!r}") from error
    if body.declared not in (None, len(table)):
        raise BadFile(f"it declares {body.declared:,} points but holds {len(table):,}")
    check_count(len(table))
    return scan_from_columns(dict(zip(names, table.T, strict=True))) if names else scan_from_table(table)


def scan_from_table(table: np.ndarray) -> Scan:
    """Columns without names: perhaps a point number, then x, y and z, then perhaps normals and colours."""
    if table.shape[1] > 3 and len(table) > 3 and (np.diff(table[:, 0]) >= 1).all() and not (table[:, 0] % 1).any():
        table = table[:, 1:]
    columns = dict(zip("xyz", table.T, strict=False))
    start = table.shape[1] - 3
    while start >= 3:  # from the right, because an intensity may stand before the colours
        sample = table[:: len(table) // 1000 + 1, start : start + 3].astype(float)
        names = None
        if np.mean(np.abs(np.linalg.norm(sample, axis=1) - 1) < 0.02) > 0.8:
            names = NORMAL_NAMES[0]
        elif ((sample == sample.round()) & (sample >= 0) & (sample <= 255)).all() and sample.max() > 1:
            names = COLOUR_NAMES[0]
        if names:
            columns |= dict(zip(names, table[:, start : start + 3].T, strict=True))
        start -= 3 if names else 1
    return scan_from_columns(columns)


def _layout(sample: list[str], separator: str | None) -> tuple[int, list[int], list[str]]:
    """The index of the first data row, the columns to read, and their names if a header gives them."""
    numeric = [[] if line.lstrip().startswith(("#", "//")) else _numeric(line, separator) for line in sample]
    rows = [tuple(columns) for columns in numeric if len(columns) >= 3]
    if not rows:
        raise BadFile("it has no rows with three numbers")
    usual = max(set(rows), key=rows.count)
    first = next(index for index, columns in enumerate(numeric) if set(usual[:3]) <= set(columns))
    width = len(_cells(sample[first], separator))
    while first and len(numeric[first - 1]) >= len(usual) - 1 and len(_cells(sample[first - 1], separator)) == width:
        first -= 1  # a damaged row is no title
    for line in reversed(sample[:first]):
        without_units = re.sub(r"\(.*?\)|\[.*?\]|_(?:[mc]?m|ft)\b", "", line.lower()).lstrip("#/")
        names = [re.sub(r"[\s.:-]+", "_", cell.strip()) for cell in _cells(without_units, separator)]
        if any(set(position) <= set(names) for position in POSITION_NAMES):
            known = {name: names.index(name) for name in names if name in KNOWN_NAMES}
            return first, list(known.values()), list(known)
    return first, list(usual), []


def _cells(line: str, separator: str | None) -> list[str]:
    return line.split() if separator is None else next(csv.reader([line], delimiter=separator), [])


def _numeric(line: str, separator: str | None) -> list[int]:
    found = []
    for index, cell in enumerate(_cells(line, separator)):
        try:
            _decimal_comma(cell)
        except ValueError:
            continue
        found.append(index)
    return found


def _decimal_comma(cell: str) -> float:
    return float(cell.strip('"').replace(",", "."))
