"""What can be done to a result afterwards: another resolution, and a baked texture."""

from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty
from mathutils import Matrix

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from ..job import Task
from ..materials import is_ours, texture_material
from ..scene_building import DISTANCE_ATTRIBUTE, Source, add_object, fill_mesh
from ..scene_reading import (
    ObjectData,
    checksum,
    has_faces,
    is_as_stored,
    is_similarity,
    positions,
    read_attribute,
    read_cloud,
    read_stored,
    read_surface,
    read_triangles,
    signature,
    stored_data,
)
from ..settings import BakeOptions
from ..ties import anchor, tie, ties_of, way_back
from .base import JobOperator, request

INHERITED = ("stored", "model", "fit_error", "cloud", "surface", "method", "reason", "guessed", "webs", "ties")


def first_surface(obj: Any, matrix: Matrix) -> ObjectData | None:
    """A result's stored surface, if the user has changed nothing since it was made."""
    untouched = is_as_stored(obj) and obj.data.hyperflow.signature == signature(obj)
    return read_stored(obj, matrix) if untouched and is_similarity(matrix) else None


def cloud_of(context: Any, obj: Any, to_job: Matrix) -> list[ObjectData]:
    """A result's cloud if it is still there, laid back on the result. `to_job` takes the result to the job's frame."""
    cloud = context.scene.objects.get(obj.data.hyperflow.cloud)
    if cloud is None:
        return []
    subject, ties = read_cloud(context, cloud, obj.matrix_world.translation), ties_of(obj.data)
    if "cloud" in ties:
        onto_mesh = np.linalg.pinv(way_back(positions(obj.data), ties["mesh"])) @ way_back(
            subject.arrays["points"], ties["cloud"]
        )
    else:  # results start at their cloud's origin, unturned
        onto_mesh = (
            np.array(Matrix.Translation(obj.matrix_world.translation - cloud.matrix_world.translation))
            @ subject.values["matrix"]
        )
    return [ObjectData(subject.values | {"matrix": (np.array(to_job) @ onto_mesh).tolist()}, subject.arrays)]


def _active_result(context: Any) -> Any:
    obj = context.view_layer.objects.active
    if not stored_data(obj):
        raise HyperFlowError("Select a mesh that HyperFlow made first.")
    return obj


class HYPERFLOW_OT_remesh(JobOperator):
    """Rebuild the active result at this resolution, without fitting again. If you have worked on it, it is kept"""

    bl_idname = "hyperflow.remesh"
    bl_label = "Change Resolution"
    resolution: IntProperty(
        name="Resolution", description="How many faces. 0 takes the panel's number", min=0, options={"SKIP_SAVE"}
    )
    quads: BoolProperty(
        name="Quads",
        description="Make the mesh of quads. Only for generated shapes and the Sphere topology",
        options={"SKIP_SAVE"},
    )

    def plan(self, context: Any) -> list[Task]:
        obj = _active_result(context)
        wanted, stored = obj.data.hyperflow, is_as_stored(obj)
        faces, quads = (self.resolution, self.quads) if self.resolution else (wanted.faces, wanted.quads)
        asked = request("remesh", [(read_stored if stored else read_surface)(obj, Matrix())], faces=faces, quads=quads)
        ties = ties_of(obj.data)
        back = way_back(positions(obj.data), ties["mesh"]) if "mesh" in ties else np.eye(4)
        return [Task(asked, partial(self._replace, Source.of(obj), stored, back), obj.name)]

    def _replace(
        self, source: Source, stored: bool, back: np.ndarray, context: Any, results: list[Message]
    ) -> list[Any]:
        if (original := source.find(context)) is None:
            return []
        obj, (result,) = original, results
        if DISTANCE_ATTRIBUTE not in obj.data.attributes:
            result.arrays.pop("distances", None)
        if obj.data.hyperflow.signature == signature(obj) and obj.data.users == 1:
            obj.data.clear_geometry()
            fill_mesh(obj.data, result.arrays)
        else:
            obj = add_object(context, f"{source.name} {len(result.arrays['faces'])}", result, source.location, original)
            obj.matrix_world = original.matrix_world
            for name in INHERITED:
                setattr(obj.data.hyperflow, name, getattr(original.data.hyperflow, name))
            # The UVs are the same, so its textures fit.
            if result.values["sphere"] and original.active_material and not obj.data.hyperflow.parts:
                obj.active_material = original.active_material
            self.report(
                {"INFO"}, f"{original.name} may have work of yours on it, so it was kept, and {obj.name} is new."
            )
        data = obj.data.hyperflow
        data.checksum, data.signature, data.sphere = (
            checksum(obj.data) if stored else "",
            signature(obj),
            result.values["sphere"],
        )
        data.pieces, data.volume = result.values["pieces"], result.values["volume"]
        tie(obj.data, mesh=anchor(result.arrays["vertices"], back))
        return [obj]


def scan_to_bake(context: Any) -> Any:
    """Another selected result, if the active mesh is the user's own retopology of it."""
    active = context.view_layer.objects.active
    others = (each for each in context.selected_objects if each != active and stored_data(each))
    return next(others, None) if active and has_faces(active) and not stored_data(active) else None


class HYPERFLOW_OT_bake(BakeOptions, JobOperator):
    """Paint the cloud's colours into a texture for the active result. A mesh of your own takes the colours and a normal map of a selected result"""  # noqa: E501

    bl_idname = "hyperflow.bake"
    bl_label = "Bake"
    settings_name = "tools"

    def plan(self, context: Any) -> list[Task]:
        scan = scan_to_bake(context)
        obj = context.view_layer.objects.active if scan else _active_result(context)
        data, own = obj.data, read_surface(obj, Matrix(), with_sculpt=False)
        loops = read_triangles(data, "loops")
        if scan:
            to_job = obj.matrix_world.inverted_safe() @ scan.matrix_world
            heavy = (
                read_stored(scan, to_job)
                if is_as_stored(scan) and is_similarity(to_job)
                else read_surface(scan, to_job)
            )
            asked = request("bake_onto", [heavy, *cloud_of(context, scan, to_job), own], size=self.texture_size)
            data.corner_normals.foreach_get("vector", normals := np.empty(3 * len(data.loops), np.float32))
            asked.arrays["normals"] = normals.reshape(-1, 3)[loops]
        else:
            asked = request("bake", [own, *cloud_of(context, obj, Matrix())], size=self.texture_size)
        if data.uv_layers:
            asked.arrays["uvs"] = read_attribute(data.attributes[data.uv_layers.active.name])[loops]
        return [Task(asked, partial(self._paint, Source.of(obj), loops), obj.name)]

    def _paint(self, source: Source, loops: np.ndarray, context: Any, results: list[Message]) -> list[Any]:
        if (obj := source.find(context)) is None:
            return []
        data, arrays = obj.data, results[0].arrays
        if "uvs" in arrays:
            if not np.array_equal(loops, read_triangles(data, "loops")):
                self.report({"WARNING"}, f"{obj.name} was edited during the bake, so bake it again.")
                return []
            uvs = np.zeros((len(data.loops), 2), np.float32)
            uvs[loops] = arrays["uvs"]
            data.uv_layers.active = layer = data.uv_layers.new(name="UVMap")
            layer.active_render = True
            layer.uv.foreach_set("vector", uvs.ravel())
        if not _show(data, material := texture_material(obj.name, arrays.get("texture"), arrays.get("normal_map"))):
            self.report({"INFO"}, f"{obj.name} keeps its materials, and the bake is in the new slot {material.name}.")
        return [obj]


def _show(data: bpy.types.Mesh, material: Any) -> bool:
    """In the used slots that are ours, or else in a new one. Faces that the user has shared out stay as they are."""
    slots = np.zeros(len(data.polygons), np.int32)
    data.polygons.foreach_get("material_index", slots)
    ours = [slot for slot in np.unique(slots).tolist() if slot < len(data.materials) and is_ours(data.materials[slot])]
    for slot in ours:
        data.materials[slot] = material
    if not ours:
        data.materials.append(material)
        if len(np.unique(slots)) > 1:
            return False
        data.polygons.foreach_set("material_index", np.full_like(slots, len(data.materials) - 1))
    data.update()
    return True
