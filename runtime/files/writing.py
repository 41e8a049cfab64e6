"""Writing meshes and clouds, with all their precision even at map coordinates."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh

from ..errors import HyperFlowError
from ..geometry.meshes.shading import Shading
from ..geometry.points.frames import far_offset
from ..results.artwork import Artwork, polygons_of
from ..results.shape import Mesh
from .artwork import artwork_glb, artwork_obj
from .atomic import replacing, write_bytes
from .gltf import displacement_span, glb, pictures_of
from .scan import COLOUR, NORMAL, POSITION, Scan

ROWS, TYPES = 2**20, {"float": "<f4", "double": "<f8", "uchar": "u1"}
TEXTURED = (".obj", ".glb")
MAP_WORDS = {"colour": "map_Kd", "normal": "map_Bump", "displacement": "disp"}


def write_mesh(mesh: Mesh, path: str | Path) -> None:
    """Write PLY, OBJ, STL or GLB, by the name's ending. Each file appears whole or not at all.

    An OBJ with textures or materials gets an MTL and pictures beside it, named after it.
    """
    path = Path(path)
    check_writable(path, mesh.uvs is not None and not isinstance(mesh, Artwork))
    suffix, stem = path.suffix.lower(), re.sub(r"[\s#]", "_", path.stem)  # OBJ has no way to quote a name
    if isinstance(mesh, Artwork) and suffix in TEXTURED:
        content, beside = (
            (artwork_glb(mesh), {}) if suffix == ".glb" else artwork_obj(mesh, _lines(*_obj_vertices(mesh)), stem)
        )
        for name, each in (beside | {path.name: content}).items():
            write_bytes(path.with_name(name), each)
        return
    content = WRITABLE[suffix](mesh)
    if suffix == ".obj" and (pictures := pictures_of(mesh)):
        lines = ["newmtl scan", "Kd 1 1 1", "Ks 0 0 0"]
        for name, picture in pictures.items():
            write_bytes(path.with_name(f"{stem}_{name}.png"), picture)
            span = displacement_span(mesh) if name == "displacement" else 0.0
            lines.append(MAP_WORDS[name] + f" -mm {-span / 2:g} {span:g}" * bool(span) + f" {stem}_{name}.png")
        write_bytes(path.with_name(f"{stem}.mtl"), "\n".join([*lines, ""]).encode())
        content = f"mtllib {stem}.mtl\nusemtl scan\n".encode() + content
    write_bytes(path, content)


def write_scan(scan: Scan, path: str | Path) -> None:
    """Write a cloud as PLY, with its normals and colours. The file appears whole or not at all."""
    if Path(path).suffix.lower() != ".ply":
        raise HyperFlowError(f"Cannot write {path}: a cloud's name must end in .ply.")
    precision = "float" if scan.points.dtype == np.float32 else "double"
    offered = (POSITION, scan.points, precision), (NORMAL, scan.normals, "float"), (COLOUR, scan.colours, "uchar")
    groups = [(names, values, kind) for names, values, kind in offered if values is not None]
    properties = [f"property {kind} {name}" for names, _, kind in groups for name in names]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(scan.points)}",
        *properties,
        "end_header\n",
    ]
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        file.write("\n".join(header).encode())
        for start in range(0, len(scan.points), ROWS):
            columns = [np.ascontiguousarray(values[start : start + ROWS], TYPES[kind]) for _, values, kind in groups]
            file.write(np.hstack([each.view(np.uint8) for each in columns]).data)


def check_is_no_input(target: Path, inputs: list[Path]) -> None:
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise HyperFlowError(f"{target} is an input and will not be overwritten: choose another output.")


def check_writable(path: Path, textured: bool = False) -> None:
    if path.suffix.lower() not in WRITABLE:
        raise HyperFlowError(f"Cannot write {path}: its name must end in one of {', '.join(WRITABLE)}.")
    if textured and path.suffix.lower() not in TEXTURED:
        raise HyperFlowError(f"Cannot write {path}: only {' and '.join(TEXTURED)} files hold textures.")


def _ply(mesh: Mesh) -> bytes:
    # trimesh writes only float32, and plyfile writes faces one at a time.
    properties = [f"double {axis}" for axis in "xyz"]
    columns = [np.ascontiguousarray(mesh.vertices, "<f8").view(np.uint8)]
    if mesh.colours is not None:
        properties += [f"uchar {channel}" for channel in ("red", "green", "blue")]
        columns.append(mesh.colours)
    polygons = polygons_of(mesh)
    if polygons.sizes.max(initial=0) > 255:  # which its count's one byte cannot hold
        return _ply(Mesh(vertices=mesh.vertices, faces=mesh.faces, colours=mesh.colours))
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property {entry}" for entry in properties),
        f"element face {len(polygons.sizes)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    if isinstance(mesh, Artwork):
        faces = np.insert(
            polygons.corners.astype("<i4").view(np.uint8),
            4 * (polygons.sizes.cumsum() - polygons.sizes),
            polygons.sizes,
        )
    else:
        faces = np.insert(np.ascontiguousarray(mesh.faces, "<i4").view(np.uint8), 0, mesh.faces.shape[1], axis=1)
    return "\n".join(header).encode() + np.hstack(columns).tobytes() + faces.tobytes()


def _obj_vertices(mesh: Mesh, coloured: bool = True) -> tuple[str, np.ndarray]:
    digits = max(8, 8 - int(np.log10(np.ptp(mesh.vertices, axis=0).max())))
    position = f"v %.{digits}f %.{digits}f %.{digits}f"
    if mesh.colours is None or not coloured:
        return position, mesh.vertices
    return f"{position} %.4f %.4f %.4f", np.c_[mesh.vertices, mesh.colours / 255]


def _lines(line: str, rows: np.ndarray) -> str:
    return (f"{line}\n" * (rows.size // line.count("%"))) % tuple(rows.ravel().tolist())


def _obj(mesh: Mesh) -> bytes:
    faces, parts = mesh.faces + 1, [_obj_vertices(mesh, coloured=mesh.uvs is None)]
    if mesh.uvs is not None:
        normals, numbers = Shading(mesh.vertices, mesh.faces, mesh.crease).corner_normals(), np.arange(faces.size) + 1
        parts += [("vt %.6f %.6f", mesh.uvs), ("vn %.5f %.5f %.5f", normals)]
        parts.append(("f" + " %d/%d/%d" * faces.shape[1], np.c_[faces.ravel(), numbers, numbers]))
    else:
        parts.append(("f" + " %d" * faces.shape[1], faces))
    return "".join(_lines(*each) for each in parts).encode()


def _stl(mesh: Mesh) -> bytes:
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return (
        trimesh.exchange.stl.export_stl_ascii(solid).encode()
        if far_offset(mesh.vertices).any()
        else trimesh.exchange.stl.export_stl(solid)
    )


WRITABLE: dict[str, Callable[[Mesh], bytes]] = {".ply": _ply, ".obj": _obj, ".stl": _stl, ".glb": glb}
