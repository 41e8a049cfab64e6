"""The labelled shapes of a run, kept as a file each."""

import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import replacing
from hyperflow.files.reading import read_scan

from ..data.sources import families_of, shape_files
from .labels import Labelled, labelled
from .made_up import made_up

HELD_OUT_PERIOD = 16  # one family in so many
LEAST_VISIBLE = 3000


def prepare_library(data: list[Path], made_up_count: int, folder: Path) -> None:
    """Label the meshes under `data` and the made-up shapes, into `train` and `held`. Those that exist are kept."""
    for missing in (each for each in data if not each.is_dir()):
        raise HyperFlowError(f"{missing} is not a folder.")
    paths = [path for each in data for path in shape_files(each, "train")]
    sources: list[tuple[Path | int, str]] = [*zip(paths, families_of(paths), strict=True)]
    sources += [(seed, str(seed)) for seed in range(made_up_count)]
    for index, (source, family) in enumerate(tqdm(sources, "labelling", leave=False, disable=None)):
        split = "train" if zlib.crc32(family.encode()) % HELD_OUT_PERIOD else "held"
        target = folder / split / (f"made-{source}.npz" if isinstance(source, int) else f"{index}-{source.stem}.npz")
        try:
            if not target.exists():
                _write(made_up(source) if isinstance(source, int) else _corners(source), index, target)
        except HyperFlowError as error:
            tqdm.write(f"Skipped: {error}")


def read_labelled(path: Path) -> Labelled:
    with np.load(path) as arrays:
        return Labelled(**arrays)


def _corners(path: Path) -> np.ndarray:
    scan = read_scan(path)
    if scan.faces is None or not np.isfinite(scan.points).all() or not np.ptp(scan.points[scan.faces], axis=1).any():
        raise HyperFlowError(f"{path.name} has no faces, so nothing says what is inside it.")
    return scan.points[scan.faces].astype(float)


def _write(corners: np.ndarray, seed: int, target: Path) -> None:
    shape = labelled(corners, np.random.default_rng(seed))
    if np.count_nonzero(shape.seen_by) < LEAST_VISIBLE:
        raise HyperFlowError(f"Nearly all the surface of {target.stem} is hidden.")
    with replacing(target) as scratch, scratch.open("wb") as file:
        np.savez(file, **shape._asdict())
