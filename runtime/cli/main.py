"""The `hyperflow` command's options. Parsing them needs no torch, so `--help` and mistakes answer at once."""

import argparse
import sys
from pathlib import Path

from ..checkpoints.card import read_header
from ..checkpoints.catalogue import OCCUPANCY, SCENES, models
from ..errors import as_sentence
from ..limits import DEFAULT_FACES
from ..meshing.plan import METHODS

FORMATS = ("ply", "obj", "stl", "glb")
UP_AXES = ("x", "y", "z", "-x", "-y", "-z")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hyperflow", description="Meshes from point clouds, and new shapes.")
    commands = parser.add_subparsers(dest="command", required=True)
    mesh = commands.add_parser("mesh", help="turn point clouds into meshes")
    align = commands.add_parser("align", help="bring several scans into one frame")
    compare = commands.add_parser("compare", help="measure how far a scan lies from a mesh")
    generate = commands.add_parser("generate", help="make new shapes")
    morph = commands.add_parser("morph", help="write the steps of a morph between clouds")
    commands.add_parser("models", help="list the bundled models and their terms")

    for command in (mesh, align, morph):
        command.add_argument("inputs", nargs="+", type=Path, metavar="IN")
    for command in (mesh, morph):
        command.add_argument("--model", default="auto", help="auto (the default), all, a model's name, or a checkpoint")
    for command in (mesh, align, compare, morph):
        command.add_argument("--columns", metavar="NAMES", help="of a text file, in order, as in 'skip x y z r g b'")
        command.add_argument(
            "--up", type=str.lower, choices=UP_AXES, help="in the file, as in --up -y: it is turned to Z"
        )
    mesh.add_argument("-o", "--output", required=True, metavar="OUT", help="a file, or a folder for several inputs")
    mesh.add_argument("--quality", choices=["preview", "standard", "high"], default="standard")
    mesh.add_argument(
        "--topology",
        choices=["auto", "sphere", "parts"],
        default="auto",
        help="sphere: no holes. parts: the model's own",
    )
    mesh.add_argument("--faces", type=int, help="how many faces (default: by the cloud's detail)")
    mesh.add_argument("--surface", choices=["auto", "solid", "open"], default="auto", help="auto: open for a place")
    mesh.add_argument("--method", choices=["auto", *METHODS], default="auto", help="overrule the choice of method")
    mesh.add_argument("--detail", type=float, metavar="LENGTH", help="the smallest feature, in the scan's own units")
    mesh.add_argument("--classes", metavar="NAMES", help="keep these of a lidar file's classes, as in ground,building")
    mesh.add_argument("--fill", type=float, metavar="LENGTH", help="patch a place's holes up to this width")
    mesh.add_argument("--smoothing", type=float, default=1.0, help="0 keeps all detail and noise (default 1)")
    mesh.add_argument("--remove-ground", action="store_true", help="drop the floor or table that things stand on")
    mesh.add_argument("--subject", action="store_true", help="keep only the thing that the capture is centred on")
    mesh.add_argument("--merge", action="store_true", help="make one mesh of all the inputs, which are in one frame")
    mesh.add_argument("--align", action="store_true", help="align the inputs, and then merge them")
    mesh.add_argument("--size", type=float, metavar="LENGTH", help="scale the mesh so that its longest side is this")
    mesh.add_argument("--split", action="store_true", help="write each separate thing to a file of its own")
    mesh.add_argument("--texture", type=int, metavar="SIZE", help="bake colours and a normal map, for .glb or .obj")
    mesh.add_argument("--upright", action="store_true", help="stand the mesh on its base, at the origin")
    mesh.add_argument("--no-fit", dest="fit", action="store_false", help="the encoder's guess alone, as in the paper")
    mesh.add_argument("--no-mirror", dest="mirror", action="store_false", help="take no side from its symmetry")
    mesh.add_argument("--trim", action="store_true", help="remove faces far from any point, leaving the mesh open")
    mesh.add_argument("--json", action="store_true", help="print one line of JSON for each input")

    align.add_argument("-o", "--output", type=Path, metavar="FILE.ply", help="write the merged cloud")
    align.add_argument("--poses", type=Path, metavar="FILE.json", help="write each scan's matrix, or null")
    for command in (mesh, align):
        command.add_argument("--scale", action="store_true", help="in aligning, find each scan's scale too")
        command.add_argument("--refine", action="store_true", help="in aligning, only refine the poses that they have")
    compare.add_argument("scan", type=Path, metavar="SCAN")
    compare.add_argument("mesh", type=Path, metavar="MESH")
    compare.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the mesh, coloured by distance")
    compare.add_argument("--json", action="store_true", help="print the figures as JSON")

    generate.add_argument("model", metavar="MODEL", help="a model's name, or a checkpoint")
    generate.add_argument("-n", "--count", type=int, default=1, metavar="N")
    generate.add_argument("--variety", type=float, default=1.0, help="0 is the most ordinary shape (default 1)")
    generate.add_argument("--real-size", action="store_true", help="stand each on z = 0, at its real size in metres")
    generate.add_argument("--like", type=Path, metavar="FOLDER", help="make each shape from one of these meshes")
    generate.add_argument("--up", type=str.lower, choices=UP_AXES, help="in the files of --like, and in those written")
    morph.add_argument("--steps", type=int, default=8, help="meshes from one cloud to the next (default 8)")
    morph.add_argument("--in-place", action="store_true", help="stay where the first cloud is")
    for command in (generate, morph):
        command.add_argument("-o", "--output", required=True, type=Path, metavar="DIR")
    generate.add_argument("--faces", type=int, default=DEFAULT_FACES, help=f"how many faces (default {DEFAULT_FACES})")
    morph.add_argument("--faces", type=int, help="how many faces (default: by the clouds' detail)")
    for command in (mesh, generate):
        command.add_argument("--seed", type=int, default=0, metavar="S")
    for command in (mesh, generate, morph):
        command.add_argument("--quads", action="store_true", help="one grid of quads, which PLY and OBJ keep")
        command.add_argument(
            "--format", type=str.lower, choices=FORMATS, help="in a folder: ply, glb with textures, or that of --like"
        )
        command.add_argument("--device", default="auto", help="auto (the default), cuda, mps or cpu")
        command.add_argument("--commercial-only", action="store_true", help="refuse research-only models, even by name")
    return parser


def main(arguments: list[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    for at in reversed(range(len(words) - 1)):
        if words[at] == "--up":  # argparse would take "-y" for an option
            words[at : at + 2] = [f"--up={words[at + 1]}"]
    options = _parser().parse_args(words)
    try:
        if options.command == "models":
            return _list_models()
        from .commands import COMMANDS

        if not getattr(options, "format", None) and not getattr(options, "like", None):
            options.format = "glb" if getattr(options, "texture", None) else "ply"
        return COMMANDS[options.command](options)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        print(as_sentence(error), file=sys.stderr)
        return 1


def _list_models() -> int:
    helpers = {f"{path.stem} (used in meshing)": read_header(path).card for path in (OCCUPANCY, SCENES)}
    for name, card in (models() | helpers).items():
        use = "commercial use allowed" if card.commercial_use else "no commercial use"
        scores = ", ".join(f"{score} {value:g}" for score, value in card.scores.items())
        print(f"{name}: {card.terms} ({use})\n  data: {card.data}\n  trained: {card.minutes:g} minutes; {scores}")
        if card.size:
            print(f"  size: {card.size:g} m; parts: {', '.join(card.parts) or 'one flow'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
