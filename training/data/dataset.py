"""The prepared shapes, cached on disk so that a data set need not fit in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hyperflow.checkpoints.card import UPRIGHT
from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import replacing
from hyperflow.geometry.points.frames import in_unit_ball
from hyperflow.geometry.points.kdtree import KDTree
from hyperflow.geometry.points.visibility import outward_vectors, views_seeing
from hyperflow.limits import MIN_TRAINING_SHAPES
from hyperflow.results.parts import MIRROR

from ..running.settings import Settings
from .headings import aligning_angles, turned
from .queries import labelled_queries
from .sources import read_shapes
from .symmetry import are_mirrored, are_round, distinct, mirror_gap, round_body, spacing_of

POINTS = 4096
HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 48
METRES = (0.01, 30.0)
SIZE_RANGE = 5.0  # a file that is farther from the median is likely in other units


class Dataset:
    """What a run's folder holds. All but `held_out` are of the training shapes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.train, self.held_out = _mapped(folder / "train.f16"), _mapped(folder / "held_out.f16")
        self.outward = _mapped(folder / "outward.f16") if (folder / "outward.f16").exists() else None
        """For each point, the mean direction from which it is seen. Runs of formats 1 and 2 have none."""
        self.log_sizes = np.load(folder / "sizes.npy") if (folder / "sizes.npy").exists() else np.zeros(len(self.train))
        """Against the median. Runs of formats 1 to 3 have none."""

    @cached_property
    def pieces(self) -> np.ndarray:
        """For each point, the loose piece of its mesh."""
        return np.asarray(np.load(self._folder / "pieces.npy", "r"))

    @cached_property
    def queries(self) -> np.ndarray:
        """Those of `labelled_queries`, made on first use."""
        if not (path := self._folder / "queries.f16").exists():
            random = np.random.default_rng(0)
            _write(path, (labelled_queries(cloud, random) for cloud in self.train))
        return _mapped(path, 4)

    @property
    def weights(self) -> np.ndarray:
        """Of each shape's convex parts."""
        return np.asarray(np.load(self._folder / "weights.npy", "r"))

    def keep_weights(self, weights: np.ndarray) -> None:
        _save(self._folder / "weights.npy", weights)


@dataclass(frozen=True)
class Survey:
    """What the shapes have in common."""

    mirrored: bool
    is_round: bool
    size: float
    """Their median longest side, or 0 if that can hardly be in metres."""


def prepare_dataset(
    settings: Settings,
    folder: Path,
    may_be_round: bool = False,
    is_round: bool = False,
    warn: Callable[[str], None] = print,
) -> Survey:
    random = np.random.default_rng(settings.seed)
    raw = folder / "raw.f16"
    families, sizes, pieces = [], [], []
    (folder / "queries.f16").unlink(missing_ok=True)  # an earlier start's
    try:
        with replacing(raw) as scratch, scratch.open("wb") as file:
            for shape in read_shapes(Path(settings.data), settings.up, warn=warn):
                families.append(shape.family)
                sizes.append(shape.size)
                rows = _fixed_size(np.c_[shape.points, np.resize(shape.pieces, len(shape.points)) % 256], random)
                file.write(rows[:, :3].tobytes())
                pieces.append(rows[:, 3].astype(np.uint8))
        if len(families) < MIN_TRAINING_SHAPES:
            raise HyperFlowError(
                f"{settings.data} holds {len(families)} readable shapes; training needs {MIN_TRAINING_SHAPES}."
            )
        is_round = is_round or (may_be_round and are_round(_mapped(raw)))
        held_out = _held_out(families, random)
        mirrored = _finish(_mapped(raw), pieces, held_out, is_round, settings, folder, random)
    finally:
        raw.unlink(missing_ok=True)
    ratios = np.array(sizes)[~held_out] / np.median(sizes) if min(sizes) else np.ones(np.count_nonzero(~held_out))
    _save(folder / "sizes.npy", np.log(ratios.clip(1 / SIZE_RANGE, SIZE_RANGE)))
    size = float(f"{np.median(sizes):.2g}")
    return Survey(mirrored, is_round, size if METRES[0] <= size <= METRES[1] else 0.0)


def _finish(
    shapes: np.ndarray, pieces: list[np.ndarray], held_out: np.ndarray, is_round: bool, settings: Settings,
    folder: Path, random: np.random.Generator,
) -> bool:  # fmt: skip
    """Gives whether the shapes are mirrored in X."""
    align = settings.frame == UPRIGHT and not settings.keep_headings and not is_round
    angles = aligning_angles(shapes) if align else np.zeros(len(shapes))
    mirrored = are_mirrored(shapes, angles)
    if align and not mirrored and are_mirrored(shapes, angles + np.pi / 2):
        mirrored, angles = True, angles + np.pi / 2

    def finished(index: int) -> np.ndarray:
        whole = turned(shapes[index].astype(float), angles[index])
        points = _with_mirror_image(in_unit_ball(round_body(distinct(whole)) if is_round else distinct(whole)))
        points = _fixed_size(_outer_points(points) if settings.outer_only else points, random)
        # The two of a pair count as one piece.
        places = np.c_[np.abs(points[:, 0]), points[:, 1:]] if mirrored else points
        pieces[index] = pieces[index][KDTree(in_unit_ball(whole)).nearest(places.astype(float))[1][:, 0]]
        return points

    def outward(points: np.ndarray) -> np.ndarray:
        spacing = spacing_of(distinct(points))
        return outward_vectors(points.astype(float), 4 * spacing, 3 * spacing)

    for name, chosen in (("train.f16", ~held_out), ("held_out.f16", held_out)):
        _write(folder / name, map(finished, np.flatnonzero(chosen)))
    _write(folder / "outward.f16", map(outward, _mapped(folder / "train.f16")))
    _save(folder / "pieces.npy", np.array(pieces)[~held_out])
    return mirrored


def _write(path: Path, shapes: Iterable[np.ndarray]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(rows.astype(np.float16).tobytes() for rows in shapes)


def _save(path: Path, array: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, array)


def _mapped(path: Path, columns: int = 3) -> np.ndarray:
    return np.memmap(path, np.float16, "r").reshape(-1, POINTS, columns)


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


def _with_mirror_image(points: np.ndarray) -> np.ndarray:
    """Twice the points, if there are few and the mirror image lies on the same surface."""
    if len(points) < 0.9 * POINTS and mirror_gap(points) < 1.15:
        return np.concatenate([points, points * MIRROR])
    return points


def _outer_points(points: np.ndarray) -> np.ndarray:
    # A sparse cloud leaks: an inner point may show through a gap or two, but not to many cameras.
    outer = views_seeing(points, cell=4.5 * spacing_of(points), depth=0.5 * spacing_of(points), views=96) > 0.055
    return points[outer] if outer.any() else points
