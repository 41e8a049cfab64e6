"""From the engine's results to messages. Whatever can be worked out here is, so that Blender need not stall."""

import numpy as np

from ..appearance.uvs import uv_layout
from ..files.scan import Scan
from ..files.srgb import TO_LINEAR
from ..geometry.meshes.components import Components
from ..geometry.meshes.shading import Shading
from ..geometry.meshes.sphere import box_lattice, cube_sphere
from ..geometry.meshes.triangles import as_triangles
from ..geometry.points.frames import middle_and_size
from ..model.detail import detail_at
from ..results.artwork import Excerpt
from ..results.shape import FittedMesh, Mesh
from ..shapes.animation import Animation
from .protocol import Message
from .storage import to_text

MOST_LEVELS = 6
QUICK_TO_UNWRAP = 12_000  # faces: a mesh with more gets its UVs when a bake asks for them


def mesh_message(result: Mesh) -> Message:
    shading = Shading(result.vertices, result.faces, result.crease)
    indices = {"faces": result.faces, "edges": shading.edges, "corner_edges": shading.edge_of_corner}
    indices |= {"parts": result.parts.of_faces} if result.parts else {}
    numbers = {"vertices": result.vertices, "distances": result.distances, "colours": _linear(result.colours)}
    if result.uvs is not None or result.is_flowed or len(result.faces) <= QUICK_TO_UNWRAP:
        numbers["uvs"] = uv_layout(result)
    numbers |= {name: pixels(each) for name in ("texture", "normal_map") if (each := getattr(result, name)) is not None}
    numbers["keys"] = result.keys if isinstance(result, Animation) else None
    numbers["displacement"] = result.displacement
    arrays = {name: each.astype(np.int32) for name, each in indices.items()} | {"sharp": shading.sharp}
    arrays |= {name: each.astype(np.float32, copy=False) for name, each in numbers.items() if each is not None}
    if result.shape is not None:
        arrays["stored"] = np.frombuffer(to_text(result), np.uint8)
    facts = (
        ("model", "fit_error", "surface", "method", "reason", "guessed", "webs")
        if isinstance(result, FittedMesh)
        else ()
    )
    values: dict[str, object] = {"sphere": result.is_flowed, "parts": result.parts.names if result.parts else ()}
    pieces, closed = (
        Components(result.vertices, as_triangles(result.faces)),
        2 * len(shading.edges) == result.faces.size,
    )
    values |= {"pieces": pieces.count, "volume": float(pieces.volumes.sum()) * closed}
    return Message("result", values | {name: getattr(result, name) for name in facts}, arrays)


def excerpts_message(excerpts: list[Excerpt]) -> Message:
    """Blender copies the pieces itself, with all that they hold."""
    arrays = {"vertices": np.concatenate([each.vertices for each in excerpts])}
    for index, each in enumerate(excerpts):
        arrays |= {f"{index}.kept": each.kept, f"{index}.vertices": each.vertices}
    return Message("result", {"excerpts": [(int(each.source), each.turn.tolist()) for each in excerpts]}, arrays)


def with_colour_stops(animation: Animation, steps: int) -> Message:
    """A material mixes the colours of the subjects themselves, which are every `steps` keys."""
    message = mesh_message(animation)
    if animation.key_colours is not None:
        message.arrays["stops"] = np.array([_linear(each) for each in animation.key_colours[steps::steps]], np.float32)
    return message


def with_sculpt(message: Message, cage: Mesh) -> Message:
    """With a quad cage's detail, on as many finer levels as that needs. Vertices go by their place on a cube's grid."""
    assert cage.shape is not None and cage.shape.detail is not None
    divisions = round(np.sqrt(len(cage.faces) / 6))
    levels = int(np.clip(np.ceil(np.log2(len(cage.shape.detail.faces) / len(cage.faces)) / 2), 1, MOST_LEVELS))
    lattice, finest = box_lattice((divisions,) * 3)[0], divisions << levels
    fine = cage.shape.placement.apply(detail_at(cage.shape.detail, *cube_sphere(6 * finest**2)).points)
    message.values["levels"] = levels
    message.arrays |= {"lattice": ((lattice + 1) / 2 * finest).astype(np.float32), "sculpt": fine.astype(np.float32)}
    return message


def cloud_message(scan: Scan, offset: np.ndarray) -> Message:
    numbers = {"vertices": scan.points - offset, "normals": scan.normals, "colours": _linear(scan.colours)}
    numbers["scanner"] = None if scan.scanner is None else scan.scanner - offset
    numbers["intensities"] = scan.intensities
    arrays = {name: each.astype(np.float32, copy=False) for name, each in numbers.items() if each is not None}
    if scan.classes is not None:
        arrays["classes"] = scan.classes.astype(np.int32)
    middle, size = middle_and_size(scan.points)
    return Message("result", {"offset": offset.tolist(), "middle": middle.tolist(), "size": size}, arrays)


def pixels(picture: np.ndarray) -> np.ndarray:
    return np.insert(picture, 3, 255, axis=2) / np.float32(255)


def _linear(colours: np.ndarray | None) -> np.ndarray | None:
    return None if colours is None else np.insert(TO_LINEAR[colours], 3, 1, axis=1)
