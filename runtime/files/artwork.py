"""Reading and writing an artist's mesh with its polygons, UVs, normals and materials."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from ..errors import HyperFlowError
from ..geometry.meshes.polygons import polygon_normals, triangulated
from ..geometry.vectors import unit
from ..results.artwork import Artwork, Polygons, polygons_of
from ..results.shape import Mesh
from .meshes import ObjText
from .ply import ply_polygons
from .reading import read_scan, reading
from .scan import TO_Z_UP, Y_UP_TO_Z_UP
from .srgb import TO_LINEAR

MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".ply", ".stl", ".off")


def read_artwork(path: str | Path, up: str | None = None) -> Artwork:
    """A mesh file with all that `generate` and `variations` keep of it."""
    path = Path(path)
    scan, suffix = read_scan(path, up=up), path.suffix.lower()
    if scan.faces is None:
        raise HyperFlowError(f"{path.name} has no faces.")
    plain = Mesh(vertices=scan.points.astype(float), faces=scan.faces, colours=scan.colours)
    with reading(path):
        if suffix == ".obj":
            polygons = _obj_polygons(path, TO_Z_UP[(up or "z").lower()])
        elif suffix in (".glb", ".gltf"):
            polygons = _gltf_polygons(path, scan.faces, TO_Z_UP[(up or "y").lower()])
        elif suffix == ".ply":
            lists = [each for each in ply_polygons(path) if len(each) > 2]
            polygons = Polygons(
                np.concatenate(lists).astype(np.int64), np.array(list(map(len, lists))), np.zeros(len(lists), int)
            )
        else:
            polygons = polygons_of(plain)
        return Artwork.of(plain.vertices, polygons, plain.colours)


def _obj_polygons(path: Path, turn: np.ndarray) -> Polygons:
    text, resolver, library = ObjText(path), trimesh.resolvers.FilePathResolver(str(path)), dict[str, Any]()
    for name in text.libraries:
        with suppress(OSError, ValueError):  # its materials then keep only their names
            library |= trimesh.exchange.obj.parse_mtl(resolver[name], resolver)
    names, material_of = np.unique(text.materials, return_inverse=True)
    materials = tuple(
        SimpleMaterial(**library.get(name, {}) | {"name": name}) if name else None for name in names.tolist()
    )
    corners = np.array([corner for polygon in text.polygons for corner in polygon])
    uvs, normals = (
        np.r_[table, np.zeros_like(table[:1])][column] if column.max() >= 0 else None
        for table, column in ((text.table("vt", 2), corners[:, 1]), (text.table("vn", 3) @ turn.T, corners[:, 2]))
    )
    return Polygons(corners[:, 0], np.array(list(map(len, text.polygons))), material_of, materials, uvs, normals)


def _gltf_polygons(path: Path, faces: np.ndarray, turn: np.ndarray) -> Polygons:
    """Its primitives come in the order in which `read_gltf` joined them."""
    scene = trimesh.load_scene(path, process=False)
    uvs, normals, materials, counts = [], [], [], []
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        if isinstance(part := scene.geometry[name], trimesh.Trimesh | trimesh.PointCloud) and len(part.vertices):
            given, uv = (
                part._cache.cache.get("vertex_normals"),
                getattr(part.visual, "uv", None),
            )  # asked for, it makes some up
            uvs.append(np.zeros((len(part.vertices), 2)) if uv is None else uv)
            normals.append(
                np.zeros((len(part.vertices), 3)) if given is None else unit(given @ np.linalg.pinv(matrix[:3, :3]))
            )
            materials.append(getattr(part.visual, "material", None))
            counts.append(len(getattr(part, "faces", ())))
    at_corners = [
        each[faces.ravel()] if each.any() else None for each in (np.concatenate(uvs), np.concatenate(normals) @ turn.T)
    ]
    return Polygons(
        faces.ravel(), np.full(len(faces), 3), np.repeat(range(len(counts)), counts), tuple(materials), *at_corners
    )


def _by_material(polygons: Polygons) -> Iterator[tuple[Any, np.ndarray]]:
    """Each material, and a mask of its polygons. Primitives of one file may share one."""
    numbers = np.array(
        [next(at for at, other in enumerate(polygons.materials) if other is each) for each in polygons.materials]
    )
    for number in np.unique(numbers[polygons.material_of]):
        yield polygons.materials[number], numbers[polygons.material_of] == number


def _normals(mesh: Artwork) -> np.ndarray | None:
    if (given := mesh.polygons.normals) is None:
        return None
    flat = polygon_normals(mesh.vertices[mesh.polygons.corners], mesh.polygons.sizes).repeat(
        mesh.polygons.sizes, axis=0
    )
    return np.where(given.any(axis=1, keepdims=True), given, np.where(flat.any(axis=1, keepdims=True), flat, [0, 0, 1]))


def artwork_glb(mesh: Artwork) -> bytes:
    polygons, scene, normals = mesh.polygons, trimesh.Scene(), _normals(mesh)
    triangles, owners = triangulated(mesh.vertices[polygons.corners], polygons.sizes)
    facts = np.column_stack([each for each in (polygons.corners, polygons.uvs, normals) if each is not None])
    for material, chosen in _by_material(polygons):
        corners = triangles[chosen[owners]].ravel()
        _, firsts, faces = np.unique(facts[corners], axis=0, return_index=True, return_inverse=True)
        kept = corners[firsts]
        part = trimesh.Trimesh(
            mesh.vertices[polygons.corners[kept]] @ Y_UP_TO_Z_UP.T, faces.reshape(-1, 3), process=False
        )
        uvs = None if polygons.uvs is None else polygons.uvs[kept]
        part.visual = trimesh.visual.TextureVisuals(
            uvs, material or PBRMaterial(metallicFactor=0)
        )  # glTF's own is a metal
        if mesh.colours is not None:
            linear = TO_LINEAR[mesh.colours[polygons.corners[kept]]]
            part.visual.vertex_attributes["color"] = np.insert(np.rint(255 * linear), 3, 255, axis=1).astype(np.uint8)
        if normals is not None:
            part.vertex_normals = normals[kept] @ Y_UP_TO_Z_UP.T  # type: ignore[method-assign]
        scene.add_geometry(part)
    return bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=normals is not None))


def artwork_obj(mesh: Artwork, vertex_lines: str, stem: str) -> tuple[bytes, dict[str, bytes]]:
    """The file, and those that belong beside it, whose names start with `stem`."""
    polygons, lines, columns = mesh.polygons, [vertex_lines.rstrip()], [map(str, mesh.polygons.corners + 1)]
    for key, values in (("vt", polygons.uvs), ("vn", _normals(mesh))):
        table, numbers = (
            np.unique(values.round(6) + 0.0, axis=0, return_inverse=True) if values is not None else ([], None)
        )
        lines += [" ".join([key, *map(str, row)]) for row in table]
        columns.append(map(str, [""] * len(polygons.corners) if numbers is None else numbers.ravel() + 1))
    words = ["/".join(each).rstrip("/") for each in zip(*columns, strict=True)]
    faces = np.array(
        [
            "f " + " ".join(words[end - size : end])
            for end, size in zip(np.cumsum(polygons.sizes), polygons.sizes, strict=True)
        ]
    )
    beside, library, names = dict[str, bytes](), [], set[str]()
    for material, chosen in sorted(_by_material(polygons), key=lambda each: each[0] is not None):
        if material is not None:
            simple = copy(material.to_simple() if isinstance(material, PBRMaterial) else material)
            name = re.sub(r"[^\w.-]", "_", material.name or "material")
            names.add(name := f"{name}_{len(names)}" if name in names else name)
            files = simple.to_obj(f"{stem}_{name}")[0]
            text = files.pop(f"{stem}_{name}.mtl").decode()
            library.append(text.replace(f"newmtl {stem}_{name}", f"newmtl {name}"))
            beside |= files
            lines.append(f"usemtl {name}")
        lines += faces[chosen].tolist()
    if library:
        beside[f"{stem}.mtl"], lines = "\n\n".join([*library, ""]).encode(), [f"mtllib {stem}.mtl", *lines]
    return "\n".join([*lines, ""]).encode(), beside
