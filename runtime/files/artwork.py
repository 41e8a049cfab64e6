"""Reading and writing an artist's mesh with its polygons, UVs, normals and materials."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import FitWarning, HyperFlowError
from ..geometry.meshes.polygons import polygon_normals, triangulated
from ..geometry.points.frames import far_offset
from ..geometry.vectors import unit
from ..results.artwork import Artwork, Material, Picture, Polygons, polygons_of
from ..results.shape import Mesh
from .gltf import GlbWriter, GltfFile
from .materials import add_gltf_material, gltf_materials, mtl_block, read_mtl
from .meshes import ObjText, gltf_scan, placed_parts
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
            return _gltf_artwork(path, plain, TO_Z_UP[(up or "y").lower()])
        elif suffix == ".ply":
            lists = [each for each in ply_polygons(path) if len(each) > 2]
            polygons = Polygons(
                np.concatenate(lists).astype(np.int64), np.array(list(map(len, lists))), np.zeros(len(lists), int)
            )
        else:
            polygons = polygons_of(plain)
        return Artwork.of(plain.vertices, polygons, plain.colours)


def _obj_polygons(path: Path, turn: np.ndarray) -> Polygons:
    text, library = ObjText(path), dict[str, Material]()
    for name in text.libraries:
        if (found := path.parent / name.replace("\\", "/")).suffix.lower() == ".mtl" and found.is_file():
            library |= read_mtl(found)
        else:
            warnings.warn(f"{path.name} names materials that cannot be found: {name}.", FitWarning, stacklevel=2)
    names, material_of = np.unique(text.materials, return_inverse=True)
    materials = tuple(library.get(name, Material(name)) if name else None for name in names.tolist())
    corners = np.array([corner for polygon in text.polygons for corner in polygon])
    uvs, normals = (
        np.r_[table, np.zeros_like(table[:1])][column] if column.max() >= 0 else None
        for table, column in ((text.table("vt", 2), corners[:, 1]), (text.table("vn", 3) @ turn, corners[:, 2]))
    )
    return Polygons(corners[:, 0], np.array(list(map(len, text.polygons))), material_of, materials, uvs, normals)


def _gltf_artwork(path: Path, plain: Mesh, turn: np.ndarray) -> Artwork:
    file = GltfFile(path)
    materials = (*gltf_materials(file), None)
    # trimesh gives UVs only with a material, and makes normals up if there are none. Stand-ins say which is which.
    file.header |= {
        "materials": [{"name": str(at)} for at in range(len(file.primitives))],
        "images": [],
        "textures": [],
    }
    facts = [(each.get("material", len(materials) - 1), "NORMAL" in each["attributes"]) for each in file.primitives]
    for at, primitive in enumerate(file.primitives):
        primitive["material"] = at
    scene, uvs, normals, numbers = file.scene(skip_materials=False), [], [], []
    for matrix, part in placed_parts(scene):
        number, has_normals = facts[int(part.visual.material.name)] if hasattr(part, "faces") else (0, False)
        given, uv = part.vertex_normals if has_normals else 0 * part.vertices, getattr(part.visual, "uv", None)
        uvs.append(np.zeros((len(part.vertices), 2)) if uv is None else uv)
        normals.append(unit(given @ np.linalg.pinv(matrix[:3, :3])) @ turn)
        numbers.append(np.full(len(getattr(part, "faces", ())), number))
    corners = plain.faces.ravel()
    at_corners = [each[corners] if each.any() else None for each in map(np.concatenate, (uvs, normals))]
    polygons = Polygons(corners, np.full(len(plain.faces), 3), np.concatenate(numbers), materials, *at_corners)
    return Artwork.of(plain.vertices, polygons, gltf_scan(scene, blank=1.0).colours)


def _by_material(polygons: Polygons) -> Iterator[tuple[Material | None, np.ndarray]]:
    """Each material that is used, and a mask of its polygons. Those with none come first."""
    numbers = np.array([polygons.materials.index(each) for each in polygons.materials])[polygons.material_of]
    for number in sorted(np.unique(numbers), key=lambda at: polygons.materials[at] is not None):
        yield polygons.materials[number], numbers == number


def _normals(mesh: Artwork) -> np.ndarray | None:
    if (given := mesh.polygons.normals) is None:
        return None
    flat = polygon_normals(mesh.vertices[mesh.polygons.corners], mesh.polygons.sizes).repeat(
        mesh.polygons.sizes, axis=0
    )
    return np.where(given.any(axis=1, keepdims=True), given, np.where(flat.any(axis=1, keepdims=True), flat, [0, 0, 1]))


def artwork_glb(mesh: Artwork) -> bytes:
    polygons, offset = mesh.polygons, far_offset(mesh.vertices)
    triangles, owners = triangulated(mesh.vertices[polygons.corners], polygons.sizes)
    attributes = {"POSITION": (mesh.vertices - offset)[polygons.corners] @ Y_UP_TO_Z_UP.T}
    if (normals := _normals(mesh)) is not None:
        attributes["NORMAL"] = unit(normals) @ Y_UP_TO_Z_UP.T
    if polygons.uvs is not None:
        attributes["TEXCOORD_0"] = polygons.uvs * [1, -1] + [0, 1]
    if mesh.colours is not None:
        attributes["COLOR_0"] = TO_LINEAR[mesh.colours[polygons.corners]]
    writer, facts = GlbWriter(offset @ Y_UP_TO_Z_UP.T), np.column_stack([polygons.corners, *attributes.values()])
    for material, chosen in _by_material(polygons):
        corners = triangles[chosen[owners]].ravel()
        _, firsts, indices = np.unique(facts[corners], axis=0, return_index=True, return_inverse=True)
        own = {name: each[corners[firsts]] for name, each in attributes.items()}
        writer.primitive(own, indices, add_gltf_material(writer, material))
    return writer.content()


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
    files, library, names = dict[bytes, str](), [], set[str]()

    def file_of(picture: Picture) -> str:
        return files.setdefault(picture.content, f"{stem}_{len(files) + 1}{picture.suffix}")

    for material, chosen in _by_material(polygons):
        if material is not None:
            name = " ".join(material.name.split()) or "material"
            names.add(name := f"{name}_{len(names)}" if name in names else name)
            library.append(mtl_block(material, name, file_of))
            lines.append(f"usemtl {name}")
        lines += faces[chosen].tolist()
    beside = {name: content for content, name in files.items()}
    if library:
        beside[f"{stem}.mtl"], lines = "\n".join(library).encode(), [f"mtllib {stem}.mtl", *lines]
    return "\n".join([*lines, ""]).encode(), beside
