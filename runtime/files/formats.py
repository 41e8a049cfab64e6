"""One reader for each format, each through the format's own library. They are imported only when needed."""

import io
import re
import warnings
from pathlib import Path
from typing import Any, cast

import numpy as np
import trimesh

from .scan import BadFile, Scan, check_count, linear_colours, scan_from_columns
from .table import scan_from_table

GLTF_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
HEADER_BYTES = 2**16
COUNT_DISAGREES = "it is cut short, or its header's count disagrees with its body"


def read_ply(path: Path) -> Scan:
    import plyfile

    header = _header(path, b"end_header")
    for count in re.findall(rb"element\s+vertex\s+(\d+)", header):
        check_count(int(count))
    # ASCII goes in as text, so that what follows the last element can be seen.
    with io.StringIO(_tidy_text(path)) if b"format ascii" in header else path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # numpy warns of every empty list
                ply = plyfile.PlyData.read(file)
        except plyfile.PlyElementParseError as error:
            where = "" if error.row is None else f" at {error.element.name} {error.row + 1:,}"
            raise BadFile(COUNT_DISAGREES if "end-of-file" in error.message else error.message + where) from error
        if file.read(HEADER_BYTES).strip():
            raise BadFile("it holds more than its header's count says")
    if "vertex" not in ply:
        raise BadFile("it has no vertices")
    rows = ply["vertex"].data
    return scan_from_columns(
        {name: rows[name] for name in rows.dtype.names}, _fans(ply["face"].data if "face" in ply else None)
    )


def read_pcd(path: Path) -> Scan:
    from pypcd4.pypcd4 import PointCloud

    header = _header(path, rb"DATA +\w+\s")
    declared = re.search(rb"POINTS\s+(\d+)", header)
    if declared is None:
        raise BadFile("it has no PCD header")
    check_count(int(declared[1]))
    with io.BytesIO(_tidy_text(path).encode()) if b"DATA ascii" in header else path.open("rb") as file:
        cloud = PointCloud.from_fileobj(cast(Any, file))
        rows = np.atleast_1d(cloud.pc_data)
        file.seek(len(header) + rows.nbytes)
        if header.endswith(b"binary\n") and file.read(HEADER_BYTES).strip(b"\0\n"):  # PCL pads with zeros
            raise BadFile(COUNT_DISAGREES)
    if len(rows) != int(declared[1]) or len(rows) != cloud.metadata.width * cloud.metadata.height:
        raise BadFile(COUNT_DISAGREES)
    columns = {name: rows[name] for name in rows.dtype.names or ()}
    packed = columns.get("rgb", columns.get("rgba"))
    if packed is not None:
        channels = np.ascontiguousarray(packed).view(np.uint8).reshape(len(rows), -1)
        columns |= {"blue": channels[:, 0], "green": channels[:, 1], "red": channels[:, 2]}
    return scan_from_columns(columns)


def read_las(path: Path) -> Scan:
    import laspy

    with laspy.open(path) as file:
        check_count(declared := file.header.point_count)
        names = [name for name in ("red", "green", "blue") if name in file.header.point_format.dimension_names]
        columns = {name: np.empty(declared) for name in "xyz"} | {name: np.empty(declared, np.uint16) for name in names}
        filled = 0
        for chunk in file.chunk_iterator(2**20):
            for name, column in columns.items():
                column[filled : filled + len(chunk)] = chunk[name]
            filled += len(chunk)
    if filled != declared:
        raise BadFile(COUNT_DISAGREES)
    return scan_from_columns(columns)


def read_e57(path: Path) -> Scan:
    import pye57

    fields = {"x": "cartesianX", "y": "cartesianY", "z": "cartesianZ"}
    fields |= {"red": "colorRed", "green": "colorGreen", "blue": "colorBlue"}
    with pye57.E57(str(path)) as file:
        check_count(sum(file.get_header(index).point_count for index in range(file.scan_count)))
        scans = [file.read_scan(index, colors=True, ignore_missing_fields=True) for index in range(file.scan_count)]
    shared = {name: field for name, field in fields.items() if scans and all(field in scan for scan in scans)}
    return scan_from_columns({name: np.concatenate([scan[field] for scan in scans]) for name, field in shared.items()})


def read_npy(path: Path) -> Scan:
    array = np.load(path, mmap_mode="r")
    if array.dtype.names:
        check_count(array.size)
        return scan_from_columns({name: array[name].ravel() for name in array.dtype.names})
    if array.ndim != 2 or array.shape[1] < 3 or array.dtype.kind not in "fiu":
        raise BadFile(f"its array is {array.dtype} {array.shape}, not one row of numbers for each point")
    check_count(len(array))
    return scan_from_table(array)


def read_model(path: Path) -> Scan:
    """OBJ, STL, OFF and glTF: every part, in its place."""
    scene = trimesh.load_scene(path, process=False, skip_materials=True)
    parts: list[Any] = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]
    parts = [part for part in parts if len(part.vertices)]
    if not parts:
        raise BadFile("it holds no points, or is cut short")
    points = np.concatenate([part.vertices for part in parts])
    check_count(len(points))
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if len(getattr(part, "faces", ()))]
    colours = None
    if all(part.visual.kind == "vertex" and len(part.visual.vertex_colors) == len(part.vertices) for part in parts):
        colours = np.concatenate([part.visual.vertex_colors[:, :3] for part in parts])
    if path.suffix.lower() in (".glb", ".gltf"):
        points, colours = points @ GLTF_TO_Z_UP, None if colours is None else linear_colours(colours / 255)
    # Polygons give more triangles than the header counts, never fewer.
    declared = re.search(rb"OFF\s*\d+\s+(\d+)", _header(path, rb"\Z")) if path.suffix.lower() == ".off" else None
    if declared and sum(map(len, faces)) < int(declared[1]):
        raise BadFile(COUNT_DISAGREES)
    return Scan(points, colours=colours, faces=np.concatenate(faces) if faces else None)


def _header(path: Path, end: bytes) -> bytes:
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
    found = re.search(end, start)
    return start[: found.end()] if found else start


def _tidy_text(path: Path) -> str:
    """Single spaces and no blank lines, which is all that the PLY and PCD libraries accept."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return "".join(" ".join(words) + "\n" for line in file if (words := line.split()))


def _fans(rows: np.ndarray | None) -> np.ndarray | None:
    """A PLY file's polygons as triangles."""
    name = None if rows is None else next((name for name in rows.dtype.names or () if "vertex_ind" in name), None)
    if rows is None or name is None:
        return None
    fans = [(p[0], p[corner], p[corner + 1]) for p in rows[name] for corner in range(1, len(p) - 1)]
    return np.array(fans, dtype=np.int64) if fans else None
