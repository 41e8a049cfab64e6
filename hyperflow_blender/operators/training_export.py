"""Writing a collection as a folder that the trainer can read."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import StringProperty

from ...runtime.bridge.builds import ROOT
from ...runtime.errors import HyperFlowError
from ..installation import worker_python
from ..scene_reading import GEOMETRY_TYPES, read_attribute, read_cloud, read_triangles


class HYPERFLOW_OT_export_training(bpy.types.Operator):
    """Save each object of the active collection into a new folder, and copy the command that trains on it"""

    bl_idname = "hyperflow.export_training"
    bl_label = "Export Training Folder"
    directory: StringProperty(name="Folder", description="Where the training folder is made", subtype="DIR_PATH")
    collection: StringProperty(name="Collection", description="The collection to export. Empty means the active one")

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> set[str]:
        try:
            folder = self._export(context)
        except (HyperFlowError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        command = _training_command(folder)
        context.window_manager.clipboard = command
        self.report({"INFO"}, f"Exported. Paste this, from your clipboard, into a terminal or PowerShell: {command}")
        return {"FINISHED"}

    def _export(self, context: Any) -> Path:
        collection = bpy.data.collections.get(self.collection) if self.collection else context.collection
        if collection is None:
            raise HyperFlowError(f"There is no collection called {self.collection}.")
        objects = [each for each in collection.all_objects if each.type in GEOMETRY_TYPES and each.visible_get()]
        if not objects or not self.directory:
            raise HyperFlowError("Choose a folder, and a collection with visible meshes or clouds in it.")
        folder = Path(bpy.path.abspath(self.directory), bpy.path.clean_name(collection.name)).absolute()
        if folder.exists():
            raise HyperFlowError(f"{folder} exists already: choose another place, or rename the collection.")
        folder.mkdir(parents=True)
        for index, obj in enumerate(objects):
            _write_object(context, obj, folder / f"{index:04}_{bpy.path.clean_name(obj.name)}")
        return folder


def _write_object(context: Any, obj: Any, stem: Path) -> None:
    evaluated = obj.evaluated_get(context.evaluated_depsgraph_get())
    mesh = None if obj.type in ("POINTCLOUD", "CURVES") else evaluated.to_mesh()
    if mesh is not None and len(mesh.polygons):
        with stem.with_suffix(".obj").open("w") as file:
            vertices = read_attribute(mesh.attributes["position"]) @ np.array(obj.matrix_world.to_3x3()).T
            np.savetxt(file, vertices, "v %.9g %.9g %.9g")
            np.savetxt(file, read_triangles(mesh, "vertices") + 1, "f %d %d %d")
    else:
        cloud = read_cloud(context, obj, obj.matrix_world.translation)
        np.save(stem.with_suffix(".npy"), cloud.arrays["points"] @ np.array(cloud.values["matrix"])[:3, :3].T)
    evaluated.to_mesh_clear()


def _training_command(folder: Path) -> str:
    try:
        python = str(worker_python())
    except HyperFlowError:
        python = "python"
    words = [python, str(ROOT / "training/train.py"), str(folder), "-o", f"{folder}.safetensors"]
    if sys.platform != "win32":
        return shlex.join(words)
    # PowerShell, the default terminal, runs a quoted program only after &, and expands nothing in single quotes.
    return "& " + " ".join("'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'" for word in words)
