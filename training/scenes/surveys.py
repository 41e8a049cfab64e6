"""Surveys of simulated scans, with their true answers, kept as a file each."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import replacing
from hyperflow.files.reading import read_scan
from hyperflow.geometry.vectors import dot
from hyperflow.meshing.analysis.cloud import prepare
from hyperflow.meshing.analysis.clusters import clusters_of
from hyperflow.meshing.analysis.rows import usable_rows
from hyperflow.meshing.analysis.survey import PROBES, survey_of
from hyperflow.meshing.effort import QUALITIES

from ..data.sources import shape_files
from ..occupancy.furniture import between
from ..occupancy.made_up import made_up
from .simulation import FEWEST, FEWEST_OF_A_PLACE, Simulated, simulated

HELD_OUT_PERIOD = 16  # one scan in so many, with shapes of its own
MADE_UP, MADE_UP_SHARE = 1600, 0.45


def prepare_surveys(data: list[Path], count: int, folder: Path) -> None:
    """Of so many scans, into `train` and `held`: each whole, and thinned. Those that exist are kept."""
    for missing in (each for each in data if not each.is_dir()):
        raise HyperFlowError(f"{missing} is not a folder.")
    paths = [path for each in data for path in shape_files(each, "train")]
    for seed in tqdm(range(count), "simulating", leave=False, disable=None):
        held, random = seed % HELD_OUT_PERIOD == 0, np.random.default_rng(seed)
        targets = [folder / ("held" if held else "train") / f"{seed}-{name}.npz" for name in ("whole", "thinned")]
        if not targets[1].exists():
            scan = simulated(_props(paths, held), random)
            fewer = max(int(len(scan.points) * between(random, 0.1, 1)), FEWEST_OF_A_PLACE if scan.is_place else FEWEST)
            kept = random.permutation(len(scan.points))[:fewer]
            _write(scan, PROBES, targets[0])
            _write(scan._replace(points=scan.points[kept], normals=scan.normals[kept]), PROBES // 2, targets[1])


def _props(paths: list[Path], held: bool) -> Callable[[Generator], np.ndarray]:
    def draw(random: Generator) -> np.ndarray:
        while True:
            own = not paths or random.random() < MADE_UP_SHARE
            index = int(random.integers(MADE_UP if own else len(paths)))
            if (index % HELD_OUT_PERIOD == 0) == held or len(paths) < HELD_OUT_PERIOD:
                corners = _corners(index if own else paths[index])
                if len(corners) and np.ptp(corners, axis=(0, 1)).min() > 0:
                    return corners

    return draw


@cache
def _corners(source: int | Path) -> np.ndarray:
    if isinstance(source, int):
        return made_up(source)
    scan = read_scan(source)
    return np.zeros((0, 3, 3)) if scan.faces is None else scan.points[scan.faces].astype(float)


def _write(scan: Simulated, probes: int, target: Path) -> None:
    try:
        cloud = prepare(clusters_of(usable_rows(scan.points, scan.normals, None, None))[0], QUALITIES["standard"].means)
    except HyperFlowError:  # the scanner caught only a line, which the product refuses too
        return
    survey = survey_of(cloud, probes)
    truth = {
        "place": scan.is_place,
        "airs": dot(cloud.means.normals, cloud.patches.normals)[survey.rows],
        "kind": scan.kind,
    }
    small = {
        name: each.astype("f2" if each.dtype.kind == "f" else "i4" if name == "rows" else "i2")
        for name, each in vars(survey).items()
    }
    with replacing(target) as scratch, scratch.open("wb") as file:
        np.savez(file, **small, **truth)
