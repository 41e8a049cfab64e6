"""The formats of meshes: OBJ, STL, OFF and glTF. Their vertices may be a cloud."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from .gltf import GltfFile
from .rows import FILLER, read_rows
from .scan import (
    COLOUR,
    COUNT_DISAGREES,
    NORMAL,
    POSITION,
    TO_Z_UP,
    BadFile,
    Scan,
    check_count,
    colour_bytes,
    fans,
    linear_colours,
    scan_from_columns,
)


class ObjText:
    """trimesh drops the vertices that no face uses, a cloud's normals, and polygons."""

    def __init__(self, path: Path) -> None:
        self.rows: dict[str, list[str]] = {"v": [], "vt": [], "vn": []}
        self.polygons: list[list[list[int]]] = []
        """Each corner's vertex, UV and normal. -1 is none."""
        self.materials, self.libraries, material = list[str](), list[str](), ""
        for line in path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ").splitlines():
            key, rest = [*line.split(maxsplit=1), "", ""][:2]
            if key in self.rows:
                self.rows[key].append(rest)
            elif key == "f" and len(words := rest.partition("#")[0].split()) > 2:
                counts = list(map(len, self.rows.values()))
                self.polygons.append([list(map(_index, [*word.split("/"), "", ""], counts)) for word in words])
                self.materials.append(material)
            elif key == "usemtl":
                material = rest.strip()
            elif key == "mtllib":
                self.libraries.append(rest.strip())
        check_count(len(self.rows["v"]))

    def table(self, key: str, width: int) -> np.ndarray:
        return read_rows(iter(self.rows[key]), range(width))


def read_obj(path: Path) -> Scan:
    text = ObjText(path)
    coloured = bool(text.rows["v"]) and all(len(line.partition("#")[0].split()) >= 6 for line in text.rows["v"])
    table, given = text.table("v", 6 if coloured else 3), text.table("vn", 3)
    if facings := [(at, normal) for polygon in text.polygons for at, _, normal in polygon if normal >= 0]:
        owners, chosen = np.array(facings).T
        given = np.stack([np.bincount(owners, column, len(table)) for column in given[chosen].T], axis=1)
    colours = colour_bytes(table[:, 3:]) if coloured else None
    faces = fans([[corner[0] for corner in polygon] for polygon in text.polygons])
    return Scan(table[:, :3], given if len(given) == len(table) else None, colours, faces)


def _index(word: str, so_far: int) -> int:
    return -1 if not word else int(word) - 1 if int(word) > 0 else so_far + int(word)


def read_stl(path: Path) -> Scan:
    parts = _parts(trimesh.load_scene(path, process=False))
    coloured = all(part.visual.kind == "vertex" for part in parts)
    return _joined(parts, np.concatenate([part.visual.vertex_colors[:, :3] for part in parts]) if coloured else None)


def read_off(path: Path) -> Scan:
    """trimesh drops the colours and normals. ModelNet's files have no space between OFF and their counts."""
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    if not (header := re.match(r"\s*(?:ST)?(C?N?C?)OFF\s*(\d+)\s+(\d+).*", text, re.IGNORECASE)):
        raise BadFile("it has no OFF header")
    letters, vertices, faces = header[1].upper(), int(header[2]), int(header[3])
    check_count(vertices)
    lines = [line for line in text[header.end() :].splitlines() if line.strip(FILLER)]
    polygons = [
        [int(word) for word in words[1 : 1 + int(words[0])]]
        for words in map(str.split, lines[vertices : vertices + faces])
    ]
    if len(lines) < vertices + faces:
        raise BadFile(COUNT_DISAGREES)
    names = POSITION + NORMAL * ("N" in letters)
    if "C" in letters and vertices and len(lines[0].split()) >= len(names) + 3:  # fewer are an index into a palette
        names += COLOUR
    table = read_rows(iter(lines[:vertices]), range(len(names)))
    return scan_from_columns(dict(zip(names, table.T, strict=True)), fans(polygons))


def read_gltf(path: Path, up: str | None = None) -> Scan:
    return gltf_scan(GltfFile(path).scene(skip_materials=True)).turned(TO_Z_UP[up or "y"])


def gltf_scan(scene: trimesh.Scene, blank: float | None = None) -> Scan:
    """It has colours if all its parts do. With a `blank` for those that do not, it has if any does."""
    parts = [part for _, part in placed_parts(scene)]
    colours = list(map(_gltf_colours, parts))
    if blank is not None and any(each is not None for each in colours):
        colours = [
            np.full(part.vertices.shape, blank) if each is None else each
            for each, part in zip(colours, parts, strict=True)
        ]
    known = [each for each in colours if each is not None]
    return _joined(_parts(scene), linear_colours(np.concatenate(known)) if known and len(known) == len(parts) else None)


def placed_parts(scene: trimesh.Scene) -> list[tuple[np.ndarray, Any]]:
    """Each part with its matrix, in the order in which they are joined."""
    placed = (
        (matrix, scene.geometry[name]) for matrix, name in map(scene.graph.__getitem__, scene.graph.nodes_geometry)
    )
    return [(matrix, part) for matrix, part in placed if _has_points(part)]


def _has_points(part: Any) -> bool:
    return isinstance(part, trimesh.Trimesh | trimesh.PointCloud) and len(part.vertices) > 0


def _gltf_colours(part: Any) -> np.ndarray | None:
    colours = getattr(part, "vertex_attributes", {}).get("_COLOR0")
    colours = getattr(part.visual, "vertex_attributes", {}).get("color") if colours is None else colours
    if colours is None and getattr(part.visual, "kind", None) == "vertex" and len(part.visual.vertex_colors):
        colours = part.visual.vertex_colors
    return (
        None if colours is None else colours[:, :3] / (np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1)
    )


def _parts(scene: trimesh.Scene) -> list[Any]:
    """Each in its place."""
    parts = list(filter(_has_points, scene.dump()))
    if not parts:
        raise BadFile("it holds no points, or is cut short")
    return parts


def _joined(parts: list[Any], colours: np.ndarray | None) -> Scan:
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    check_count(starts[-1])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if len(getattr(part, "faces", ()))]
    return Scan(
        np.concatenate([part.vertices for part in parts]), None, colours, np.concatenate(faces) if faces else None
    )
