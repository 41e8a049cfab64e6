"""The one reader behind the command line, the trainer and Blender's import."""

from collections.abc import Callable
from pathlib import Path

from ..errors import HyperFlowError
from . import formats
from .scan import BadFile, Scan
from .table import read_table

MAX_FILE_BYTES = 8 * 2**30
READABLE: dict[str, Callable[[Path], Scan]] = {
    ".ply": formats.read_ply,
    ".pcd": formats.read_pcd,
    ".e57": formats.read_e57,
    ".npy": formats.read_npy,
    **dict.fromkeys((".las", ".laz"), formats.read_las),
    **dict.fromkeys((".obj", ".stl", ".off", ".glb", ".gltf"), formats.read_model),
    **dict.fromkeys((".xyz", ".pts", ".csv", ".txt"), read_table),
}


def read_scan(path: str | Path) -> Scan:
    """The points of a file, with its normals, colours and faces if it has them. glTF is turned Z up."""
    path = Path(path)
    try:
        return _read(path)
    except BadFile as error:
        cause = str(error)
    except MemoryError:
        cause = "it needs more memory than there is"
    except Exception as error:  # each library has its own errors for a malformed file, and few are documented
        detail = str(error).strip().partition("\n")[0].rstrip(".")[:120]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({detail})"
    raise HyperFlowError(f"Cannot read {path}: {cause}.")


def _read(path: Path) -> Scan:
    size = path.stat().st_size
    if path.is_dir():
        raise BadFile("it is a folder")
    if path.suffix.lower() not in READABLE:
        raise BadFile(f"its type is none of {', '.join(sorted(READABLE))}")
    if not size:
        raise BadFile("it is empty")
    if size > MAX_FILE_BYTES:
        raise BadFile(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    scan = READABLE[path.suffix.lower()](path)
    if not len(scan.points):
        raise BadFile("it holds no points")
    if scan.faces is not None and not 0 <= scan.faces.min() <= scan.faces.max() < len(scan.points):
        raise BadFile("its faces use vertices that it does not hold")
    return scan
