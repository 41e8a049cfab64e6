"""From objects to arrays."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from mathutils import Matrix

from ..runtime.errors import HyperFlowError

GEOMETRY_TYPES = ("MESH", "POINTCLOUD", "CURVE", "CURVES", "SURFACE", "FONT", "META")
MARKER_INSTANCES = 1000  # more instances than this are markers on points, not parts of a shape
ACCESS = {
    "FLOAT": ("value", 1),
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT_COLOR": ("color", 4),
    "BYTE_COLOR": ("color_srgb", 4),
}


@dataclass(frozen=True)
class Subject:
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


def checksum(mesh: Any) -> str:
    return str(zlib.crc32(read_attribute(mesh.attributes["position"]).data if mesh.vertices else b""))


def is_as_stored(obj: Any) -> bool:
    """False after editing, Apply Transform or Set Origin."""
    return bool(stored_data(obj)) and obj.data.hyperflow.checksum == checksum(obj.data)


def read_surface(obj: Any) -> Subject:
    """A mesh's own points and triangles, before modifiers."""
    points = _point_data(obj.data)
    arrays = points.arrays | {"faces": read_triangles(obj.data, "vertices")}
    return Subject(points.values | {"matrix": np.eye(4).tolist()}, arrays)


def read_stored(obj: Any, matrix: Matrix) -> Subject:
    stored = np.frombuffer(base64.b64decode(stored_data(obj)), np.uint8)
    return Subject({"matrix": np.array(matrix).tolist()}, {"stored": stored})


def read_shape(context: Any, obj: Any, origin: Any) -> Subject:
    """A result's stored shape if it still describes the object, else its points. Both are about `origin`."""
    matrix = Matrix.Translation(-origin) @ obj.matrix_world
    linear = np.array(matrix.to_3x3())
    scale = np.cbrt(np.linalg.det(linear))
    if is_as_stored(obj) and scale > 0 and np.allclose(linear.T @ linear / scale**2, np.eye(3), atol=1e-4):
        return read_stored(obj, matrix)
    return read_cloud(context, obj, origin)


def read_cloud(context: Any, obj: Any, origin: Any) -> Subject:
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
    if len(parts) == 1:  # the usual case: the worker does the arithmetic, and Blender stays responsive
        matrix, part = parts[0]
        return Subject(part.values | {"matrix": np.array(matrix).tolist()}, part.arrays)
    return _joined(parts)


def read_attribute(attribute: Any) -> np.ndarray:
    name, width = ACCESS[attribute.data_type]
    values = np.empty((len(attribute.data), width), np.float32)
    attribute.data.foreach_get(name, values.ravel())
    return values


def read_triangles(mesh: Any, field: str) -> np.ndarray:
    """Each triangle's `vertices` or `loops`."""
    indices = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get(field, indices.ravel())
    return indices


def _point_data(data: Any) -> Subject:
    on_points = {each.name: each for each in data.attributes if each.domain == "POINT" and each.data_type in ACCESS}
    if "position" not in on_points:
        return Subject({}, {"points": np.empty((0, 3), np.float32)})
    values, arrays = {}, {"points": read_attribute(on_points["position"])}
    if "normal" in on_points and on_points["normal"].data_type == "FLOAT_VECTOR":
        arrays["normals"] = read_attribute(on_points["normal"])
    active = getattr(data.attributes, "active_color_name", "")
    colours = sorted((each for each in on_points.values() if "COLOR" in each.data_type), key=lambda c: c.name != active)
    splat = [on_points[name] for name in ("f_dc_0", "f_dc_1", "f_dc_2") if name in on_points]
    if colours:
        values["colours"] = "linear" if colours[0].data_type == "FLOAT_COLOR" else "srgb"
        arrays["colours"] = read_attribute(colours[0])
    elif len(splat) == 3:
        values["colours"], arrays["colours"] = "splat", np.hstack([read_attribute(each) for each in splat])
    return Subject(values, arrays)


def _joined(parts: list[tuple[Matrix, Subject]]) -> Subject:
    values: dict[str, Any] = {"matrix": np.eye(4).tolist()}
    if len(parts) > MARKER_INSTANCES:
        return Subject(values, {"points": np.array([matrix.translation for matrix, _ in parts])})
    placed = [part.arrays["points"] @ np.array(matrix.to_3x3()).T + matrix.translation for matrix, part in parts]
    arrays = {"points": np.concatenate([np.empty((0, 3)), *placed])}
    kinds = {part.values.get("colours") for _, part in parts}
    if len(kinds) == 1 and (kind := kinds.pop()):
        values["colours"], arrays["colours"] = kind, np.concatenate([part.arrays["colours"] for _, part in parts])
    return Subject(values, arrays)
