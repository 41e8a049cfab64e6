"""Training on a collection: here, or elsewhere on a folder that is exported."""

import re
import shlex
import sys
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy.props import StringProperty

from ...runtime.bridge.builds import ROOT
from ...runtime.bridge.protocol import Message
from ...runtime.checkpoints.catalogue import SUFFIX
from ...runtime.errors import HyperFlowError
from ...runtime.limits import MIN_TRAINING_SHAPES
from .. import models
from ..assets import Asset, assets_in, collection_named
from ..client import Process
from ..installation import log_path, trained_folder, worker_python
from ..job import Task
from ..settings import TrainOptions
from .base import JobOperator, request


class HYPERFLOW_OT_train(TrainOptions, JobOperator):
    """Learn a new model from a collection, and add it to the list. If you stop it, the next press goes on from there"""

    bl_idname = "hyperflow.train"
    bl_label = "Train"
    bl_options: ClassVar[set[str]] = set()
    settings_name = "train"
    changes_scene = False
    _trainer: ClassVar[Process]

    @staticmethod
    def connect() -> Process:
        HYPERFLOW_OT_train._trainer = Process(worker_python(), "hyperflow_training.worker", log_path())
        return HYPERFLOW_OT_train._trainer

    @staticmethod
    def release(finished: bool) -> None:
        HYPERFLOW_OT_train._trainer.kill()

    def plan(self, context: Any) -> list[Task]:
        collection = collection_named(context, self.collection)
        if len(assets := assets_in(context, collection)) < MIN_TRAINING_SHAPES:
            raise HyperFlowError(
                f"{collection.name} holds {len(assets)} shapes, and training needs {MIN_TRAINING_SHAPES}. "
                "An object and its children are one shape."
            )
        output = _unused_file(_file_name(collection.name).lower())
        options = {"minutes": self.minutes, "commercial_use": self.commercial_use, "source": collection.name}
        names = [_file_name(each.name) for each in assets]
        asked = request("train", [each.data for each in assets], output=str(output), names=names, **options)
        deliver = partial(self._choose, output, collection.name)
        return [Task(asked, deliver, location=tuple(context.scene.cursor.location))]

    def _choose(self, model: Path, collection: str, context: Any, results: list[Message]) -> list[Any]:
        settings = context.scene.hyperflow.generate
        settings.model, settings.like = str(model), collection if collection in bpy.data.collections else ""
        self.report({"INFO"}, f"{models.title_of(model.name)} is trained, and chosen in the Generate panel.")
        return []


def _file_name(name: str) -> str:
    return re.sub(r"\W+", "_", name)[:48]


def _unused_file(stem: str) -> Path:
    """Nor does it take the name of another model in the list."""
    taken = {path.stem.lower() for path in models.available().values()}
    stems = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return trained_folder() / (next(each for each in stems if each not in taken) + SUFFIX)


class HYPERFLOW_OT_export_training(bpy.types.Operator):
    """Save each shape of a collection into a new folder, and copy the command that trains on it"""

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
        collection = collection_named(context, self.collection)
        if not (assets := assets_in(context, collection)) or not self.directory:
            raise HyperFlowError("Choose a folder, and a collection with meshes or clouds in it.")
        folder = Path(bpy.path.abspath(self.directory), bpy.path.clean_name(collection.name)).absolute()
        if folder.exists():
            raise HyperFlowError(f"{folder} exists already: choose another place, or rename the collection.")
        folder.mkdir(parents=True)
        for index, asset in enumerate(assets):
            _write_asset(asset, folder / f"{index:04}_{bpy.path.clean_name(asset.name)}")
        return folder


def _write_asset(asset: Asset, stem: Path) -> None:
    arrays = asset.data.arrays
    points = arrays["points"] @ np.array(asset.data.values["matrix"])[:3, :3].T
    if "faces" in arrays:
        with stem.with_suffix(".obj").open("w") as file:
            np.savetxt(file, points, "v %.9g %.9g %.9g")
            np.savetxt(file, arrays["faces"] + 1, "f %d %d %d")
    else:
        np.save(stem.with_suffix(".npy"), points)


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
