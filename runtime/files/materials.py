"""Materials as OBJ and glTF files hold them. Each is written back as it came, or across formats with its colour."""

import base64
import mimetypes
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..errors import FitWarning
from ..results.artwork import Material, Picture
from .gltf import GlbWriter, GltfFile

PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tga", ".bmp", ".tif", ".tiff", ".exr", ".hdr", ".dds")
MAP = re.compile(
    r"((?:map_\w+|bump|disp|decal|refl|norm)(?:\s+-(?:(?:imfchan|type)\s+\w+|\w+(?:\s+(?:on|off|[-+.\de]+)(?=\s))+))*)\s+(.+)",
    re.IGNORECASE,
)


def read_mtl(path: Path) -> dict[str, Material]:
    blocks: dict[str, list[tuple[str, Picture | None]]] = {}
    statements = list[tuple[str, Picture | None]]()
    for line in map(str.strip, path.read_text(encoding="utf-8-sig", errors="replace").splitlines()):
        if line.lower().startswith("newmtl"):
            statements = blocks[line[len("newmtl") :].strip()] = []
        elif found := MAP.fullmatch(line):
            if picture := _picture_at(path, found[2].replace("\\", "/")):
                statements.append((found[1], picture))
        elif line and not line.startswith("#"):
            statements.append((line, None))
    return {name: Material(name, mtl=tuple(each)) for name, each in blocks.items()}


def _picture_at(source: Path, name: str) -> Picture | None:
    """Only pictures are taken, since they are copied to files that may be passed on."""
    for path in (source.parent / name, source.parent / Path(name).name):
        if path.suffix.lower() in PICTURES and path.is_file():
            return Picture(path.suffix.lower(), path.read_bytes())
    warnings.warn(f"{source.name} names a picture that cannot be found: {name}.", FitWarning, stacklevel=2)
    return None


def mtl_block(material: Material, name: str, file_of: Callable[[Picture], str]) -> str:
    statements = list(material.mtl)
    if material.gltf:
        finish = material.gltf.get("pbrMetallicRoughness", {})
        *colour, alpha = finish.get("baseColorFactor", (1, 1, 1, 1))
        maps = {"map_Kd": finish.get("baseColorTexture"), "map_Bump": material.gltf.get("normalTexture")}
        statements = [("Kd {:g} {:g} {:g}".format(*colour), None), (f"d {alpha:g}", None)]
        statements += [(word, slot["index"]) for word, slot in maps.items() if slot]
    return "\n".join(
        [f"newmtl {name}", *(f"{text} {file_of(each)}" if each else text for text, each in statements), ""]
    )


def gltf_materials(file: GltfFile) -> list[Material]:
    pictures = [_gltf_picture(file, texture) for texture in file.header.get("textures", ())]
    return [
        Material(each.get("name", "material"), gltf=_with_textures(each, pictures.__getitem__))
        for each in file.header.get("materials", ())
    ]


def _gltf_picture(file: GltfFile, texture: dict[str, Any]) -> Picture | None:
    source = next(each["source"] for each in (texture, *texture.get("extensions", {}).values()) if "source" in each)
    image, sampler = (
        file.header["images"][source],
        file.header["samplers"][texture["sampler"]] if "sampler" in texture else {},
    )
    if "bufferView" in image:
        kind, content = image["mimeType"], file.view(image["bufferView"])
    elif found := re.match(r"data:([^;]*);base64,", image["uri"]):
        kind, content = found[1], base64.b64decode(image["uri"][found.end() :])
    else:
        picture = _picture_at(file.path, unquote(image["uri"]))
        return picture and Picture(picture.suffix, picture.content, sampler)
    return Picture("." + re.sub(r"\W", "", kind.rpartition("/")[2]), content, sampler)


def _with_textures(described: dict[str, Any], replaced: Callable[[Any], Any]) -> dict[str, Any]:
    """With each texture's `index` replaced. One that is missing, or needs a second UV map, is left out."""
    copy = {}
    for key, value in described.items():
        if not isinstance(value, dict):
            copy[key] = value
        elif not key.endswith("Texture") or "index" not in value:
            copy[key] = _with_textures(value, replaced)
        elif not value.get("texCoord") and (texture := replaced(value["index"])) is not None:
            copy[key] = value | {"index": texture}
    return copy


def add_gltf_material(writer: GlbWriter, material: Material | None) -> int:
    def added(picture: Picture) -> int:
        kind = mimetypes.types_map.get(picture.suffix, f"image/{picture.suffix[1:]}")
        return writer.texture(picture.content, kind, picture.sampler)

    return writer.add("materials", _with_textures((material and material.gltf) or _from_mtl(material), added))


def _from_mtl(material: Material | None) -> dict[str, Any]:
    said = {
        text.split()[0].lower(): picture or text.split()[1:] for text, picture in (material.mtl if material else ())
    }

    def numbers(word: str, count: int) -> list[float]:
        given = [float(each) for each in said.get(word, ()) if re.fullmatch(r"\d*\.?\d+", each)]  # type: ignore[union-attr]
        return [min(each, 1) for each in ((given or [1.0]) * count)[:count]]

    colour = [1.0] * 3 if "map_kd" in said else numbers("kd", 3)
    finish = {
        "metallicFactor": 0,
        "baseColorFactor": colour + numbers("d", 1),
        "baseColorTexture": {"index": said.get("map_kd")},
    }
    return {
        "name": material.name if material else "material",
        "pbrMetallicRoughness": {key: each for key, each in finish.items() if each != {"index": None}},
        "alphaMode": "BLEND" if numbers("d", 1) < [1] else "OPAQUE",
    }
