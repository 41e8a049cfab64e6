"""The one reader behind the command line, the trainer and Blender's import."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import HyperFlowError
from . import meshes, scanners, splat_formats
from .colmap import read_colmap
from .ply import read_ply
from .scan import TO_Z_UP, BadFile, Scan, check_count, scan_from_columns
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


TEXT = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".csv", ".tsv", ".txt")
TABLES = {".npy": _read_npy, **dict.fromkeys(TEXT, read_table)}
WITH_OWN_UP: dict[str, Callable[[Path, str | None], Scan]] = {
    ".ply": read_ply,
    ".splat": splat_formats.read_splat,
    ".spz": splat_formats.read_spz,
    ".sog": splat_formats.read_sog,
    **dict.fromkeys((".glb", ".gltf"), meshes.read_gltf),
}
OTHERS: dict[str, Callable[[Path], Scan]] = {
    ".pcd": scanners.read_pcd,
    ".e57": scanners.read_e57,
    ".ptx": scanners.read_ptx,
    ".bin": read_colmap,
    ".obj": meshes.read_obj,
    ".stl": meshes.read_stl,
    ".off": meshes.read_off,
    **dict.fromkeys((".las", ".laz"), scanners.read_las),
}
READABLE = TABLES.keys() | WITH_OWN_UP.keys() | OTHERS.keys()


def read_scan(path: str | Path, columns: str | None = None, up: str | None = None) -> Scan:
    """The points of a file, with its normals, colours, faces and scanner's positions if it has them.

    `columns` names a table's columns in order, as in "skip x y z r g b". `up` is the axis that points up in the
    file, such as "y" or "-y", and is turned to Z. Without it, the file's record or its format decides.
    """
    if up is not None and (up := str(up).lower()) not in TO_Z_UP:
        raise HyperFlowError(f"The up axis must be one of {', '.join(TO_Z_UP)}, not {up!r}.")
    with reading(path):
        return _read(Path(path), columns, up)


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Whatever goes wrong becomes a sentence that names the file."""
    try:
        yield
        return
    except BadFile as error:
        cause = str(error)
    except MemoryError:
        cause = "it needs more memory than there is"
    except Exception as error:  # each library has its own errors for a malformed file, and few are documented
        detail = str(error).strip().partition("\n")[0].rstrip(".")[:120]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({detail})"
    raise HyperFlowError(f"Cannot read {path}: {cause}.")


def files_in(folder: Path, suffixes: Container[str]) -> list[Path]:
    """In it and below, but for hidden ones."""
    found = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in suffixes)
    return [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _read(path: Path, columns: str | None, up: str | None) -> Scan:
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
    if suffix in WITH_OWN_UP:
        scan = WITH_OWN_UP[suffix](path, up)
    else:
        scan = TABLES[suffix](path, columns) if suffix in TABLES else OTHERS[suffix](path)
        scan = scan.turned(TO_Z_UP[up]) if up else scan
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
