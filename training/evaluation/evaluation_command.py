"""Score a model's random shapes against a data set's test split, as in the paper's Tables 1 and 2."""

import argparse
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from hyperflow.checkpoints.catalogue import model_path
from hyperflow.checkpoints.checkpoint import save_model
from hyperflow.checkpoints.loading import load
from hyperflow.errors import HyperFlowError
from hyperflow.geometry.meshes.triangles import sample_by_area
from hyperflow.geometry.points.frames import in_unit_ball
from hyperflow.limits import check_range
from hyperflow.model.network import SPHERE_RADIUS
from hyperflow.model.triangulation import sample_points, triangulate
from hyperflow.results.shape import Mesh
from hyperflow.shapes.drawing import random_shapes

from ..data.sources import read_shapes
from . import metrics
from .pictures import draw, save_sheet
from .validation import ERROR, LOG_LIKELIHOOD

FACES = 6000
SHOWN = 8


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="evaluate.py", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model's name, or a checkpoint")
    add("data", type=Path, metavar="DATA", help="as for train.py, with a test split")
    add("--points", type=int, default=1024, help="in each cloud (default 1024; the paper has 2048)")
    add("--emd-points", type=int, default=256, help="for EMD, whose time grows as their cube; 0 leaves it out")
    add("--radius", type=float, nargs="+", default=[1.0], help="of the meshes' sphere; 1 is the density's median")
    add("--picture", type=Path, help="draw generated shapes above their nearest training shapes")
    add("--update-card", action="store_true", help="store the scores of the last radius's meshes in the model")
    add("--up", type=str.lower, choices=["x", "y", "z"])
    add("--seed", type=int, default=0)
    add("--device", default="auto")
    return parser.parse_args(arguments)


def evaluate(options: argparse.Namespace) -> None:
    check_range("number of points", options.points, 16, 100_000)
    check_range("number of points for EMD", options.emd_points, 0, options.points)
    check_range("seed", options.seed, 0, 2**32)
    model, random = load(options.model, options.device), np.random.default_rng(options.seed)

    def prepared(points: np.ndarray) -> np.ndarray:
        if len(points) < options.points:
            raise HyperFlowError(f"{options.data} has a shape of only {len(points)} points: lower --points.")
        return in_unit_ball(random.permutation(points)[: options.points]).astype(np.float32)

    train, test = (
        np.array([prepared(shape.points) for shape in read_shapes(options.data, options.up, split)])
        for split in ("train", "test")
    )
    if not len(test) or not len(train):
        raise HyperFlowError(f"{options.data} needs both a train and a test split.")
    shapes = [shape for shape, _ in islice(random_shapes(model, options.seed), len(test))]
    rows = {
        "points": [sample_points(shape, options.points, index, options.device) for index, shape in enumerate(shapes)]
    }
    for radius in options.radius:
        meshes = [triangulate(shape, FACES, radius * SPHERE_RADIUS, device=options.device) for shape in shapes]
        rows[f"meshes, R = {radius:g}"] = [
            sample_by_area(m.vertices, m.faces, options.points, random)[0] for m in meshes
        ]
    sets = {name: np.array([prepared(cloud) for cloud in clouds]) for name, clouds in rows.items()}
    last = list(sets)[-1]
    scores = _print_table(sets | {"training set": random.permutation(train)[: len(test)]}, test, options.emd_points)
    _print_novelty(meshes, sets[last], train, test, options.picture)
    if options.update_card:
        held_out = {name: value for name, value in model.card.scores.items() if name in (ERROR, LOG_LIKELIHOOD)}
        card = replace(model.card, scores=held_out | scores[last])
        save_model(replace(model, card=card), model_path(options.model))


def _print_table(sets: dict[str, np.ndarray], test: np.ndarray, emd_points: int) -> dict[str, dict[str, float]]:
    measures: list[tuple[str, metrics.Distances, int, int]] = [("CD", metrics.chamfer_distances, test.shape[1], 1000)]
    if emd_points:
        measures.append(("EMD", metrics.earth_movers_distances, emd_points, 100))
    names = [f"{score}-{name}" for name, *_ in measures for score in ("MMD", "COV", "1-NNA")]
    print(f"| | JSD | {' | '.join(names)} |\n{'|---' * (len(names) + 2)}|")
    within_test = [distances(test[:, :count], None) for _, distances, count, _ in measures]
    table = {}
    for name, samples in sets.items():
        cells = [round(100 * metrics.jensen_shannon_divergence(samples, test), 2)]
        for (_, distances, count, unit), within in zip(measures, within_test, strict=True):
            ours, theirs = samples[:, :count], test[:, :count]
            mmd, coverage, accuracy = metrics.set_scores(distances(ours, None), distances(ours, theirs), within)
            cells += [round(unit * mmd, 2), round(coverage), round(accuracy)]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
        table[name] = dict(zip(["JSD", *names], cells, strict=True))
    return table


def _print_novelty(
    meshes: list[Mesh], samples: np.ndarray, train: np.ndarray, test: np.ndarray, picture: Path | None
) -> None:
    both_ways = np.concatenate([train, train * np.array([-1, 1, 1], np.float32)])  # training mirrors its shapes
    (nearest, generated), (_, unseen) = (_nearest(clouds, both_ways) for clouds in (samples, test))
    print(f"\nMedian CD x 1000 to the nearest training shape: generated {generated:.2f}, test {unseen:.2f}")
    if picture:
        images = [draw(mesh.vertices, mesh.faces, 160) for mesh in meshes[:SHOWN]]
        save_sheet(images + [draw(both_ways[index], None, 160) for index in nearest[:SHOWN]], len(images), picture)


def _nearest(clouds: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, float]:
    """Each cloud's nearest, and the median distance. A few points make a shortlist, and all of them decide."""
    shortlists = metrics.chamfer_distances(clouds[:, :96], among[:, :96]).argsort(axis=1)[:, :40]
    pairs = zip(clouds, shortlists, strict=True)
    distances = np.array([metrics.chamfer_distances(cloud[None], among[shortlist])[0] for cloud, shortlist in pairs])
    return shortlists[np.arange(len(clouds)), distances.argmin(axis=1)], 1000 * float(np.median(distances.min(axis=1)))


def main(arguments: list[str]) -> int:
    try:
        evaluate(parse(arguments))
    except HyperFlowError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
