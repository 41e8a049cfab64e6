"""PLY, as scanners and editors really write it. The libraries for it are strict, or read text slowly."""

import io
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from .rows import FILLER, read_rows
from .scan import COUNT_DISAGREES, TO_Z_UP, BadFile, Scan, check_count, fans, scan_from_columns
from .splat_formats import unpacked_ply
from .splats import is_splat, scan_from_splats

HEADER_BYTES = 2**16
TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
STRAY = re.compile(r"^\W+|\W+$", re.ASCII)
Columns = dict[str, np.ndarray]
Polygons = list[list[int]] | np.ndarray


@dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, np.dtype, np.dtype | None]] = field(default_factory=list)
    """The name, the type and, for a list, the type of its length."""

    @property
    def corners(self) -> str | None:
        return next((name for name, _, length in self.properties if length and "vertex_ind" in name), None)


def _elements(path: Path) -> dict[str, tuple[Columns, Polygons]]:
    with path.open("rb") as file:
        elements, is_text = _header(file)
        body = io.TextIOWrapper(file, "utf-8", "replace") if is_text else None
        read = {
            each.name: _read_text(body, each) if body else _read_binary(file, each, path.stat().st_size)
            for each in elements
        }
        if (body.read(HEADER_BYTES) if body else file.read(HEADER_BYTES).decode("latin-1")).strip(FILLER):
            raise BadFile("it holds more than its header's count says")
    return read


def ply_polygons(path: Path) -> Polygons:
    return _elements(path)["face"][1]


def read_ply(path: Path, up: str | None = None) -> Scan:
    if "vertex" not in (read := _elements(path)):
        raise BadFile("it has no vertices")
    columns = read["vertex"][0]
    if "packed_position" in columns:
        return unpacked_ply(columns, read["chunk"][0], TO_Z_UP[up or "-y"])
    if is_splat(columns):
        return scan_from_splats(columns, TO_Z_UP[up or "z"])
    scan = scan_from_columns(columns, fans(read.get("face", ({}, []))[1]))
    return scan.turned(TO_Z_UP[up]) if up else scan


def _header(file: BinaryIO) -> tuple[list[_Element], bool]:
    start = file.read(HEADER_BYTES)
    end = re.search(rb"^end_header[ \t]*\r?\n", start, re.MULTILINE)
    if end is None or b"ply" not in start[:8].lower():
        raise BadFile("it has no PLY header")
    file.seek(end.end())
    elements, order = list[_Element](), ">" if b"binary_big_endian" in start[: end.end()] else "<"

    def kind(name: str) -> np.dtype:
        return np.dtype(TYPES.get(name, name)).newbyteorder(order)  # type: ignore[arg-type]

    for number, line in enumerate(start[: end.start()].splitlines(), 1):
        text = line.decode(errors="replace")
        match [word for each in text.lower().split() if (word := STRAY.sub("", each) or each.isalpha() * each)]:
            case ["comment" | "obj_info", *_]:
                pass
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
                check_count(int(count) if name == "vertex" else 0)
            case ["property", "list", length, item, name]:
                elements[-1].properties.append((name, kind(item), kind(length)))
            case ["property", item, name, *_]:
                elements[-1].properties.append((name, kind(item), None))
            case words if re.search("prop|elem", text.lower()) or TYPES.keys() & set(words):  # columns would shift
                raise BadFile(f"line {number} of its header is damaged: {text.strip()[:60]!r}")
    return elements, re.search(rb"format\s+ascii", start[: end.end()], re.IGNORECASE) is not None


def _read_text(body: TextIO, element: _Element) -> tuple[Columns, Polygons]:
    lines = islice(filter(str.strip, body), element.count)
    if element.name == "vertex":
        lists = [at for at, (_, _, length) in enumerate(element.properties) if length]
        plain = element.properties[: min(lists, default=None)]
        table = read_rows(lines, range(len(plain)))
        if len(table) < element.count:
            raise BadFile(COUNT_DISAGREES)
        return {
            name: table[:, at].astype("u1") if kind == "u1" and np.isfinite(table[:, at]).all() else table[:, at]
            for at, (name, kind, _) in enumerate(plain)
        }, []
    rows, polygons = [line.split() for line in lines], []
    if len(rows) < element.count:
        raise BadFile(COUNT_DISAGREES)
    for words in rows if element.corners else ():
        at = 0
        for name, _, length in element.properties:
            size = int(words[at]) if length else 0
            if name == element.corners:
                polygons.append([int(words[at + 1 + corner]) for corner in range(size)])
                break
            at += 1 + size
    return {}, polygons


def _read_binary(file: BinaryIO, element: _Element, size: int) -> tuple[Columns, Polygons]:
    """At once if every list is as long as the first row's, which is usual, and otherwise row by row."""
    start = file.tell()
    if not element.count or not element.properties:
        return {name: np.empty(0, kind) for name, kind, _ in element.properties}, []
    first, fields = _read_row(file, element), list[tuple]()
    for name, kind, length in element.properties:
        fields += [(f"{name} length", length), (name, kind, (len(first[name]),))] if length else [(name, kind)]
    layout = np.dtype(fields)
    if start + layout.itemsize * element.count <= size:
        rows = np.memmap(file, layout, "r", start, (element.count,))
        if all((rows[f"{name} length"] == len(first[name])).all() for name, _, length in element.properties if length):
            file.seek(start + rows.nbytes)
            columns = {name: np.asarray(rows[name], kind.newbyteorder("=")) for name, kind, _ in element.properties}
            return columns, columns[element.corners] if element.corners else []
    if not any(length for _, _, length in element.properties):
        raise BadFile(COUNT_DISAGREES)
    file.seek(start)
    each = [_read_row(file, element) for _ in range(element.count)]
    columns = {
        name: np.concatenate([row[name] for row in each]) for name, _, length in element.properties if not length
    }
    return columns, [row[element.corners].tolist() for row in each] if element.corners else []


def _read_row(file: BinaryIO, element: _Element) -> Columns:
    def take(kind: np.dtype, count: int) -> np.ndarray:
        content = file.read(kind.itemsize * min(max(count, 0), HEADER_BYTES))
        if len(content) != kind.itemsize * count:
            raise BadFile(COUNT_DISAGREES)
        return np.frombuffer(content, kind)

    return {name: take(kind, int(take(length, 1)[0]) if length else 1) for name, kind, length in element.properties}
