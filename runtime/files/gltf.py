"""glTF's container, and writing GLB: trimesh can write neither tangents nor linear colours finer than a byte."""

import base64
import io
import json
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image

from ..geometry.meshes.shading import Shading
from ..geometry.meshes.triangles import as_triangles
from ..geometry.points.frames import far_offset
from ..results.shape import Mesh
from .scan import Y_UP_TO_Z_UP, BadFile
from .srgb import TO_LINEAR

FLOAT, UNSIGNED_INT = 5126, 5125
VERTICES, INDICES = 34962, 34963
FULL_SCALE = {5120: 127, 5121: 255, 5122: 32767, 5123: 65535}  # of its integer types


class GltfFile:
    def __init__(self, path: Path) -> None:
        content, self._binary = path.read_bytes(), path.suffix.lower() == ".glb"
        end = 20 + int.from_bytes(content[12:16], "little") if self._binary else len(content)
        self.path, self._resolver = path, trimesh.resolvers.FilePathResolver(str(path))
        self.header, self._chunk = json.loads(content[20 if self._binary else 0 : end]), content[end:]
        self.primitives = [each for mesh in self.header.get("meshes", ()) for each in mesh["primitives"]]

    def view(self, index: int) -> bytes:
        view = self.header["bufferViews"][index]
        uri, start = self.header["buffers"][view["buffer"]].get("uri", ""), view.get("byteOffset", 0)
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])[start : start + view["byteLength"]]
        return bytes(
            (self._resolver[unquote(uri)] if uri else memoryview(self._chunk)[8:])[start : start + view["byteLength"]]
        )

    def scene(self, skip_materials: bool) -> trimesh.Scene:
        """As its header now is."""
        header = self.header
        if unknown := {"EXT_meshopt_compression", "KHR_meshopt_compression"} & set(
            header.get("extensionsRequired", ())
        ):
            raise BadFile(f"it uses {unknown.pop()}: export it again without that")
        positions = [header["accessors"][each["attributes"]["POSITION"]] for each in self.primitives]
        scales = {FULL_SCALE[each["componentType"]] if each.get("normalized") else 1 for each in positions}
        if len(scales) > 1:
            raise BadFile("its parts are quantised in different ways: export it again without that")
        for each in self.primitives:
            # trimesh rounds linear colours to bytes, which crushes dark ones, but passes on what it does not know.
            if each.get("mode", 4) == 4 and "extensions" not in each and "COLOR_0" in each["attributes"]:
                each["attributes"]["_COLOR0"] = each["attributes"].pop("COLOR_0")
        content = _packed(header, self._chunk) if self._binary else json.dumps(header).encode()
        scene: trimesh.Scene = trimesh.load_scene(
            io.BytesIO(content),
            self.path.suffix.lower()[1:],
            self._resolver,
            process=False,
            skip_materials=skip_materials,
        )
        for geometry in (
            scene.geometry.values() if max(scales, default=1) > 1 else ()
        ):  # nor does it undo the quantising
            geometry.vertices = geometry.vertices / max(scales)
        return scene


class GlbWriter:
    """Of one mesh, whose vertices are about `offset`, in Y-up axes."""

    def __init__(self, offset: np.ndarray) -> None:
        self._body, self._primitives, self._textures = (
            io.BytesIO(),
            list[dict[str, Any]](),
            dict[tuple[bytes, str], int](),
        )
        self._header: dict[str, Any] = {
            "asset": {"version": "2.0", "generator": "HyperFlow"},
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0, "translation": offset.tolist()}],
            "meshes": [{"primitives": self._primitives}],
        }

    def add(self, table: str, entry: dict[str, Any]) -> int:
        self._header.setdefault(table, []).append(entry)
        return len(self._header[table]) - 1

    def texture(self, content: bytes, kind: str, sampler: dict[str, Any] | None = None, **named: str) -> int:
        if (key := (content, json.dumps(sampler))) not in self._textures:
            texture = {"source": self.add("images", {"bufferView": self._view(content), "mimeType": kind, **named})}
            self._textures[key] = self.add(
                "textures", texture | ({"sampler": self.add("samplers", sampler)} if sampler else {})
            )
        return self._textures[key]

    def primitive(self, attributes: dict[str, np.ndarray], indices: np.ndarray, material: int) -> None:
        numbers = {}
        for name, given in attributes.items():
            values = given.astype("<f4")
            described = {"componentType": FLOAT, "count": len(values), "type": f"VEC{values.shape[1]}"}
            bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
            where = self._view(values.tobytes(), target=VERTICES)
            numbers[name] = self.add("accessors", {"bufferView": where, **described, **bounds})
        where = self._view(indices.astype("<u4").tobytes(), target=INDICES)
        corners = {"bufferView": where, "componentType": UNSIGNED_INT, "count": indices.size, "type": "SCALAR"}
        self._primitives.append(
            {"attributes": numbers, "indices": self.add("accessors", corners), "material": material}
        )

    def content(self) -> bytes:
        header = self._header | {"buffers": [{"byteLength": self._body.tell()}]}
        if extensions := sorted(set(_extensions_in(header["materials"]))):
            header["extensionsUsed"] = extensions
        return _packed(header, struct.pack("<I4s", self._body.tell(), b"BIN\0") + self._body.getvalue())

    def _view(self, content: bytes, **more: int) -> int:
        view = {"buffer": 0, "byteOffset": self._body.tell(), "byteLength": len(content), **more}
        self._body.write(content + bytes(-len(content) % 4))
        return self.add("bufferViews", view)


def _extensions_in(entries: Iterable[Any]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, dict):
            yield from (*entry.get("extensions", ()), *_extensions_in(entry.values()))


def _packed(header: dict[str, Any], chunk: bytes) -> bytes:
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(chunk), len(text), b"JSON") + text + chunk


def pictures_of(mesh: Mesh) -> dict[str, bytes]:
    """The mesh's textures as PNG files, by the names `colour`, `normal` and `displacement`."""

    def png(pixels: np.ndarray) -> bytes:
        Image.fromarray(pixels[::-1]).save(file := io.BytesIO(), "png", compress_level=2)
        return file.getvalue()

    textures = {"colour": mesh.texture, "normal": mesh.normal_map}
    if mesh.displacement is not None:
        textures["displacement"] = np.rint((mesh.displacement / displacement_span(mesh) + 0.5) * 65_535).astype(
            np.uint16
        )
    present = {name: each for name, each in textures.items() if each is not None}
    with ThreadPoolExecutor() as threads:
        return dict(zip(present, threads.map(png, present.values()), strict=True))


def displacement_span(mesh: Mesh) -> float:
    """The length from black to white in its 16-bit picture, whose middle grey is no displacement."""
    assert mesh.displacement is not None
    return 2 * float(np.abs(mesh.displacement).max()) or 1.0


def glb(mesh: Mesh) -> bytes:
    offset, faces = far_offset(mesh.vertices), as_triangles(mesh.faces)
    vertices = (mesh.vertices - offset) @ Y_UP_TO_Z_UP.T
    shading = Shading(vertices, faces, mesh.crease)
    normals, alike = shading.corner_normals(), shading.fans()
    corners = {"NORMAL": np.where(normals.any(axis=2, keepdims=True), normals, [0, 1, 0])}
    if mesh.uvs is not None:
        uvs = as_triangles(mesh.uvs)
        corners |= {"TEXCOORD_0": uvs * [1, -1] + [0, 1], "TANGENT": shading.corner_tangents(normals, uvs)}
        alike = np.unique(
            np.c_[alike, uvs.reshape(-1, 2), corners["TANGENT"][..., 3].ravel()], axis=0, return_inverse=True
        )[1]
    _, kept, indices = np.unique(alike, return_index=True, return_inverse=True)
    attributes = {"POSITION": vertices[faces.ravel()[kept]]} | {
        name: each.reshape(faces.size, -1)[kept] for name, each in corners.items()
    }
    if mesh.colours is not None and mesh.texture is None:  # viewers would multiply the two
        attributes["COLOR_0"] = TO_LINEAR[mesh.colours[faces.ravel()[kept]]]
    writer = GlbWriter(offset @ Y_UP_TO_Z_UP.T)
    slots = {name: {"index": writer.texture(each, "image/png", name=name)} for name, each in pictures_of(mesh).items()}
    # Even with no texture, because glTF's default material is a metal.
    finish = {"metallicFactor": 0} | ({"baseColorTexture": slots["colour"]} if "colour" in slots else {})
    material: dict[str, Any] = {"pbrMetallicRoughness": finish} | (
        {"normalTexture": slots["normal"]} if "normal" in slots else {}
    )
    if "displacement" in slots:  # glTF has no place of its own for one
        material["extras"] = {"displacement": slots["displacement"] | {"span": displacement_span(mesh)}}
    writer.primitive(attributes, indices, writer.add("materials", material))
    return writer.content()
