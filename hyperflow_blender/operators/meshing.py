"""HyperFlow Mesh, and what can be done to its results afterwards."""

from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty
from mathutils import Matrix

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from .. import models
from ..job import Task
from ..materials import BAKED_PROPERTY, COLOUR_MATERIAL, colour_material, texture_material
from ..scene_building import DISTANCE_ATTRIBUTE, Source, add_object, fill_mesh
from ..scene_reading import (
    checksum,
    is_as_stored,
    read_attribute,
    read_cloud,
    read_stored,
    read_surface,
    read_triangles,
    selected_geometry,
    stored_data,
)
from ..settings import BakeOptions, MeshOptions, model_name
from .base import JobOperator, request


class HYPERFLOW_OT_mesh(MeshOptions, JobOperator):
    """Turn each selected point cloud into a closed mesh. The cloud stays as it is"""

    bl_idname = "hyperflow.mesh"
    bl_label = "HyperFlow Mesh"
    settings_name = "mesh"
    model: model_name(models.AUTO)

    def plan(self, context: Any) -> list[Task]:
        options = {name: getattr(self, name) for name in ("quality", "topology", "fit", "trim")}
        options |= {"model": models.for_worker(self.model or models.AUTO), "faces": self.resolution or None}
        options["quads"] = self.quads and self.topology == "sphere"
        tasks = []
        for obj in selected_geometry(context):
            source = Source.of(obj)
            asked = request("mesh", [read_cloud(context, obj, source.location)], **options)
            tasks.append(Task(asked, partial(self._add, source), source.name, tuple(source.location)))
        return tasks

    def _add(self, source: Source, context: Any, results: list[Message]) -> list[Any]:
        if (cloud := source.find(context)) is None:
            return []
        (result,) = results
        if not self.distances:
            del result.arrays["distances"]
        obj = add_object(context, f"{source.name} Mesh", result, cloud.matrix_world.translation, cloud)
        data, error = obj.data.hyperflow, result.values["fit_error"]
        data.model, data.fit_error, data.cloud = result.values["model"], error, cloud.name
        self.report({"INFO"}, f"{obj.name}: {data.faces:,} faces by the {data.model} model, fit error {error:.3g}.")
        return [obj]


def _active_result(context: Any) -> Any:
    obj = context.view_layer.objects.active
    if not stored_data(obj):
        raise HyperFlowError("Select a mesh that HyperFlow made first.")
    return obj


class HYPERFLOW_OT_remesh(JobOperator):
    """Rebuild the active result at this resolution, without fitting again"""

    bl_idname = "hyperflow.remesh"
    bl_label = "Change Resolution"
    resolution: IntProperty(
        name="Resolution", description="How many faces. 0 takes the panel's number", min=0, options={"SKIP_SAVE"}
    )
    quads: BoolProperty(
        name="Quads", description="Make the mesh of quads. Only for the Sphere topology", options={"SKIP_SAVE"}
    )

    def plan(self, context: Any) -> list[Task]:
        obj = _active_result(context)
        if obj.data.shape_keys:
            raise HyperFlowError(f"{obj.name} has shape keys, which another resolution would destroy.")
        wanted = obj.data.hyperflow
        faces, quads = (self.resolution, self.quads) if self.resolution else (wanted.faces, wanted.quads)
        asked = request(
            "remesh", [read_stored(obj, Matrix()) if is_as_stored(obj) else read_surface(obj)], faces=faces, quads=quads
        )
        return [Task(asked, partial(self._replace, Source.of(obj)), obj.name)]

    def _replace(self, source: Source, context: Any, results: list[Message]) -> list[Any]:
        if (obj := source.find(context)) is None:
            return []
        (result,) = results
        if DISTANCE_ATTRIBUTE not in obj.data.attributes:
            result.arrays.pop("distances", None)
        untouched = is_as_stored(obj)
        obj.data.clear_geometry()
        fill_mesh(obj.data, result.arrays)
        obj.data.hyperflow.checksum = checksum(obj.data) if untouched else ""
        obj.data.hyperflow.sphere = result.values["sphere"]
        for slot in obj.material_slots:
            if slot.material and BAKED_PROPERTY in slot.material and not result.values["sphere"]:
                slot.material = colour_material()
                self.report({"WARNING"}, f"{obj.name} has new UVs, so bake its texture again.")
        return [obj]


class HYPERFLOW_OT_bake(BakeOptions, JobOperator):
    """Paint the cloud's colours into a texture for the active result. It can hold more detail than the vertices"""

    bl_idname = "hyperflow.bake"
    bl_label = "Bake Colours"
    settings_name = "tools"

    def plan(self, context: Any) -> list[Task]:
        obj = _active_result(context)
        if not obj.data.uv_layers:
            raise HyperFlowError(f"{obj.name} has no UV map to bake into.")
        source, data = Source.of(obj), obj.data
        cloud = context.view_layer.objects.get(data.hyperflow.cloud)
        # Results start at their cloud's origin, unturned. Once the two have parted, the mesh's own colours serve.
        together = cloud and np.allclose(Matrix.Translation(cloud.matrix_world.translation), obj.matrix_world)
        subject = read_cloud(context, cloud, source.location) if together else None
        if subject is None or "colours" not in subject.arrays:
            subject = read_cloud(context, obj, source.location)
        if "colours" not in subject.arrays:
            raise HyperFlowError(f"{obj.name} has no colours to bake, because its cloud had none.")
        asked = request("bake", [subject], size=self.texture_size)
        vertices = read_attribute(data.attributes["position"]) @ np.array(obj.matrix_world.to_3x3()).T
        asked.arrays["corners"] = vertices[read_triangles(data, "vertices")]
        asked.arrays["uvs"] = read_attribute(data.attributes[data.uv_layers.active.name])[read_triangles(data, "loops")]
        return [Task(asked, partial(self._paint, source), obj.name)]

    def _paint(self, source: Source, context: Any, results: list[Message]) -> list[Any]:
        if (obj := source.find(context)) is None:
            return []
        pixels = results[0].arrays["pixels"]
        image = bpy.data.images.new(f"{obj.name} Colours", len(pixels), len(pixels))
        image.pixels.foreach_set(pixels.ravel())
        image.pack()
        first = obj.data.materials[0] if obj.data.materials else None
        if first and (first.name == COLOUR_MATERIAL or BAKED_PROPERTY in first):
            obj.data.materials[0] = texture_material(image)
        else:  # a material of the user's own keeps its slot
            obj.data.materials.append(texture_material(image))
        return [obj]
