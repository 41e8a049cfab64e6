"""What the command line's commands do: files in, the engine, files out."""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..checkpoints.loading import load_all
from ..errors import HyperFlowError, as_sentence, telling_fit_warnings
from ..files.reading import read_scan
from ..files.writing import check_writable, write_mesh
from ..geometry.shape import FittedMesh, Mesh
from ..limits import check_faces
from ..meshing.pipeline import mesh
from ..model.devices import with_cpu_fallback
from ..shapes.animation import morph
from ..shapes.generation import generate_each

MESH_OPTIONS = ("model", "commercial_only", "quality", "topology", "faces", "fit", "trim", "seed")


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


def _mesh_files(options: Namespace) -> int:
    # Mistakes that would spoil every input are reported once, before any is read.
    load_all(options.model, "cpu", options.commercial_only)
    if options.faces is not None:
        check_faces(options.faces)
    failed = False
    for source, target in zip(options.inputs, _targets(options), strict=True):
        try:
            report = _mesh_file(source, target, options)
            summary = "{output}: {faces:,} faces by the {model} model, fit error {fit_error:.3g}, {seconds:.1f} s"
            print(json.dumps(report) if options.json else summary.format(**report), flush=True)
        except Exception as error:
            failed, sentence = True, as_sentence(error)
            _tell(sentence if source.name in sentence else f"{source}: {sentence}")
            if options.json:
                nothing = dict.fromkeys(("output", "model", "seconds", "fit_error"))
                print(json.dumps({"input": str(source), **nothing, "error": sentence}), flush=True)
    return int(failed)


def _mesh_file(source: Path, target: Path, options: Namespace) -> dict[str, Any]:
    start = time.perf_counter()
    _check_is_no_input(target, options.inputs)
    scan = read_scan(source)

    def job(device: str) -> FittedMesh:
        chosen = {name: getattr(options, name) for name in MESH_OPTIONS}
        return mesh(scan.points, normals=scan.normals, colours=scan.colours, device=device, **chosen)

    result = with_cpu_fallback(job, options.device, _tell)
    write_mesh(result, target)
    for warning in result.warnings:
        _tell(f"{source}: {warning}")
    return {
        "input": str(source),
        "output": str(target),
        "model": result.model,
        "seconds": round(time.perf_counter() - start, 3),
        "fit_error": result.fit_error,
        "faces": len(result.faces),
        "dropped": result.dropped,
        "warnings": result.warnings,
    }


def _targets(options: Namespace) -> list[Path]:
    output = Path(options.output)
    if len(options.inputs) == 1 and output.suffix and not output.is_dir() and not options.output.endswith(("/", "\\")):
        check_writable(output)
        return [output]
    if output.is_file():
        raise HyperFlowError(f"{output} is a file, but the results need a folder.")
    # Names are compared without case, as Windows and macOS compare them.
    stems = {source.stem.casefold() for source in options.inputs}
    names: dict[str, str] = {}
    for source in options.inputs:
        name, number = source.stem, 1
        while name.casefold() in names or (number > 1 and name.casefold() in stems):
            number += 1
            name = f"{source.stem}-{number}"
        names[name.casefold()] = name
    return [output / f"{name}.{options.format}" for name in names.values()]


def _check_is_no_input(target: Path, inputs: list[Path]) -> None:
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise HyperFlowError(f"{target} is an input and will not be overwritten: choose another output.")


def _generate(options: Namespace) -> int:
    def job(device: str) -> None:
        shapes = generate_each(
            options.model, options.count, options.seed, options.variety, options.faces, False, device
        )
        for index, shape in enumerate(shapes):
            target = options.output / f"{Path(options.model).stem}_{options.seed}_{index:03}.{options.format}"
            write_mesh(shape, target)
            print(target, flush=True)

    with_cpu_fallback(job, options.device, _tell)
    return 0


def _morph(options: Namespace) -> int:
    clouds = [read_scan(source).points for source in options.inputs]
    chosen = {name: getattr(options, name) for name in ("steps", "in_place", "model", "faces")}
    with telling_fit_warnings(_tell):
        result = with_cpu_fallback(lambda device: morph(clouds, device=device, **chosen), options.device, _tell)
    targets = [options.output / f"morph_{index:03}.{options.format}" for index in range(len(result.keys))]
    for target in targets:
        _check_is_no_input(target, options.inputs)
    for target, vertices in zip(targets, result.keys, strict=True):
        write_mesh(Mesh(vertices=vertices, faces=result.faces), target)
        print(target)
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {"mesh": _mesh_files, "generate": _generate, "morph": _morph}
