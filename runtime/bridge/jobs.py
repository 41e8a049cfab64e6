"""What the worker does for each kind of request."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from ..alignment.aligning import align
from ..alignment.comparing import compare
from ..alignment.merging import merge
from ..appearance.baking import Texels, colour_map
from ..appearance.uvs import uv_layout
from ..errors import HyperFlowError, telling_warnings, with_cpu_fallback
from ..files.reading import read_scan
from ..files.scan import Scan
from ..geometry.meshes.triangles import as_triangles
from ..geometry.placement import Placement
from ..geometry.points.frames import bounding_ball, far_offset
from ..geometry.points.kdtree import KDTree
from ..meshing.analysis.rows import finite_rows, thinned, usable_rows, without_height
from ..meshing.analysis.sampling import as_cloud
from ..meshing.finish.assets import coloured_means, full_mesh, game_asset, textured
from ..meshing.finish.placing import moves_for
from ..meshing.finish.report import misses_of
from ..meshing.finish.resolution import remesh
from ..meshing.options import Options
from ..meshing.pipeline import mesh, meshes
from ..model.devices import choose_device, describe
from ..results.shape import Mesh
from ..shapes import animation, derivatives
from ..shapes.generation import excerpts_like, generate_each
from ..shapes.subjects import with_warnings
from .protocol import Message
from .replies import cloud_message, excerpts_message, mesh_message, pixels, with_colour_stops, with_sculpt
from .requests import JobContext

PREVIEW_POINTS = 200_000
ON_THE_MESH = 0.03  # of its size: how near a cloud must lie to most of a mesh to be its cloud


def run(request: Message, reply: Callable[[Message], None]) -> None:
    def attempt(device: str) -> list[Message]:
        reply(Message("device", {"name": describe(choose_device(device))}))
        return list(
            JOBS[request.kind](JobContext(request, request.values.get("options", {}) | {"device": device}, reply))
        )

    tell = JobContext(request, {}, reply).tell
    with telling_warnings(tell):
        results = with_cpu_fallback(attempt, request.values.get("device", "auto"), tell)
    for result in results:
        reply(result)


def _mesh(job: JobContext) -> Iterable[Message]:
    cloud = merge(cast(Sequence[Scan], job)) if len(job) > 1 else job.cloud()
    upright, size = job.options.pop("upright", False), job.options.pop("size", None)
    sculpt = job.options.pop("multiresolution", False)
    options = Options(progress=job.progress, **job.options)
    if job.request.values.get("preview") and options.quality != "preview":
        _preview(job, cloud, options)
    results = meshes(cloud, options)
    with_warnings(results[0])
    for result, move in zip(results, moves_for(results, upright, size), strict=True):
        yield with_sculpt(_placed(result, move), result.moved(move)) if sculpt else _placed(result, move)


def _align(job: JobContext) -> Iterable[Message]:
    for each in align(map(job.cloud, range(len(job))), job.options["scale"], job.options["refine"], job.progress):
        yield Message("result", vars(each) | {"matrix": None if each.matrix is None else each.matrix.tolist()})


def _compare(job: JobContext) -> Iterable[Message]:
    found = compare(merge([job.cloud(at) for at in range(1, len(job))]) if len(job) > 2 else job.cloud(1), job.cloud(0))
    message = mesh_message(found.mesh)
    message.values["figures"] = {name: each for name, each in vars(found).items() if name != "mesh"}
    yield message


def _preview(job: JobContext, cloud: Scan, options: Options) -> None:
    same = {
        name: getattr(options, name) for name in ("surface", "method", "remove_ground", "subject", "classes", "device")
    }
    with suppress(Exception):  # whatever goes wrong, the full job may still succeed, or will say why not
        fewer = as_cloud(cloud)
        if fewer is cloud:  # it is its own points, of which there may be any number
            classes = None if cloud.classes is None else thinned(cloud.classes, PREVIEW_POINTS)
            fewer = Scan(thinned(cloud.points, PREVIEW_POINTS), classes=classes)
        quick = mesh(fewer, quality="preview", **same)
        arrays = {"vertices": quick.vertices.astype(np.float32), "faces": quick.faces.astype(np.int32)}
        job.reply(Message("preview", arrays=arrays))


def _placed(result: Mesh, move: Placement) -> Message:
    """Its `move` is the matrix from where it lay on its cloud to where it is."""
    message = mesh_message(result.moved(move))
    message.values["move"] = np.vstack([np.c_[move.scale * move.rotation, move.offset], [0, 0, 0, 1]]).tolist()
    return message


def _asset(job: JobContext) -> Iterable[Message]:
    heavy = job.surface()
    if job.options["quads"] and not (heavy.shape and heavy.shape.detail):
        heavy = with_warnings(
            mesh(Scan(heavy.vertices, None, heavy.colours, as_triangles(heavy.faces)), topology="sphere")
        )
    cloud = _cloud_on(job, heavy.vertices)
    options = {name: job.options[name] for name in ("faces", "texture", "quads")}
    points, colours = (cloud.points, cloud.colours) if cloud else (None, None)
    asset = game_asset(heavy, points=points, colours=colours, **options)
    yield _placed(replace(asset, shape=None), *moves_for([asset], job.options["upright"], job.options["size"]))


def _cloud_on(job: JobContext, vertices: np.ndarray) -> Scan | None:
    """The second subject, if it has colours and lies on these vertices."""
    if len(job) < 2 or (cloud := job.cloud(1)).colours is None:
        return None
    some = cloud.points[:: len(cloud.points) // PREVIEW_POINTS + 1]
    gaps = KDTree(some[finite_rows(some)]).distances(vertices[:: len(vertices) // 2000 + 1])
    if np.quantile(gaps, 0.3) < ON_THE_MESH * np.ptp(vertices, axis=0).max():
        return cloud
    job.tell("Its cloud no longer matches it, so the colours come from the mesh itself.")
    return None


def _bake(job: JobContext) -> Iterable[Message]:
    target, size, arrays = job.surface(), job.options["size"], {}
    centre, radius = bounding_ball(target.vertices)
    frame, cloud = Placement(np.eye(3), radius, centre), _cloud_on(job, target.vertices)
    points, colours = frame.undo(target.vertices), target.colours
    if cloud:
        points, colours = coloured_means(usable_rows(cloud.points, None, cloud.colours, None), frame, size)
    if colours is None:
        raise HyperFlowError("It has no colours to bake, because its cloud had none.")
    if (uvs := job.request.arrays.get("uvs")) is None:
        uvs = arrays["uvs"] = uv_layout(target, size).astype(np.float32)
    texels = Texels(uvs, size, len(points))
    texture = colour_map(texels, texels.at(frame.undo(target.vertices)[target.faces]), points, colours)
    yield Message("result", arrays=arrays | {"texture": pixels(texture)})


def _bake_onto(job: JobContext) -> Iterable[Message]:
    """The first subject's colours and normals, for the last, which is the user's own mesh with its UVs and shading."""
    source, own, arrays = job.surface(), job.surface(len(job) - 1), job.request.arrays
    heavy, cloud = full_mesh(source), _cloud_on(job, source.vertices) if len(job) > 2 else None
    gaps = misses_of((heavy.vertices, heavy.faces), thinned(own.vertices).astype(float)).distances
    if np.median(gaps) > 2 * ON_THE_MESH * np.ptp(heavy.vertices, axis=0).max():
        raise HyperFlowError("It does not lie on the selected scan: move it there first.")
    rows = usable_rows(cloud.points, None, cloud.colours, None) if cloud else None
    baked = textured(replace(own, uvs=arrays.get("uvs")), heavy, rows, job.options["size"], arrays["normals"])
    assert baked.uvs is not None
    made = {name: pixels(each) for name in ("texture", "normal_map") if (each := getattr(baked, name)) is not None}
    yield Message("result", arrays=made | ({} if "uvs" in arrays else {"uvs": baked.uvs.astype(np.float32)}))


def _generate(job: JobContext) -> Iterable[Message]:
    for index, shape in enumerate(generate_each(**job.options)):
        job.progress((index + 1) / job.options["count"])
        yield mesh_message(shape)


def _generate_like(job: JobContext) -> Iterable[Message]:
    for index, excerpts in enumerate(excerpts_like(meshes=list(map(job.surface, range(len(job)))), **job.options)):
        job.progress((index + 1) / job.options["count"])
        yield excerpts_message(excerpts)


def _morph(job: JobContext) -> Iterable[Message]:
    subjects = [job.subject(index) for index in range(len(job))]
    yield with_colour_stops(animation.morph(subjects, progress=job.progress, **job.options), job.options["steps"])


def _remesh(job: JobContext) -> Iterable[Message]:
    # The first surface stays stored, so going down and up again loses nothing.
    yield mesh_message(replace(remesh(job.surface(), **job.options), shape=None))


def _read(job: JobContext) -> Iterable[Message]:
    scan = replace(read_scan(*(job.options[name] for name in ("path", "columns", "up"))), faces=None)
    scan = scan.without(~finite_rows(scan.points), "not being finite")
    scan = scan.without(without_height(scan.points), "having a height that stands for no data")
    if not len(scan.points):
        raise HyperFlowError(f"{job.options['path']} holds no finite points.")
    for note in scan.notes:
        job.tell(note)
    yield cloud_message(scan, far_offset(scan.points))


JOBS: dict[str, Callable[[JobContext], Iterable[Message]]] = {
    "mesh": _mesh,
    "align": _align,
    "compare": _compare,
    "asset": _asset,
    "generate": _generate,
    "generate_like": _generate_like,
    "morph": _morph,
    "grow": lambda job: [mesh_message(animation.grow(job.subject(), **job.options))],
    "variations": lambda job: map(mesh_message, derivatives.variations(job.subject(), **job.options)),
    "shells": lambda job: map(mesh_message, derivatives.shells(job.subject(), **job.options)),
    "resample": lambda job: [cloud_message(derivatives.resample(job.subject(), **job.options), np.zeros(3))],
    "remesh": _remesh,
    "bake": _bake,
    "bake_onto": _bake_onto,
    "read": _read,
    "status": lambda job: [],
}
