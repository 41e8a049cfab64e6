"""Train a HyperFlow model on a folder of meshes or clouds, or on an .npz file of clouds."""

import argparse
import math
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

import torch

from hyperflow.checkpoints.card import PRINCIPAL
from hyperflow.errors import HyperFlowError, with_cpu_fallback

from ..objectives.losses import OBJECTIVES
from .loop import STATE_FILE, Trainer
from .process_group import ProcessGroup
from .settings import Settings
from .starting import first_state
from .state import State, load_state, save_state
from .watcher import Watcher


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="train.py", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("data", metavar="DATA")
    add("-o", "--output", type=Path, required=True, metavar="FILE.safetensors")
    add("--minutes", type=float, help=f"how long to train, once the data is read (default {Settings.minutes:g})")
    add("--resume", action="store_true", help="carry on an interrupted run, with the options that it had")
    add("--from", dest="start_from", metavar="MODEL", help="fine-tune this model: a name or a file")
    add("--parts", metavar="auto|1|FILE", help="find the parts (the default), use one flow, or read a layout")
    add("--up", type=str.lower, choices=["x", "y", "z"], help="the files' up axis (default z; glTF is always y)")
    add("--keep-headings", action="store_true", help="the shapes already face -Y: do not turn them")
    add("--any-pose", dest="frame", action="store_const", const=PRINCIPAL, help="the shapes have no common up")
    add("--outer-only", action="store_true", help="drop clouds' inner points, such as a car's seats")
    add("--objective", choices=list(OBJECTIVES), help="surface (the default), or the paper's likelihood")
    add("--batch-size", type=int, help=f"shapes a step, in each process (default {Settings.batch_size})")
    add("--seed", type=int)
    add("--device", default="auto", help="auto, cuda, mps or cpu")
    add("--size", type=float, metavar="METRES", help="a shape's longest side (default: as in the files)")
    add("--source", help="for the model's card: where the data comes from")
    add("--terms", help="for the model's card: the data's licence")
    add("--commercial-use", action="store_true", help="for the model's card: the terms allow commercial use")
    options = parser.parse_args(arguments)
    if options.output.suffix != ".safetensors" or options.output.is_dir():
        parser.error("the output must be a file whose name ends in .safetensors")
    if options.minutes is not None and not 0 < options.minutes < math.inf:
        parser.error("--minutes must be more than 0")
    if options.batch_size is not None and not 1 <= options.batch_size <= 1024:
        parser.error("--batch-size must be from 1 to 1024")
    if options.size is not None and not 0 < options.size < math.inf:
        parser.error("--size must be more than 0")
    if (options.seed or 0) < 0:
        parser.error("--seed must not be negative")
    return options


def start_run(options: argparse.Namespace, arguments: list[str], watcher: Watcher, clock: Callable[[], float]) -> None:
    folder = watcher.folder
    if (folder / STATE_FILE).exists():
        earlier = load_state(folder / STATE_FILE)
        if earlier.finished:
            raise HyperFlowError(f"{folder} holds a finished run: extend it with --resume, or choose another output.")
        if earlier.history:
            raise HyperFlowError(f"{folder} holds an unfinished run: add --resume, or delete that folder.")
    given = {field.name: getattr(options, field.name, None) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    settings = replace(settings, command=_shareable_command(options, arguments))
    save_state(first_state(settings, watcher, clock), folder / STATE_FILE)


def _shareable_command(options: argparse.Namespace, arguments: list[str]) -> str:
    """The command without its folders, because models get passed on."""
    paths = {Path(path) for path in (options.data, options.output, options.start_from, options.parts) if path}
    words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
    return shlex.join(["python", "training/train.py", *(Path(w).name if Path(w) in paths else w for w in words)])


def resumed_state(options: argparse.Namespace, folder: Path) -> State:
    if not (folder / STATE_FILE).exists():
        raise HyperFlowError(f"There is no run to resume in {folder}: leave out --resume to start one.")
    state = load_state(folder / STATE_FILE)
    if options.minutes not in (None, state.settings.minutes):
        command = f"{state.settings.command}, then --resume --minutes {options.minutes:g}"
        state.settings = replace(state.settings, minutes=options.minutes, command=command)
    state.finished = False
    return state


def train(options: argparse.Namespace, arguments: list[str], watcher: Watcher, clock: Callable[[], float]) -> None:
    group = ProcessGroup(options.device)
    if not options.resume:
        group.led(lambda: start_run(options, arguments, watcher, clock))

    def go_on(device: str) -> None:
        """From the last saved state."""
        group.device = torch.device(device)
        group.led(lambda: watcher.tell(f"Training on {device}. Curves and samples appear in {watcher.folder}."))
        Trainer(resumed_state(options, watcher.folder), watcher, options.output, group, clock).run()

    if group.size == 1:
        with_cpu_fallback(go_on, str(group.device), watcher.tell)
    else:  # one process cannot leave the others' devices
        go_on(str(group.device))
    group.led(lambda: watcher.tell(f"Wrote {options.output}."))
    group.disband()


def main(arguments: list[str], clock: Callable[[], float] = time.monotonic) -> int:
    options = parse(arguments)
    try:
        with closing(Watcher(options.output.with_suffix(".training"))) as watcher:
            train(options, arguments, watcher, clock)
    except HyperFlowError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command with --resume carries on.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
