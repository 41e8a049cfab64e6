"""What the command line's commands do: files in, the engine, files out.

What needs torch is imported where it is used, because most scans are meshed without it.
"""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from numba.core import event

from ..alignment.merging import merge
from ..errors import HyperFlowError, as_sentence, telling_warnings, with_cpu_fallback
from ..files.reading import read_scan
from ..files.writing import check_is_no_input, check_writable, write_mesh
from ..meshing.flow.deferring import can_defer
from ..meshing.options import Options
from ..meshing.pipeline import meshes
from .aligning import Files, align_files, aligned, compare_files
from .compiling import Compiling

MESH_OPTIONS = (
    *("model", "commercial_only", "quality", "topology", "surface", "method", "smoothing", "remove_ground", "split"),
    *(
        "faces",
        "texture",
        "upright",
        "quads",
        "fit",
        "mirror",
        "trim",
        "seed",
        "subject",
        "size",
        "classes",
        "detail",
        "fill",
    ),
)
LEFT_OUT = "did not surely fit, and is not in the mesh."
SUMMARY = (
    "{output}: {surface}, {faces:,} faces, pieces {pieces:,}, guessed {guessed:.0%}, fit error {fit_error:.3g}, "
    "{seconds:.1f} s, by {method} because {reason}"
)


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


def _summary(report: dict[str, Any]) -> str:
    return SUMMARY.format(**report) + f"; handles spanned by a web: {report['webs']}" * bool(report["webs"])


def _mesh(options: Namespace) -> int:
    with event.install_listener("numba:compile", compiling := Compiling(_tell)):
        return _mesh_files(options, compiling.progress)


def _mesh_files(options: Namespace, progress: Callable[[float], None]) -> int:
    if options.quads and options.topology == "auto":
        options.topology = "sphere"
    # Mistakes that would spoil every input are reported once, before any is read.
    chosen, failed = Options(progress=progress, **{name: getattr(options, name) for name in MESH_OPTIONS}), False
    if not can_defer(chosen):
        from ..checkpoints.loading import load_all

        load_all(options.model, "cpu", options.commercial_only)
    if (options.scale or options.refine) and not options.align:
        raise HyperFlowError("--scale and --refine are options of --align.")
    sources = options.inputs[:1] if options.merge or options.align else options.inputs
    targets = _targets(sources, options)
    check_writable(targets[0], textured=options.texture is not None)
    for source, target in zip(sources, targets, strict=True):
        try:
            for report in _mesh_file(source, target, chosen, options):
                failed |= any(text.endswith(LEFT_OUT) for text in report["warnings"])
                print(json.dumps(report) if options.json else _summary(report), flush=True)
        except Exception as error:
            failed, sentence = True, as_sentence(error)
            _tell(
                sentence if source.name in sentence or len(sources) < len(options.inputs) else f"{source}: {sentence}"
            )
            if options.json:
                nothing = dict.fromkeys(("output", "model", "seconds", "fit_error"))
                print(json.dumps({"input": str(source), **nothing, "error": sentence}), flush=True)
    return int(failed)


def _mesh_file(source: Path, target: Path, chosen: Options, options: Namespace) -> list[dict[str, Any]]:
    start = time.perf_counter()
    check_is_no_input(target, options.inputs)
    alignments = aligned(options) if options.align else None
    scan = (
        merge(Files(options), alignments)
        if options.merge or options.align
        else read_scan(source, options.columns, options.up)
    )
    left = [str(each) for each, found in zip(options.inputs, alignments or (), strict=False) if found.matrix is None]
    scan = replace(scan, notes=(*scan.notes, *(f"{each} {LEFT_OUT}" for each in left)))
    results = with_cpu_fallback(lambda device: meshes(scan, replace(chosen, device=device)), options.device, _tell)
    targets = [target.with_stem(f"{target.stem}_{at + 1}") for at in range(len(results))] if chosen.split else [target]
    for each in targets:
        check_is_no_input(each, options.inputs)
    for result, each in zip(results, targets, strict=True):
        write_mesh(result, each)
    for warning in results[0].warnings:
        _tell(f"{source}: {warning}")
    shared = {"input": str(source), "seconds": round(time.perf_counter() - start, 3)}
    facts = ("model", "surface", "method", "reason", "guessed", "pieces", "webs", "fit_error", "dropped", "warnings")
    return [
        shared | {"output": str(each), "faces": len(result.faces)} | {name: getattr(result, name) for name in facts}
        for result, each in zip(results, targets, strict=True)
    ]


def _targets(sources: list[Path], options: Namespace) -> list[Path]:
    output = Path(options.output)
    if len(sources) == 1 and output.suffix and not output.is_dir() and not options.output.endswith(("/", "\\")):
        return [output]
    if output.is_file():
        raise HyperFlowError(f"{output} is a file, but the results need a folder.")
    # Names are compared without case, as Windows and macOS compare them.
    stems = {source.stem.casefold() for source in sources}
    names: dict[str, str] = {}
    for source in sources:
        name, number = source.stem, 1
        while name.casefold() in names or (number > 1 and name.casefold() in stems):
            number += 1
            name = f"{source.stem}-{number}"
        names[name.casefold()] = name
    return [output / f"{name}.{options.format}" for name in names.values()]


def _generate(options: Namespace) -> int:
    import numpy as np

    from ..files.scan import TO_Z_UP
    from ..geometry.placement import Placement
    from ..shapes.generation import generate_each, generate_like, read_like

    def job(device: str) -> None:
        chosen = {name: getattr(options, name) for name in ("count", "seed", "variety", "commercial_only")}
        chosen["device"] = device
        if options.like:
            if options.output.resolve().is_relative_to(options.like.resolve()):
                raise HyperFlowError(
                    f"{options.output} would put new shapes among the originals: choose another output."
                )
            meshes, names = read_like(options.like, options.up)
            suffixes = [Path(name).suffix.lower()[1:].replace("gltf", "glb") for name in names]
            options.format = options.format or next((each for each in ("obj", "glb") if each in suffixes), "ply")
            shapes = generate_like(options.model, meshes, names, **chosen)
            if options.up and options.format != "glb":  # as the originals lie in their files
                shapes = (each.moved(Placement(TO_Z_UP[options.up], 1.0, np.zeros(3))) for each in shapes)
        else:
            shapes = generate_each(
                options.model, faces=options.faces, quads=options.quads, real_size=options.real_size, **chosen
            )
        for index, shape in enumerate(shapes):
            target = options.output / f"{Path(options.model).stem}_{options.seed}_{index:03}.{options.format}"
            write_mesh(shape, target)
            print(target, flush=True)

    with telling_warnings(_tell):
        with_cpu_fallback(job, options.device, _tell)
    return 0


def _morph(options: Namespace) -> int:
    from ..shapes.animation import morph

    clouds = [read_scan(source, options.columns, options.up) for source in options.inputs]
    chosen = {
        name: getattr(options, name) for name in ("steps", "in_place", "model", "commercial_only", "faces", "quads")
    }
    with telling_warnings(_tell):
        result = with_cpu_fallback(lambda device: morph(clouds, device=device, **chosen), options.device, _tell)
    targets = [options.output / f"morph_{index:03}.{options.format}" for index in range(len(result.keys))]
    for target in targets:
        check_is_no_input(target, options.inputs)
    for index, target in enumerate(targets):
        write_mesh(result.at(index), target)
        print(target)
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "mesh": _mesh,
    "generate": _generate,
    "morph": _morph,
    "align": align_files,
    "compare": compare_files,
}
