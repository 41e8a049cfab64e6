"""The prepared shapes, cached on disk so that a data set need not fit in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperflow.checkpoints.card import UPRIGHT
from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import replacing
from hyperflow.geometry.frames import in_unit_ball
from hyperflow.geometry.search import Search
from hyperflow.geometry.visibility import views_seeing

from ..running.settings import Settings
from .headings import aligning_angles, turned
from .sources import read_shapes

POINTS = 4096
MIN_SHAPES = 5
HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 48
SHAPE_BYTES = POINTS * 3 * 2


@dataclass(frozen=True)
class Dataset:
    train: np.ndarray
    held_out: np.ndarray


def open_dataset(folder: Path) -> Dataset:
    return Dataset(_mapped(folder / "train.f16"), _mapped(folder / "held_out.f16"))


def prepare_dataset(settings: Settings, folder: Path) -> None:
    random = np.random.default_rng(settings.seed)
    raw = folder / "raw.f16"
    families = []
    try:
        with replacing(raw) as scratch, scratch.open("wb") as file:
            for shape in read_shapes(Path(settings.data), settings.up):
                families.append(shape.family)
                file.write(_fixed_size(shape.points, random).tobytes())
        if len(families) < MIN_SHAPES:
            raise HyperFlowError(f"{settings.data} holds {len(families)} readable shapes; training needs {MIN_SHAPES}.")
        _finish(_mapped(raw), _held_out(families, random), settings, folder, random)
    finally:
        raw.unlink(missing_ok=True)


def _finish(
    shapes: np.ndarray, held_out: np.ndarray, settings: Settings, folder: Path, random: np.random.Generator
) -> None:
    align = settings.frame == UPRIGHT and not settings.keep_headings
    angles = aligning_angles(shapes) if align else np.zeros(len(shapes))
    for name, chosen in (("train.f16", ~held_out), ("held_out.f16", held_out)):
        with replacing(folder / name) as scratch, scratch.open("wb") as file:
            for index in np.flatnonzero(chosen):
                points = in_unit_ball(turned(np.unique(shapes[index].astype(float), axis=0), angles[index]))
                points = _with_mirror_image(points)
                if settings.outer_only:
                    points = _outer_points(points)
                file.write(_fixed_size(points, random).tobytes())


def _mapped(path: Path) -> np.ndarray:
    return np.memmap(path, np.float16, "r", shape=(path.stat().st_size // SHAPE_BYTES, POINTS, 3))


def _fixed_size(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    chosen = random.choice(len(points), min(len(points), POINTS), replace=False)
    return points[np.resize(chosen, POINTS)].astype(np.float16)


def _held_out(families: list[str], random: np.random.Generator) -> np.ndarray:
    family_of = np.unique(families, return_inverse=True)[1]
    wanted = np.clip(round(HELD_OUT_SHARE * len(families)), 2, MAX_HELD_OUT)
    sizes, held_out = np.bincount(family_of), np.zeros(len(families), dtype=bool)
    for family in random.permutation(len(sizes)):
        if held_out.sum() < wanted and sizes[family] <= max(wanted, sizes.min()):
            held_out |= family_of == family
    return held_out


def _spacing(points: np.ndarray) -> float:
    return float(Search(points).nearest(points, 2)[0][:, 1].mean())


def _with_mirror_image(points: np.ndarray) -> np.ndarray:
    """Twice the points, if there are few and the mirror image lies on the same surface."""
    mirrored = points * [-1, 1, 1]
    if len(points) < 0.9 * POINTS and Search(points).distances(mirrored).mean() < 1.15 * _spacing(points):
        return np.concatenate([points, mirrored])
    return points


def _outer_points(points: np.ndarray) -> np.ndarray:
    # A sparse cloud leaks: an inner point may show through a gap or two, but not to many cameras.
    outer = views_seeing(points, cell=4.5 * _spacing(points), depth=0.5 * _spacing(points), views=96) > 0.055
    return points[outer] if outer.any() else points
