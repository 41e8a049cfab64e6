"""The formats of scanners and their software: PCD, LAS, E57 and PTX. Libraries are imported only when needed."""

import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.spatial.transform import Rotation

from .rows import read_rows
from .scan import (
    COLOUR,
    COUNT_DISAGREES,
    GREY,
    BadFile,
    Scan,
    check_count,
    class_bytes,
    colour_bytes,
    scan_from_columns,
)
from .units import in_one_unit, units_of_las

HEADER_BYTES = 2**16
NOISE_CLASSES = (7, 18)  # LAS's low and high noise


def read_pcd(path: Path) -> Scan:
    from pypcd4.pypcd4 import PointCloud

    with path.open("rb") as file:
        end = re.search(rb"^DATA +(\w+)[ \t]*\r?\n", start := file.read(HEADER_BYTES), re.MULTILINE)
        lines = (line.split() for line in start[: end.end() if end else 0].decode("latin-1").splitlines())
        header = {words[0]: words[1:] for words in lines if words and not words[0].startswith("#")}
        if end is None or "POINTS" not in header:
            raise BadFile("it has no PCD header")
        check_count(declared := int(header["POINTS"][0]))
        file.seek(end.end())
        body = file.read()
    header["VERSION"] = ["0.7"]  # earlier ones differ only in having no viewpoint
    # PCL pads its rows with fields that are all called "_", and some have no values.
    counts = [int(count) for count in header.setdefault("COUNT", ["1"] * len(header["FIELDS"]))]
    header["FIELDS"] = [f"padding{at}" if name == "_" else name for at, name in enumerate(header["FIELDS"])]
    for key in header.keys() & {"FIELDS", "SIZE", "TYPE", "COUNT"}:
        header[key] = [word for word, count in zip(header[key], counts, strict=True) if count]
    colour = next((name for name in ("rgb", "rgba") if name in header["FIELDS"]), "")
    if end[1] == b"ascii":
        counts = [int(count) for count in header["COUNT"]]
        table = read_rows(iter(body.decode("latin-1").splitlines()), range(sum(counts)))
        columns = dict(zip(header["FIELDS"], table.T[np.cumsum(counts) - counts], strict=True))
        if colour:  # as a whole number, whatever its type says, or as the float with the same bits
            whole = (
                columns[colour].max(initial=0) < 2**32
                and (columns[colour] >= 0).all()
                and not (columns[colour] % 1).any()
            )
            columns[colour] = columns[colour].astype("<u4" if whole else "<f4")
    else:
        header["DATA"] = header.pop("DATA")  # last, after any line that was added
        text = "".join(f"{key} {' '.join(words)}\n" for key, words in header.items())
        rows = np.atleast_1d(PointCloud.from_fileobj(cast(Any, io.BytesIO(text.encode() + body))).pc_data)
        if end[1] == b"binary" and body[rows.nbytes :].strip(b"\0\r\n"):  # PCL pads with zeros
            raise BadFile(COUNT_DISAGREES)
        columns = {name: rows[name] for name in rows.dtype.names or ()}
    if colour:
        channels = np.ascontiguousarray(columns[colour]).view(np.uint8).reshape(-1, 4)
        columns |= dict(zip(COLOUR, channels.T[2::-1], strict=True))
    scan, height = scan_from_columns(columns), int(header.get("HEIGHT", ["1"])[0])
    if not len(scan.points) == declared == int(header["WIDTH"][0]) * height:
        raise BadFile(COUNT_DISAGREES)
    # Every file has a viewpoint of zero by default. That is true only of a camera's own picture.
    stand = np.array(header.get("VIEWPOINT", [0, 0, 0])[:3], float)
    return replace(scan, scanner=np.broadcast_to(stand, scan.points.shape)) if height > 1 or stand.any() else scan


def read_las(path: Path) -> Scan:
    import laspy

    with laspy.open(path) as file:
        check_count(declared := file.header.point_count)
        names = [name for name in COLOUR if name in file.header.point_format.dimension_names]
        points, colours = np.empty((declared, 3)), np.empty((declared, len(names)), np.uint16)
        classes, intensities, read, kept = np.empty(declared, np.uint8), np.empty(declared, np.uint16), 0, 0
        units = units_of_las([*file.header.vlrs, *(file.header.evlrs or ())])
        for chunk in file.chunk_iterator(2**20):  # straight into place, since a copy would double the memory
            wanted = ~(np.array(chunk.withheld, bool) | np.isin(np.array(chunk.classification), NOISE_CLASSES))
            part, read = slice(kept, kept := kept + int(wanted.sum())), read + len(chunk)
            columns = zip(
                (*points.T, *colours.T, classes, intensities),
                (*"xyz", *names, "classification", "intensity"),
                strict=True,
            )
            for column, name in columns:
                column[part] = np.asarray(chunk[name])[wanted]
    if read != declared:
        raise BadFile(COUNT_DISAGREES)
    notes = (f"Left out {read - kept:,} of the points, for being withheld or classed as noise.",) * (kept < read)
    scan = Scan(
        points[:kept], colours=colour_bytes(colours[:kept]) if names else None, dropped=read - kept, notes=notes
    )
    strengths = intensities[:kept] if intensities[:kept].any() else None
    return in_one_unit(replace(scan, classes=class_bytes(classes[:kept]), intensities=strengths), units)


def read_e57(path: Path) -> Scan:
    import pye57

    with pye57.E57(str(path)) as file:
        check_count(sum(file.get_header(index).point_count for index in range(file.scan_count)))
        headers = [file.get_header(index) for index in range(file.scan_count)]
        return _together([_e57_scan(file, header) for header in headers if header.point_count])


def _e57_scan(file: Any, header: Any) -> Scan:
    """pye57's own reader takes colours for bytes, positions for float32, and a pose's parts in the file's order."""
    from pye57 import libe57

    wanted = [name for name in header.point_fields if name.startswith(("cartesian", "spherical", "color"))]
    columns, buffers = {name: np.empty(header.point_count) for name in wanted}, libe57.VectorSourceDestBuffer()
    for name, column in columns.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, column, len(column), True, True))
    reader = header.points.reader(buffers)
    reader.read()
    reader.close()
    if "cartesianX" in columns:
        points, invalid = (
            np.stack([columns[f"cartesian{axis}"] for axis in "XYZ"], axis=1),
            columns.get("cartesianInvalidState"),
        )
    else:
        reach, turn, rise = (columns[f"spherical{name}"] for name in ("Range", "Azimuth", "Elevation"))
        points = reach[:, None] * np.stack(
            [np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)], axis=1
        )
        invalid = columns.get("sphericalInvalidState")
    valid = slice(None) if invalid is None else invalid == 0
    colours = None
    if "colorRed" in columns:
        colours = colour_bytes(np.stack([columns[f"color{name.title()}"][valid] for name in COLOUR], axis=1))

    def part(name: str, axes: str, default: list[float]) -> np.ndarray:
        known = header.node.isDefined(f"pose/{name}")
        return np.array([header.node["pose"][name][axis].value() for axis in axes] if known else default, float)

    stand = part("translation", "xyz", [0, 0, 0])
    points = Rotation.from_quat(part("rotation", "xyzw", [0, 0, 0, 1])).apply(points[valid]) + stand
    # Editors give a merged cloud a pose too, so only a scan that keeps its rows or angles tells of a scanner.
    raw = "rowIndex" in header.point_fields or "sphericalRange" in columns or (file.scan_count > 1 and stand.any())
    return Scan(points, colours=colours, scanner=np.broadcast_to(stand if raw else np.nan, points.shape))


def read_ptx(path: Path) -> Scan:
    """Each scan has its columns and rows, its pose twice, and then a line for every ray."""
    scans, total = [], 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = filter(str.strip, file)
        while header := list(islice(lines, 10)):
            count = int(header[0]) * int(header[1])
            check_count(total := total + count)
            pose, first = read_rows(iter(header[6:]), range(4)), list(islice(lines, min(count, 1)))
            columns = [0, 1, 2, 4, 5, 6] if first and len(first[0].split()) >= 7 else [0, 1, 2]
            table = np.concatenate(
                [read_rows(iter(first), columns), read_rows(islice(lines, max(count - 1, 0)), columns)]
            )
            if len(table) < count or len(pose) < 4:
                raise BadFile(COUNT_DISAGREES)
            table = table[table[:, :3].any(axis=1)]  # a ray with no return is zero
            points = table[:, :3] @ pose[:3, :3] + pose[3, :3]
            colours = colour_bytes(table[:, 3:]) if len(columns) > 3 else None
            scans.append(Scan(points, colours=colours, scanner=np.broadcast_to(pose[3, :3], points.shape)))
    return _together(scans)


def _together(scans: list[Scan]) -> Scan:
    if not scans:
        raise BadFile("it holds no points")
    colours = [np.full(each.points.shape, GREY, np.uint8) if each.colours is None else each.colours for each in scans]
    known = any(each.scanner is not None and np.isfinite(each.scanner[:1]).any() for each in scans)
    return Scan(
        np.concatenate([each.points for each in scans]),
        colours=np.concatenate(colours) if any(each.colours is not None for each in scans) else None,
        scanner=np.concatenate([each.scanner for each in scans]) if known else None,  # type: ignore[misc]
    )
