"""Training on the subjects of a request from Blender. A run that was stopped goes on if they are the same."""

import json
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hyperflow.bridge.protocol import Message
from hyperflow.bridge.requests import JobContext
from hyperflow.errors import HyperFlowError
from hyperflow.files.writing import write_mesh, write_scan
from hyperflow.geometry.meshes.components import joined
from hyperflow.results.shape import Mesh

from .loop import STATE_FILE
from .training_command import parse, train
from .watcher import SAMPLES, Watcher

SHAPES = "shapes"
SPACING = 2.2  # in radii


class BlenderWatcher(Watcher):
    def __init__(self, folder: Path, job: JobContext, radius: float) -> None:
        super().__init__(folder)
        self._job, self._radius = job, radius

    def progress(self, seconds: float, total: float, doing: str) -> None:
        shutil.rmtree(self.folder / SHAPES, ignore_errors=True)  # they have been read
        self._job.progress(min(seconds / total, 1))

    def warn(self, text: str) -> None:
        self._job.tell(text)

    def show(self, samples: Sequence[Mesh]) -> None:
        """In two rows that stand on the origin."""
        places = SPACING * (np.array(list(np.ndindex(SAMPLES // 2, 2, 1))) - [(SAMPLES / 2 - 1) / 2, 0.5, 0])
        vertices, faces = joined(
            [
                (each.vertices + place - [0, 0, each.vertices[:, 2].min()], each.faces)
                for each, place in zip(samples, places, strict=False)
            ]
        )
        self._job.reply(Message("preview", arrays={"vertices": self._radius * vertices, "faces": faces}))


def run(request: Message, reply: Callable[[Message], None]) -> None:
    job = JobContext(request, request.values["options"], reply)
    output = Path(job.options["output"])
    folder = output.with_suffix(".training")
    shapes, mark = folder / SHAPES, folder / f"{_checksum(request):08x}.checksum"
    resumes = mark.exists() and (folder / STATE_FILE).exists()
    if resumes:
        job.tell("It went on from where an earlier run was stopped.")
    else:
        shutil.rmtree(folder, ignore_errors=True)
    radius = _write_subjects(job, shapes)
    mark.touch()
    arguments = [str(shapes), "-o", str(output), "--minutes", f"{job.options['minutes']:g}"]
    arguments += [f"--source={job.options['source']}", *["--resume"] * resumes]
    arguments += ["--terms", "its maker's own", "--commercial-use"] * job.options["commercial_use"]
    options = parse([*arguments, "--device", request.values["device"]])
    try:
        train(options, arguments, BlenderWatcher(folder, job, radius), job.clock)
    except HyperFlowError as error:
        shutil.rmtree(shapes if (folder / STATE_FILE).exists() else folder, ignore_errors=True)
        raise HyperFlowError(str(error).replace(str(shapes), job.options["source"])) from error
    shutil.rmtree(folder, ignore_errors=True)  # it holds points from the user's meshes


def _checksum(request: Message) -> int:
    total = zlib.crc32(json.dumps([request.values["subjects"], request.values["options"]["commercial_use"]]).encode())
    for array in request.arrays.values():
        total = zlib.crc32(array.tobytes(), total)
    return total


def _write_subjects(job: JobContext, folder: Path) -> float:
    """Gives their usual radius."""
    sides = []
    for index, name in enumerate(job.options["names"]):
        scan, path = job.cloud(index), folder / f"{index:04}_{name}.ply"
        sides.append(np.linalg.norm(np.ptp(scan.points, axis=0)))
        if scan.faces is None:
            write_scan(scan, path)
        else:
            write_mesh(Mesh(vertices=scan.points, faces=scan.faces), path)
    return float(np.nanmedian(sides)) / 2
