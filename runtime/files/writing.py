"""Writing meshes, with all their precision even at map coordinates."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from ..errors import HyperFlowError
from ..geometry.frames import far_offset
from ..geometry.shape import Mesh
from .atomic import write_bytes
from .scan import Y_UP_TO_Z_UP as GLTF_TO_Z_UP
from .srgb import TO_LINEAR


def write_mesh(mesh: Mesh, path: str | Path) -> None:
    """Write PLY, OBJ, STL or GLB, by the name's ending. The file appears whole or not at all."""
    path = Path(path)
    check_writable(path)
    write_bytes(path, WRITABLE[path.suffix.lower()](mesh))


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in WRITABLE:
        raise HyperFlowError(f"Cannot write {path}: its name must end in one of {', '.join(WRITABLE)}.")


def _ply(mesh: Mesh) -> bytes:
    # trimesh writes only float32, and plyfile writes faces one at a time.
    properties = [f"double {axis}" for axis in "xyz"]
    columns = [np.ascontiguousarray(mesh.vertices, "<f8").view(np.uint8)]
    if mesh.colours is not None:
        properties += [f"uchar {channel}" for channel in ("red", "green", "blue")]
        columns.append(mesh.colours)
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property {entry}" for entry in properties),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    faces = np.insert(np.ascontiguousarray(mesh.faces, "<i4").view(np.uint8), 0, mesh.faces.shape[1], axis=1)
    return "\n".join(header).encode() + np.hstack(columns).tobytes() + faces.tobytes()


def _obj(mesh: Mesh) -> bytes:
    digits = max(8, 8 - int(np.log10(np.ptp(mesh.vertices, axis=0).max())))
    return str(trimesh.exchange.obj.export_obj(_as_trimesh(mesh, mesh.vertices), digits=digits, header=None)).encode()


def _stl(mesh: Mesh) -> bytes:
    solid = _as_trimesh(mesh, mesh.vertices)
    return (
        trimesh.exchange.stl.export_stl_ascii(solid).encode()
        if far_offset(mesh.vertices).any()
        else trimesh.exchange.stl.export_stl(solid)
    )


def _glb(mesh: Mesh) -> bytes:
    offset, scene = far_offset(mesh.vertices), trimesh.Scene()
    if mesh.colours is not None:
        mesh = replace(mesh, colours=(255 * TO_LINEAR[mesh.colours]).round().astype(np.uint8))
    local = _as_trimesh(mesh, (mesh.vertices - offset) @ GLTF_TO_Z_UP.T)
    scene.add_geometry(local, transform=trimesh.transformations.translation_matrix(offset @ GLTF_TO_Z_UP.T))
    return bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True))


def _as_trimesh(mesh: Mesh, vertices: np.ndarray) -> trimesh.Trimesh:
    return trimesh.Trimesh(vertices, mesh.faces, vertex_colors=mesh.colours, process=False)


WRITABLE: dict[str, Callable[[Mesh], bytes]] = {".ply": _ply, ".obj": _obj, ".stl": _stl, ".glb": _glb}
