"""What the worker does for each kind of request: messages to the engine's functions, and back.

A request's `options` are the keyword arguments of the engine's function. Its `subjects` describe objects:
the arrays of subject i are named `i.points`, `i.colours`, `i.normals` or `i.stored`.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..appearance.colouring import bake
from ..appearance.uvs import uv_layout
from ..errors import HyperFlowError, telling_fit_warnings
from ..files.reading import read_scan
from ..files.scan import Scan, colour_bytes, linear_colours, splat_colours
from ..geometry.frames import far_offset, middle_and_size
from ..geometry.shape import FittedMesh, Mesh, Placement
from ..meshing.rows import finite_rows
from ..meshing.pipeline import mesh
from ..meshing.resolution import remesh
from ..model.devices import choose_device, describe, with_cpu_fallback
from ..shapes import animation, derivatives
from ..shapes.generation import generate_each
from ..shapes.subjects import Subject, with_warnings
from .protocol import Message
from .storage import from_bytes, to_bytes

PROGRESS_SECONDS = 0.1


@dataclass
class Job:
    request: Message
    options: dict[str, Any]
    reply: Callable[[Message], None]
    _reported: float = 0.0

    def progress(self, share: float) -> None:
        if time.monotonic() - self._reported > PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self.reply(Message("progress", {"share": share}))

    def cloud(self, index: int = 0) -> Scan:
        described, arrays = self.request.values["subjects"][index], self.request.arrays
        matrix = np.array(described["matrix"])
        points, normals, colours = (arrays.get(f"{index}.{name}") for name in ("points", "normals", "colours"))
        assert points is not None
        if normals is not None:
            normals = normals @ np.linalg.pinv(matrix[:3, :3]).astype(np.float32)
        if colours is not None:
            colours = COLOUR_DECODERS[described["colours"]](colours[:, :3])
        return Scan(points @ matrix[:3, :3].T + matrix[:3, 3], normals, colours)

    def subject(self, index: int = 0) -> Subject:
        stored = self.request.arrays.get(f"{index}.stored")
        if stored is None:
            return self.cloud(index).points
        result, matrix = from_bytes(stored.tobytes()), np.array(self.request.values["subjects"][index]["matrix"])
        assert result.shape is not None
        scale = float(np.cbrt(np.linalg.det(matrix[:3, :3])))
        moved = Placement(matrix[:3, :3] / scale, scale, matrix[:3, 3])
        shape = replace(result.shape, placement=moved.after(result.shape.placement))
        return replace(result, vertices=moved.apply(result.vertices), shape=shape)


COLOUR_DECODERS = {"srgb": colour_bytes, "linear": linear_colours, "splat": splat_colours}


def run(request: Message, reply: Callable[[Message], None]) -> None:
    def attempt(device: str) -> list[Message]:
        reply(Message("device", {"name": describe(choose_device(device))}))
        return list(JOBS[request.kind](Job(request, request.values.get("options", {}) | {"device": device}, reply)))

    def tell(text: str) -> None:
        reply(Message("notice", {"text": text}))

    with telling_fit_warnings(tell):
        results = with_cpu_fallback(attempt, request.values.get("device", "auto"), tell)
    for result in results:
        reply(result)


def _mesh_message(result: Mesh) -> Message:
    arrays = {"faces": result.faces.astype(np.int32), "vertices": result.vertices.astype(np.float32)}
    arrays["uvs"] = uv_layout(result).astype(np.float32)
    if result.colours is not None:
        arrays["colours"] = result.colours
    if result.distances is not None:
        arrays["distances"] = result.distances.astype(np.float32)
    if result.shape is not None:
        arrays["stored"] = np.frombuffer(to_bytes(result), np.uint8)
    if isinstance(result, animation.Animation):
        arrays["keys"] = result.keys.astype(np.float32)
    values = {"model": result.model, "fit_error": result.fit_error} if isinstance(result, FittedMesh) else {}
    return Message("result", values | {"sphere": result.directions is not None}, arrays)


def _cloud_message(scan: Scan, offset: np.ndarray) -> Message:
    arrays = {"vertices": (scan.points - offset).astype(np.float32)}
    if scan.normals is not None:
        arrays["normals"] = np.nan_to_num(scan.normals).astype(np.float32)
    if scan.colours is not None:
        arrays["colours"] = scan.colours
    return Message("result", {"offset": offset.tolist(), "size": middle_and_size(scan.points)[1]}, arrays)


def _mesh(job: Job) -> Iterable[Message]:
    cloud = job.cloud()
    if job.request.values.get("preview"):
        quick = mesh(cloud.points, model=job.options["model"], quality="preview", device=job.options["device"])
        arrays = {"vertices": quick.vertices.astype(np.float32), "faces": quick.faces.astype(np.int32)}
        job.reply(Message("preview", arrays=arrays))
    result = mesh(cloud.points, normals=cloud.normals, colours=cloud.colours, progress=job.progress, **job.options)
    yield _mesh_message(with_warnings(result))


def _generate(job: Job) -> Iterable[Message]:
    for index, shape in enumerate(generate_each(**job.options)):
        job.progress((index + 1) / job.options["count"])
        yield _mesh_message(shape)


def _morph(job: Job) -> Iterable[Message]:
    subjects = [job.subject(index) for index in range(len(job.request.values["subjects"]))]
    yield _mesh_message(animation.morph(subjects, progress=job.progress, **job.options))


def _remesh(job: Job) -> Iterable[Message]:
    arrays = job.request.arrays
    if "0.stored" in arrays:
        surface = from_bytes(arrays["0.stored"].tobytes())
    else:  # the user has edited it
        edited = job.cloud()
        surface = Mesh(vertices=edited.points, faces=arrays["0.faces"].astype(np.int64), colours=edited.colours)
    # The first surface stays stored, so going down and up again loses nothing.
    yield _mesh_message(replace(remesh(surface, **job.options), shape=None))


def _resample(job: Job) -> Iterable[Message]:
    subject = job.subject()
    if not isinstance(subject, Mesh):
        options = {name: job.options[name] for name in ("model", "device")}
        subject = with_warnings(mesh(subject, colours=job.cloud().colours, progress=job.progress, **options))
    yield _cloud_message(derivatives.resample(subject, **job.options), np.zeros(3))


def _bake(job: Job) -> Iterable[Message]:
    cloud, arrays = job.cloud(), job.request.arrays
    if cloud.colours is None:
        raise HyperFlowError("The cloud has no colours to bake.")
    finite = finite_rows(cloud.points)
    texture = bake(arrays["corners"], arrays["uvs"], cloud.points[finite], cloud.colours[finite], job.options["size"])
    yield Message("result", arrays={"pixels": np.insert(texture, 3, 255, axis=2) / np.float32(255)})


def _read(job: Job) -> Iterable[Message]:
    scan = read_scan(job.options["path"])
    finite = finite_rows(scan.points)
    if not finite.any():
        raise HyperFlowError(f"{job.options['path']} holds no finite points.")
    if not finite.all():
        job.reply(Message("notice", {"text": f"{np.sum(~finite):,} points were not finite and were dropped."}))
        extras = (None if values is None else values[finite] for values in (scan.normals, scan.colours))
        scan = Scan(scan.points[finite], *extras)
    yield _cloud_message(scan, far_offset(scan.points))


JOBS: dict[str, Callable[[Job], Iterable[Message]]] = {
    "mesh": _mesh,
    "generate": _generate,
    "morph": _morph,
    "grow": lambda job: [_mesh_message(animation.grow(job.subject(), **job.options))],
    "variations": lambda job: map(_mesh_message, derivatives.variations(job.subject(), **job.options)),
    "shells": lambda job: map(_mesh_message, derivatives.shells(job.subject(), **job.options)),
    "resample": _resample,
    "remesh": _remesh,
    "bake": _bake,
    "read": _read,
    "status": lambda job: [],
}
