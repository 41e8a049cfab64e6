"""File > Import > Point Cloud, and dropping a scan into the viewport."""

from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from ..job import Task
from ..scene_building import OFFSET_PROPERTY, add_object
from .base import JobOperator, request

CLOUD_SUFFIXES = (".ply", ".xyz", ".pts", ".csv", ".txt", ".npy", ".pcd", ".las", ".laz", ".e57")
MESH_SUFFIXES = (".obj", ".stl", ".off", ".glb", ".gltf")
HIDDEN = {"HIDDEN", "SKIP_SAVE"}
NEARBY_SIZES = 1000  # a scan this near an earlier one, in its own sizes, shares that one's offset


class HYPERFLOW_OT_import_cloud(JobOperator):
    """Open a scanner's file as a point cloud, with its colours and normals"""

    bl_idname = "hyperflow.import_cloud"
    bl_label = "Import Point Cloud"
    filepath: StringProperty(description="The file to open", subtype="FILE_PATH", options=HIDDEN)
    directory: StringProperty(description="The folder of several files", subtype="DIR_PATH", options=HIDDEN)
    files: CollectionProperty(description="Their names", type=bpy.types.OperatorFileListElement, options=HIDDEN)
    filter_glob: StringProperty(
        description="The files to show",
        default=";".join(f"*{each}" for each in CLOUD_SUFFIXES + MESH_SUFFIXES),
        options=HIDDEN,
    )
    browsed: BoolProperty(description="Whether the file browser chose the files", options=HIDDEN)

    def invoke(self, context: Any, event: Any) -> set[str]:
        if self.filepath or self.directory:
            return self.run_in_background(context)
        self.browsed = True
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> set[str]:
        if not self.browsed:
            return super().execute(context)
        # The file browser can only call `execute`, so a second run of this operator goes to the background.
        names = [{"name": each.name} for each in self.files]
        bpy.ops.hyperflow.import_cloud(
            "INVOKE_DEFAULT", True, filepath=self.filepath, directory=self.directory, files=names
        )
        return {"CANCELLED"}

    def plan(self, context: Any) -> list[Task]:
        chosen = [str(Path(self.directory, each.name)) for each in self.files if each.name] or [self.filepath]
        if not all(chosen):
            raise HyperFlowError("Choose a file to import first.")
        paths = [Path(bpy.path.abspath(path)) for path in chosen]
        return [Task(request("read", path=str(path.absolute())), partial(self._add, path.stem)) for path in paths]

    def _add(self, name: str, context: Any, results: list[Message]) -> list[Any]:
        (result,) = results
        centre = offset = np.array(result.values["offset"])
        if centre.any():
            earlier = (np.array(each[OFFSET_PROPERTY]) for each in context.scene.objects if OFFSET_PROPERTY in each)
            reach = NEARBY_SIZES * result.values["size"]
            offset = next((each for each in earlier if np.linalg.norm(each - centre) < reach), centre)
        obj = add_object(context, name, result, centre - offset)
        if centre.any():
            obj[OFFSET_PROPERTY] = offset.tolist()
            self.report({"INFO"}, f"{name} was moved near the origin. Its {OFFSET_PROPERTY} property says from where.")
        return [obj]


class HYPERFLOW_FH_cloud(bpy.types.FileHandler):
    bl_idname = "HYPERFLOW_FH_cloud"
    bl_label = "Point Cloud (HyperFlow)"
    bl_import_operator = HYPERFLOW_OT_import_cloud.bl_idname
    bl_file_extensions = ";".join(CLOUD_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Any) -> bool:
        return bool(context.area and context.area.type in ("VIEW_3D", "OUTLINER"))
