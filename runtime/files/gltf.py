"""Writing GLB. trimesh can write neither tangents nor colours finer than a byte, which in linear light is too few."""

import io
import json
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image

from ..geometry.meshes.shading import Shading
from ..geometry.meshes.triangles import as_triangles
from ..geometry.points.frames import far_offset
from ..results.shape import Mesh
from .scan import Y_UP_TO_Z_UP
from .srgb import TO_LINEAR

FLOAT, UNSIGNED_INT = 5126, 5125
VERTICES, INDICES = 34962, 34963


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

    body, views, accessors = io.BytesIO(), list[dict[str, Any]](), list[dict[str, Any]]()

    def view(content: bytes, **more: int) -> int:
        views.append({"buffer": 0, "byteOffset": body.tell(), "byteLength": len(content), **more})
        body.write(content + bytes(-len(content) % 4))
        return len(views) - 1

    for values in (each.astype("<f4") for each in attributes.values()):
        described = {"componentType": FLOAT, "count": len(values), "type": f"VEC{values.shape[1]}"}
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        accessors.append({"bufferView": view(values.tobytes(), target=VERTICES), **described, **bounds})
    where = view(indices.astype("<u4").tobytes(), target=INDICES)
    accessors.append({"bufferView": where, "componentType": UNSIGNED_INT, "count": faces.size, "type": "SCALAR"})
    primitive = {
        "attributes": {name: at for at, name in enumerate(attributes)},
        "indices": len(attributes),
        "material": 0,
    }
    header: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "HyperFlow"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "translation": (offset @ Y_UP_TO_Z_UP.T).tolist()}],
        "meshes": [{"primitives": [primitive]}],
    }
    pictures = pictures_of(mesh)
    slots = {name: {"index": at} for at, name in enumerate(pictures)}
    # Even with no texture, because glTF's default material is a metal.
    finish = {"metallicFactor": 0} | ({"baseColorTexture": slots["colour"]} if "colour" in slots else {})
    header["materials"] = [
        {"pbrMetallicRoughness": finish} | ({"normalTexture": slots["normal"]} if "normal" in slots else {})
    ]
    if "displacement" in slots:  # glTF has no place of its own for one
        header["materials"][0]["extras"] = {"displacement": slots["displacement"] | {"span": displacement_span(mesh)}}
    if pictures:
        header["images"] = [
            {"bufferView": view(each), "mimeType": "image/png", "name": name} for name, each in pictures.items()
        ]
        header["textures"] = [{"source": at} for at in range(len(pictures))]
    header |= {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": body.tell()}]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    start = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + body.tell(), len(text), b"JSON")
    return start + text + struct.pack("<I4s", body.tell(), b"BIN\0") + body.getvalue()
