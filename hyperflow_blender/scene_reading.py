"""From objects to arrays."""

import zlib
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..runtime.errors import HyperFlowError

GEOMETRY_TYPES = ("MESH", "POINTCLOUD", "CURVE", "CURVES", "SURFACE", "FONT", "META")
MARKER_INSTANCES = 1000  # more instances than this are markers on points, not parts of a shape
ACCESS = {
    "FLOAT": ("value", 1, "f4"),
    "FLOAT2": ("vector", 2, "f4"),
    "FLOAT_VECTOR": ("vector", 3, "f4"),
    "FLOAT_COLOR": ("color", 4, "f4"),
    "BYTE_COLOR": ("color_srgb", 4, "f4"),
    "QUATERNION": ("value", 4, "f4"),
    "BOOLEAN": ("value", 1, "?"),
    "INT": ("value", 1, "i4"),
}
VECTORS = {"normals": "normal", "scanner": "scanner"}
"""The attribute of each of the worker's arrays."""
CLASS_ATTRIBUTE = "classification"
SPLAT_COLUMNS = (
    "opacity",
    *(f"{name}_{at}" for name, count in (("f_dc", 3), ("scale", 3), ("rot", 4)) for at in range(count)),
)


@dataclass(frozen=True)
class ObjectData:
    """An object as the worker gets it. The values' `matrix` takes its arrays to where the job is done."""

    values: dict[str, Any]
    arrays: dict[str, np.ndarray]


def selected_geometry(context: Any) -> list[Any]:
    """The selected objects that can hold points, with the active one first."""
    found = [each for each in context.selected_objects if each.type in GEOMETRY_TYPES]
    if not found:
        raise HyperFlowError("Select a point cloud or a mesh first.")
    return sorted(found, key=lambda each: (each != context.view_layer.objects.active, each.name))


def stored_data(obj: Any) -> str:
    return str(obj.data.hyperflow.stored) if obj is not None and obj.type == "MESH" else ""


def has_faces(obj: Any) -> bool:
    return bool(obj.type == "MESH" and obj.data.polygons)


def positions(mesh: Any) -> np.ndarray:
    return read_attribute(mesh.attributes["position"]) if mesh.vertices else np.empty((0, 3), np.float32)


def checksum(mesh: Any) -> str:
    return str(zlib.crc32(positions(mesh).tobytes()))


def signature(obj: Any) -> str:
    """Changes with any work on the mesh: its shape, paint, UVs, weights, shape keys or materials."""
    data = obj.data
    shown = sorted((each for each in data.attributes if not each.name.startswith(".")), key=lambda each: each.name)
    materials = [slot.material and slot.material.name for slot in obj.material_slots]
    facts = ([each.name for each in shown], materials, len(obj.vertex_groups), len(data.loops), bool(data.shape_keys))
    total = zlib.crc32(repr((*facts, data.has_custom_normals)).encode())
    for each in shown:
        total = zlib.crc32(read_attribute(each).data, total) if each.data_type in ACCESS and len(each.data) else total
    return str(total)


def is_sculpted(obj: Any) -> bool:
    return any(each.type == "MULTIRES" for each in obj.modifiers)


def is_as_stored(obj: Any) -> bool:
    """False after editing, Apply Transform or Set Origin, and under a sculpt, which may have changed at any time."""
    return bool(stored_data(obj)) and not is_sculpted(obj) and obj.data.hyperflow.checksum == checksum(obj.data)


def read_surface(obj: Any, matrix: Matrix, with_sculpt: bool = True) -> ObjectData:
    """A mesh's own points and triangles, before modifiers unless its detail is in one."""
    data = (obj.evaluated_get(bpy.context.evaluated_depsgraph_get()) if with_sculpt and is_sculpted(obj) else obj).data
    points = _point_data(data, with_faces=False)
    arrays = points.arrays | {"faces": read_triangles(data, "vertices")}
    return ObjectData(points.values | {"matrix": np.array(matrix).tolist()}, arrays)


def read_selection(context: Any, obj: Any, origin: Any) -> ObjectData:
    """Like `read_cloud`, but before modifiers, and only the vertices that were selected in Edit Mode."""
    if obj.type != "MESH" or ".select_vert" not in obj.data.attributes:
        raise HyperFlowError(f"Select some of the vertices of {obj.name} in Edit Mode first.")
    points, matrix = _point_data(obj.data), Matrix.Translation(-origin) @ obj.matrix_world
    selected = read_attribute(obj.data.attributes[".select_vert"])[:, 0]
    return ObjectData(points.values | {"matrix": np.array(matrix).tolist()}, points.arrays | {"selected": selected})


def to_box(context: Any, name: str, origin: Any) -> list[list[float]]:
    """The matrix from about `origin` to where the named object's box runs from -1 to 1."""
    if (box := context.scene.objects.get(name)) is None:
        raise HyperFlowError(f"There is no object called {name} to crop to.")
    context.view_layer.update()
    corners = (
        np.array([[-1], [1]]) * [box.empty_display_size] * np.ones(3)
        if box.type == "EMPTY"
        else np.array(box.bound_box)
    )
    to_world = box.matrix_world @ Matrix.LocRotScale(
        Vector(corners.mean(axis=0)), None, Vector(np.ptp(corners, axis=0) / 2)
    )
    if not to_world.determinant():
        raise HyperFlowError(f"{name} is flat, so nothing is inside its box.")
    return list(np.array(to_world.inverted() @ Matrix.Translation(origin)).tolist())


def is_similarity(matrix: Matrix) -> bool:
    linear = np.array(matrix.to_3x3())
    scale = np.cbrt(np.linalg.det(linear))
    return bool(scale > 0 and np.allclose(linear.T @ linear / scale**2, np.eye(3), atol=1e-4))


def read_stored(obj: Any, matrix: Matrix) -> ObjectData:
    stored = np.frombuffer(stored_data(obj).encode(), np.uint8)
    return ObjectData({"matrix": np.array(matrix).tolist()}, {"stored": stored})


def read_shape(context: Any, obj: Any, origin: Any) -> ObjectData:
    """A result's stored shape if it still describes the object, else its points. Both are about `origin`."""
    matrix = Matrix.Translation(-origin) @ obj.matrix_world
    return read_stored(obj, matrix) if is_as_stored(obj) and is_similarity(matrix) else read_cloud(context, obj, origin)


def read_cloud(context: Any, obj: Any, origin: Any) -> ObjectData:
    """The points that `obj` shows, after modifiers and Geometry Nodes, along the world's axes about `origin`."""
    depsgraph = context.evaluated_depsgraph_get()
    to_local = Matrix.Translation(-origin)
    parts, read = [], {}
    for instance in depsgraph.object_instances:
        owner = instance.parent if instance.is_instance else instance.object
        if owner.original == obj and instance.object.type in ("MESH", "POINTCLOUD"):
            data = instance.object.data
            if data.as_pointer() not in read:
                read[data.as_pointer()] = _point_data(data)
            if len(read[data.as_pointer()].arrays["points"]):
                parts.append((to_local @ instance.matrix_world, read[data.as_pointer()]))
    if not parts and obj.type in ("MESH", "POINTCLOUD") and not obj.visible_get():
        parts = [(to_local @ obj.matrix_world, _point_data(obj.data))]
    if len(parts) == 1:  # the usual case: the worker does the arithmetic, and Blender stays responsive
        matrix, part = parts[0]
        return ObjectData(part.values | {"matrix": np.array(matrix).tolist()}, part.arrays)
    return _joined(parts)


def read_attribute(attribute: Any) -> np.ndarray:
    name, width, kind = ACCESS[attribute.data_type]
    values = np.empty((len(attribute.data), width), kind)
    attribute.data.foreach_get(name, values.ravel())
    return values


def read_triangles(mesh: Any, field: str) -> np.ndarray:
    """Each triangle's `vertices` or `loops`."""
    indices = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get(field, indices.ravel())
    return indices


def _point_data(data: Any, with_faces: bool = True) -> ObjectData:
    readable = {each.name: each for each in data.attributes if each.data_type in ACCESS}
    on_points = {name: each for name, each in readable.items() if each.domain == "POINT"}
    if "position" not in on_points:
        return ObjectData({}, {"points": np.empty((0, 3), np.float32)})
    values, arrays = {}, {"points": read_attribute(on_points["position"])}
    for name, attribute in VECTORS.items():
        if attribute in on_points and on_points[attribute].data_type == "FLOAT_VECTOR":
            arrays[name] = read_attribute(on_points[attribute])
    if CLASS_ATTRIBUTE in on_points and on_points[CLASS_ATTRIBUTE].data_type == "INT":
        arrays["classes"] = read_attribute(on_points[CLASS_ATTRIBUTE])[:, 0]
    arrays |= {name: read_attribute(on_points[name])[:, 0] for name in SPLAT_COLUMNS if name in on_points}
    active = getattr(data.attributes, "active_color_name", "")
    colours = [
        each
        for each in readable.values()
        if "COLOR" in each.data_type and each.domain in ("POINT", "CORNER") and len(each.data)
    ]
    if colours:
        chosen = min(colours, key=lambda each: each.name != active)
        values["colours"], arrays["colours"] = (
            "linear" if chosen.data_type == "FLOAT_COLOR" else "srgb",
            read_attribute(chosen),
        )
        if chosen.domain == "CORNER":
            arrays["corner_vertices"] = read_attribute(readable[".corner_vert"])[:, 0]
    if with_faces and len(getattr(data, "polygons", ())):
        arrays["faces"] = read_triangles(data, "vertices")
    return ObjectData(values, arrays)


def _joined(parts: list[tuple[Matrix, ObjectData]]) -> ObjectData:
    values: dict[str, Any] = {"matrix": np.eye(4).tolist()}
    if len(parts) > MARKER_INSTANCES:
        return ObjectData(values, {"points": np.array([matrix.translation for matrix, _ in parts])})
    placed = [part.arrays["points"] @ np.array(matrix.to_3x3()).T + matrix.translation for matrix, part in parts]
    arrays = {"points": np.concatenate([np.empty((0, 3)), *placed])}
    kinds = {part.values.get("colours") for _, part in parts}
    if parts and all("faces" in part.arrays for _, part in parts):
        starts = np.cumsum([0, *map(len, placed)])
        arrays["faces"] = np.concatenate(
            [part.arrays["faces"] + start for (_, part), start in zip(parts, starts, strict=False)]
        )
    if parts and all("classes" in part.arrays for _, part in parts):
        arrays["classes"] = np.concatenate([part.arrays["classes"] for _, part in parts])
    if len(kinds) == 1 and (kind := kinds.pop()) and not any("corner_vertices" in part.arrays for _, part in parts):
        values["colours"], arrays["colours"] = kind, np.concatenate([part.arrays["colours"] for _, part in parts])
    return ObjectData(values, arrays)
