"""Score and time the meshing beside MeshLab's Poisson, and print the tables of docs/benchmarks.md.

DATA holds cases/, solids/, captures/ and wild/. JUDGE holds the outside scorers and rivals: score.py and poisson.py
for small clouds, scanned.py for large ones and wild.py for real ones. They need pymeshlab and embreex.
Time nothing on a busy machine.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import hyperflow
from hyperflow_training.evaluation.pictures import draw, save_sheet

SMALL = ("sparse", "medium", "dense", "outliers", "partial", "real")
LARGE = ("statue", "part", "floor", "capture", "scene")
WILD = ("place", "object", "subject", "thin")
RIVAL = "poisson"
VARIANTS: dict[str, dict[str, Any]] = {
    "standard": {},
    "preview": {"quality": "preview"},
    "high": {"quality": "high"},
    "sphere": {"topology": "sphere", "faces": 200_000},
    "flow": {"topology": "parts"},
    "guess": {"fit": False},
}
Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Bench:
    """Small clouds, large ones or real ones."""

    data: Path
    judge: Path
    output: Path
    tracks: list[str]

    @property
    def script(self) -> str:
        return "scanned.py" if self.tracks[0] in LARGE else "wild.py" if self.tracks[0] in WILD else "score.py"

    @property
    def clouds(self) -> Path:
        return self.data / "cases" if self.script == "score.py" else self.output / "clouds"

    def run(self, variants: list[str], pictures: bool) -> None:
        if not self.clouds.is_dir():
            self._ask(self.script, "make", self.data, self.clouds, *(self.tracks if self.script == "wild.py" else ()))
        rivals: dict[str, float] = {}
        for variant in variants:
            if variant == RIVAL:
                seconds = rivals = self._rival()
            else:
                seconds = {track: self._mesh(track, variant) for track in self.tracks}
            _print_table(variant, self._scores(variant), seconds, rivals)
        for track in self.tracks if pictures else ():
            self._draw(track, variants)

    def _ask(self, script: str, *arguments: str | Path) -> str:
        return subprocess.check_output([sys.executable, self.judge / script, *arguments], text=True)

    def _rival(self) -> dict[str, float]:
        if self.script != "score.py":
            printed = self._ask(self.script, "peer", self.clouds, self.output / RIVAL)
        else:
            printed = self._ask("poisson.py", self.clouds, self.output / RIVAL, "--tracks", *self.tracks)
        return {track: float(value) for track, value in re.findall(r"(\w+): ([\d.]+) s", printed)}

    def _mesh(self, track: str, variant: str) -> float:
        seconds = []
        for case in sorted((self.clouds / track).glob("*.ply")):
            points, start = hyperflow.read_scan(case).points, time.perf_counter()
            asked: dict[str, Any] = {"remove_ground": track == "floor", "subject": track == "subject"}
            mesh = hyperflow.mesh(points, device="cpu", **asked, **VARIANTS[variant])
            seconds.append(time.perf_counter() - start)
            hyperflow.write_mesh(mesh, self.output / variant / track / case.name)
        return float(np.mean(seconds))

    def _scores(self, variant: str) -> Scores:
        first = {
            "scanned.py": ("score", self.data, self.clouds),
            "wild.py": ("score", self.data),
            "score.py": (self.clouds,),
        }
        scores = json.loads(self._ask(self.script, *first[self.script], self.output / variant, "--json"))  # type: ignore[arg-type]
        return {track: {name: each for name, each in scores[track].items() if name != "wrong"} for track in self.tracks}

    def _draw(self, track: str, variants: list[str]) -> None:
        images = []
        for case in sorted((self.clouds / track).glob("*.ply")):
            images.append(draw(hyperflow.read_scan(case).points[:20_000], None, 300))
            meshes = (hyperflow.read_scan(self.output / variant / track / case.name) for variant in variants)
            images += [draw(mesh.points, mesh.faces, 300) for mesh in meshes]
        save_sheet(images, 2 * (len(variants) + 1), self.output / f"{track}.png")


def _print_table(variant: str, scores: Scores, seconds: dict[str, float], rivals: dict[str, float]) -> None:
    columns = list(dict.fromkeys(column for row in scores.values() for column in row))
    print(f"\n{variant}\n| track | {' | '.join(columns)} | seconds | of Poisson's |\n{'|---' * (len(columns) + 3)}|")
    for track, row in scores.items():
        figures = [row.get(column, np.nan) for column in columns]
        figures += [seconds[track], seconds[track] / rivals.get(track, np.nan)]
        print(f"| {track} | {' | '.join('' if np.isnan(each) else f'{each:.4f}' for each in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("judge", type=Path, metavar="JUDGE")
    parser.add_argument("-o", "--output", type=Path, default=Path("output/benchmark"))
    parser.add_argument("--tracks", nargs="+", choices=WILD + LARGE + SMALL, default=WILD + LARGE + SMALL)
    parser.add_argument("--variants", nargs="+", choices=[RIVAL, *VARIANTS], default=[RIVAL, "standard"])
    parser.add_argument("--pictures", action="store_true", help="draw each cloud beside its meshes")
    options = parser.parse_args()
    warming = hyperflow.generate("objects", faces=100_000)[0].vertices
    for points, surface in (
        (warming.astype("f4"), "open"),
        (warming.astype("f4"), "auto"),
        (warming[::50], "auto"),
        (warming, "auto"),
        (warming, "open"),
    ):
        hyperflow.mesh(points, surface=surface, remove_ground=True, device="cpu")
    for name, family in (("wild", WILD), ("large", LARGE), ("small", SMALL)):
        if tracks := [track for track in options.tracks if track in family]:
            Bench(options.data, options.judge, options.output / name, tracks).run(options.variants, options.pictures)


if __name__ == "__main__":
    main()
