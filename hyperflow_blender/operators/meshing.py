"""HyperFlow Mesh and Make Game Asset: from clouds to meshes."""

from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from .. import models
from ..job import Task
from ..scene_building import Source, add_object
from ..scene_reading import ObjectData, has_faces, read_cloud, read_selection, read_surface, selected_geometry, to_box
from ..settings import AssetOptions, CloudOptions, MeshOptions, model_name
from ..ties import anchor, tie
from .base import JobOperator, request
from .results import cloud_of, first_surface

CAGE_FACES = 6000
SHARED_OPTIONS = ("quality", "surface", "smoothing", "remove_ground", "upright")
FACTS = ("model", "fit_error", "surface", "method", "reason", "guessed", "webs")


class CloudOperator(CloudOptions, JobOperator):
    """An operator on the selected clouds, or on the part of them that is selected in Edit Mode or lies in a box."""

    settings_name = "mesh"
    allows_edit_mode = True

    def chosen(self, context: Any) -> list[Any]:
        if context.mode == "EDIT_MESH":
            edited = list(context.objects_in_mode)
            self.selected_only = True
            bpy.ops.object.mode_set(mode="OBJECT")
            return edited
        if clouds := [each for each in selected_geometry(context) if each.name != self.box]:
            return clouds
        raise HyperFlowError("Select the cloud, and not only its box.")

    def groups(self, clouds: list[Any]) -> list[list[Any]]:
        """Each becomes one mesh."""
        return [clouds] if self.merge and clouds else [[each] for each in clouds]

    def meshing(self, context: Any, group: list[Any], ending: str, **options: Any) -> Task:
        source = Source.of(group[0])
        clouds = [
            (read_selection if self.selected_only else read_cloud)(context, each, source.location) for each in group
        ]
        anchored = anchor(clouds[0].arrays["points"], np.array(clouds[0].values["matrix"])) if len(group) == 1 else None
        if self.box:
            box = {"box": to_box(context, self.box, source.location)}
            clouds = [ObjectData(each.values | box, each.arrays) for each in clouds]
        options |= {name: getattr(self, name) for name in SHARED_OPTIONS} | models.for_worker(self.model or models.AUTO)
        spot = list(context.scene.cursor.location - source.location)
        options |= {"size": self.size or None, "subject": spot if self.subject == "cursor" else self.subject != "all"}
        options |= {"classes": sorted(self.classes) or None, "detail": self.detail or None, "fill": self.fill or None}
        return Task(
            request("mesh", clouds, **options),
            partial(self.add, source, ending, anchored),
            source.name,
            tuple(source.location),
        )

    def add(
        self, source: Source, ending: str, anchored: dict[str, Any] | None, context: Any, results: list[Message]
    ) -> list[Any]:
        if (cloud := source.find(context)) is None:
            return []
        made = []
        for number, result in enumerate(results, 1):
            if not getattr(self, "distances", False):
                result.arrays.pop("distances", None)
            name = f"{source.name} {ending}" + f" {number}" * (len(results) > 1)
            made.append(obj := add_object(context, name, result, cloud.matrix_world.translation, cloud))
            data, values = obj.data.hyperflow, result.values
            if anchored:
                tie(obj.data, cloud=anchored, mesh=anchor(result.arrays["vertices"], np.linalg.inv(values["move"])))
                data.cloud = cloud.name
            if "method" in values:
                for fact in FACTS:
                    setattr(data, fact, values[fact])
                kind = "a solid" if data.surface == "solid" else "an open surface"
                faces = len(obj.data.polygons)
                self.report({"INFO"}, f"{obj.name}: {kind} of {faces:,} faces, fit error {data.fit_error:.3g}.")
        return made


class HYPERFLOW_OT_mesh(MeshOptions, CloudOperator):
    """Turn each selected point cloud into a mesh. The cloud stays as it is"""

    bl_idname = "hyperflow.mesh"
    bl_label = "HyperFlow Mesh"
    model: model_name(models.AUTO)

    def plan(self, context: Any) -> list[Task]:
        options = {name: getattr(self, name) for name in ("method", "topology", "fit", "mirror", "trim", "split")}
        options |= {"faces": self.resolution or None, "quads": self.quads and self.topology == "sphere"}
        if self.multiresolution and self.topology == "sphere" and self.fit and not self.trim:
            options |= {"faces": self.resolution or CAGE_FACES, "quads": True, "multiresolution": True}
        return [self.meshing(context, each, "Mesh", **options) for each in self.groups(self.chosen(context))]


class HYPERFLOW_OT_game_asset(AssetOptions, CloudOperator):
    """Turn each selected cloud or mesh into a light mesh with a colour texture and a normal map"""

    bl_idname = "hyperflow.game_asset"
    bl_label = "Make Game Asset"
    model: model_name(models.AUTO)

    def plan(self, context: Any) -> list[Task]:
        options, tasks = (
            {
                "faces": self.faces,
                "texture": self.texture_size,
                "upright": self.upright,
                "size": self.size or None,
                "quads": self.cage,
            },
            [],
        )
        for group in self.groups(self.chosen(context)):
            if len(group) == 1 and has_faces(obj := group[0]) and not (self.box or self.selected_only):
                source = Source.of(obj)
                to_job = Matrix.Translation(-source.location) @ obj.matrix_world
                subjects = [first_surface(obj, to_job) or read_surface(obj, to_job), *cloud_of(context, obj, to_job)]
                tasks.append(
                    Task(request("asset", subjects, **options), partial(self.add, source, "Asset", None), obj.name)
                )
            else:
                tasks.append(
                    self.meshing(context, group, "Asset", topology="sphere" if self.cage else "auto", **options)
                )
        return tasks
