"""The one reader behind the command line, the trainer and Blender's import."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..errors import HyperFlowError
from . import meshes, scanners, splat_formats
from .ply import read_ply
from .scan import BadFile, Scan, check_count, scan_from_columns
from .table import read_table, scan_from_table

MAX_FILE_BYTES = 8 * 2**30
DEGREES_RATIO = 500  # of a cloud's height to its width


def _read_npy(path: Path, columns: str | None) -> Scan:
    array = np.load(path, mmap_mode="r")
    if array.dtype.names:
        check_count(array.size)
        return scan_from_columns({name: array[name].ravel() for name in array.dtype.names})
    if array.ndim != 2 or array.shape[1] < 3 or array.dtype.kind not in "fiu":
        raise BadFile(f"its array is {array.dtype} {array.shape}, not one row of numbers for each point")
    check_count(len(array))
    return scan_from_table(array, columns)


TABLES = {".npy": _read_npy, **dict.fromkeys((".xyz", ".pts", ".csv", ".txt"), read_table)}
OTHERS: dict[str, Callable[[Path], Scan]] = {
    ".ply": read_ply,
    ".pcd": scanners.read_pcd,
    ".e57": scanners.read_e57,
    ".ptx": scanners.read_ptx,
    ".obj": meshes.read_obj,
    ".splat": splat_formats.read_splat,
    ".spz": splat_formats.read_spz,
    ".sog": splat_formats.read_sog,
    **dict.fromkeys((".las", ".laz"), scanners.read_las),
    **dict.fromkeys((".stl", ".off"), meshes.read_stl_or_off),
    **dict.fromkeys((".glb", ".gltf"), meshes.read_gltf),
}
READABLE = TABLES.keys() | OTHERS.keys()


def read_scan(path: str | Path, columns: str | None = None) -> Scan:
    """The points of a file, with its normals, colours, faces and scanner's positions if it has them.

    `columns` names a table's columns in order, as in "skip x y z r g b".
    """
    path = Path(path)
    try:
        return _read(path, columns)
    except BadFile as error:
        cause = str(error)
    except MemoryError:
        cause = "it needs more memory than there is"
    except Exception as error:  # each library has its own errors for a malformed file, and few are documented
        detail = str(error).strip().partition("\n")[0].rstrip(".")[:120]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({detail})"
    raise HyperFlowError(f"Cannot read {path}: {cause}.")


def _read(path: Path, columns: str | None) -> Scan:
    size = path.stat().st_size
    if path.is_dir():
        raise BadFile("it is a folder")
    if path.suffix.lower() not in READABLE:
        raise BadFile(f"its type is none of {', '.join(sorted(READABLE))}")
    if not size:
        raise BadFile("it is empty")
    if size > MAX_FILE_BYTES:
        raise BadFile(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    suffix = path.suffix.lower()
    scan = TABLES[suffix](path, columns) if suffix in TABLES else OTHERS[suffix](path)
    if not len(scan.points):
        raise BadFile("it holds no points")
    if scan.faces is not None and not 0 <= scan.faces.min() <= scan.faces.max() < len(scan.points):
        raise BadFile("its faces use vertices that it does not hold")
    if _is_in_degrees(scan.points[:: len(scan.points) // 10_000 + 1]):
        raise BadFile("its x and y look like degrees of longitude and latitude: convert them to metres first")
    return scan


def _is_in_degrees(points: np.ndarray) -> bool:
    points = points[np.isfinite(points).all(axis=1)].astype(float)
    if len(points) < 4:
        return False
    extent, farthest = np.ptp(points, axis=0), np.abs(points[:, :2]).max()
    return bool(0 < DEGREES_RATIO * extent[:2].max() < extent[2] and 10 * extent[:2].max() < farthest <= 360)
