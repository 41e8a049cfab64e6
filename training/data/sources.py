"""Finding the shapes of a data set, and turning each into a clean cloud."""

import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hyperflow.errors import HyperFlowError
from hyperflow.files.reading import READABLE, files_in, read_scan
from hyperflow.files.scan import TO_Z_UP
from hyperflow.geometry.meshes.components import Components, welded
from hyperflow.geometry.meshes.triangles import area_vectors
from hyperflow.geometry.points.frames import in_unit_ball
from hyperflow.geometry.points.visibility import visible_samples

MESH_SAMPLES = 40_000
MIN_POINTS = 128
SHAPE_SUFFIXES = READABLE - {".bin"}  # among shapes, that is a glTF file's buffer
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class TrainingShape:
    family: str
    """Shapes of one family are near twins, and must not be split between training and holding out."""
    points: np.ndarray
    size: float = 0.0
    """The longest side in the file. An archive's clouds have lost theirs."""
    pieces: np.ndarray | int = 0
    """For each point, the loose piece of its mesh."""


def read_shapes(
    data: Path, up: str | None, split: str = "train", warn: Callable[[str], None] = tqdm.write
) -> Iterator[TrainingShape]:
    """Each readable shape of `split`, Z up and in the unit ball. The others are listed and passed over."""
    if not data.exists():
        raise HyperFlowError(f"{data} does not exist.")
    if not data.is_dir():
        for index, cloud in enumerate(_archived_clouds(data, split)):
            points = _clean(cloud.astype(float) @ TO_Z_UP[up or "z"], f"Shape {index} of {data.name}")
            yield TrainingShape(str(index), in_unit_ball(points))
        return
    paths = shape_files(data, split)
    for path, family in zip(tqdm(paths, "reading", leave=False, disable=None), families_of(paths), strict=True):
        try:
            points, pieces = _read_shape(path, up)
            yield TrainingShape(family, in_unit_ball(points), float(np.ptp(points, axis=0).max()), pieces)
        except HyperFlowError as error:
            warn(f"Skipped: {error}")


def _archived_clouds(path: Path, split: str) -> np.ndarray:
    expected = f"{path.name} must be a folder, or an .npz file whose '{split}' array is (shapes, points, 3)."
    try:
        with np.load(path) as archive:
            clouds: np.ndarray = archive[split]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise HyperFlowError(expected) from error
    if clouds.ndim != 3 or clouds.shape[2] != 3:
        raise HyperFlowError(expected)
    return clouds


def shape_files(folder: Path, split: str) -> list[Path]:
    """Files in a folder named after another split are never taken. Files in none count as `train`."""

    def split_of(path: Path) -> str:
        return next((part.lower() for part in path.relative_to(folder).parts[:-1] if part.lower() in SPLITS), "train")

    return [path for path in files_in(folder, SHAPE_SUFFIXES) if split_of(path) == split]


def families_of(paths: list[Path]) -> list[str]:
    """Names without their numbers, unless the numbers are what tells most files apart."""
    families = [re.sub(r"[\d\W_]+", "", path.stem.lower()) for path in paths]
    return families if len(set(families)) > len(paths) / 4 else [str(path) for path in paths]


def _read_shape(path: Path, up: str | None) -> tuple[np.ndarray, np.ndarray | int]:
    scan = read_scan(path)
    pieces: np.ndarray | int = 0
    points = scan.points
    if scan.faces is not None and np.isfinite(points).all() and area_vectors(points, scan.faces).any():
        points, faces = visible_samples(points, scan.faces, MESH_SAMPLES)
        pieces = Components(*welded(scan.points, scan.faces)).of_faces[faces]
    if up is None and _is_shapenet(path):  # Y up, facing -Z
        points = points @ TO_Z_UP["y"] * [-1, -1, 1]
    elif path.suffix.lower() not in (".glb", ".gltf"):  # the reader has stood those up
        points = points @ TO_Z_UP[up or "z"]
    return _clean(points, path.name), pieces


def _is_shapenet(path: Path) -> bool:
    synset, split = path.absolute().parent.parent.name, path.absolute().parent.name
    return path.suffix == ".npy" and split in SPLITS and re.fullmatch(r"\d{8}", synset) is not None


def _clean(points: np.ndarray, name: str) -> np.ndarray:
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < MIN_POINTS or not np.ptp(points, axis=0).any():
        raise HyperFlowError(f"{name} has no surface, or fewer than {MIN_POINTS} distinct points.")
    return points
