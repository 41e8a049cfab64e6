"""Score and time the meshing on a set of cases, and print the tables of docs/benchmarks.md.

CASES holds <track>/<name>.ply and truth/<name>.npz. JUDGE holds the outside scorer score.py and the rival
poisson.py, which need pymeshlab. Time nothing on a busy machine.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

import hyperflow
from hyperflow.checkpoints.card import PRINCIPAL, Card
from hyperflow.checkpoints.checkpoint import Model
from hyperflow.model import Architecture, Network
from hyperflow_training.evaluation.pictures import draw, save_sheet

TRACKS = ("sparse", "medium", "dense", "outliers", "partial", "real")
TIMED = ("medium", "dense")


def plain_sphere() -> Model:
    """A model that has learnt nothing: its guess is the sphere itself. All the fitting still follows."""
    torch.manual_seed(0)
    network = Network(Architecture()).requires_grad_(False)
    network.hypernetwork.head.weight.zero_()
    return Model("sphere", network, PRINCIPAL, Card())


VARIANTS: dict[str, dict[str, Any]] = {
    "standard": {},
    "preview": {"quality": "preview"},
    "high": {"quality": "high"},
    "sphere": {"model": plain_sphere()},
    "guess": {"fit": False},
}


def mesh_track(cases: Path, folder: Path, options: dict[str, Any]) -> float:
    seconds = []
    for case in sorted(cases.glob("*.ply")):
        points, start = hyperflow.read_scan(case).points, time.perf_counter()
        mesh = hyperflow.mesh(points, device="cpu", **options)
        seconds.append(time.perf_counter() - start)
        hyperflow.write_mesh(mesh, folder / case.name)
    return float(np.mean(seconds))


def run_judge(script: Path, *arguments: str | Path) -> str:
    return subprocess.check_output([sys.executable, script, *arguments], text=True)


def draw_track(cases: Path, folders: list[Path], path: Path) -> None:
    images = []
    for case in sorted(cases.glob("*.ply")):
        images.append(draw(hyperflow.read_scan(case).points[:20_000], None, 150))
        meshes = [hyperflow.read_scan(folder / case.name) for folder in folders if folder.is_dir()]
        images += [draw(mesh.points, mesh.faces, 150) for mesh in meshes]
    save_sheet(images, 3 * (len(meshes) + 1), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("judge", type=Path, metavar="JUDGE")
    parser.add_argument("-o", "--output", type=Path, default=Path("output/benchmark"))
    parser.add_argument("--tracks", nargs="+", choices=TRACKS, default=TRACKS)
    default = ["poisson", "standard", "preview", "sphere", "guess"]
    parser.add_argument("--variants", nargs="+", choices=["poisson", *VARIANTS], default=default)
    parser.add_argument("--pictures", action="store_true", help="draw each cloud, Poisson's mesh and ours")
    options = parser.parse_args()
    hyperflow.mesh(hyperflow.generate("objects", faces=1000)[0].vertices, device="cpu")  # warm

    timings = {}
    for variant in options.variants:
        folder = options.output / variant
        if variant == "poisson":
            printed = run_judge(options.judge / "poisson.py", options.cases, folder, "--tracks", *options.tracks)
            seconds = {track: float(value) for track, value in re.findall(r"(\w+): ([\d.]+) s", printed)}
        else:
            seconds = {
                each: mesh_track(options.cases / each, folder / each, VARIANTS[variant]) for each in options.tracks
            }
        timings[variant] = sum(seconds.get(track, np.nan) for track in TIMED)
        scores = json.loads(run_judge(options.judge / "score.py", options.cases, folder, "--json"))
        print(f"\n{variant}\n| track | F | normals | closed | crossing | topology | seconds |\n{'|---' * 7}|")
        for track, taken in seconds.items():
            print(f"| {track} | {' | '.join(f'{value:.4f}' for value in scores[track].values())} | {taken:.2f} |")
        if "poisson" in timings:
            print(
                f"Time over {' and '.join(TIMED)}: {timings[variant] / timings['poisson']:.2f} x Poisson's", flush=True
            )
    for track in options.tracks if options.pictures else ():
        folders = [options.output / variant / track for variant in ("poisson", "standard")]
        draw_track(options.cases / track, folders, options.output / f"{track}.png")


if __name__ == "__main__":
    main()
