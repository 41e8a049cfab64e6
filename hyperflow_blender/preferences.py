"""The add-on's preferences."""

from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, IntProperty, StringProperty

from . import models
from .installation import ADDON, preferences, private_python, trained_folder
from .panels import draw_install, draw_job, draw_text


class OwnModel(bpy.types.PropertyGroup):
    path: StringProperty(name="Model", description="A .safetensors model, or a folder of them", subtype="FILE_PATH")


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON
    device: EnumProperty(
        name="Device",
        description="What HyperFlow computes on",
        items=[
            ("auto", "Automatic", "An NVIDIA card if it can be used, else the processor"),
            ("cuda", "NVIDIA Card", "An NVIDIA graphics card, through CUDA"),
            ("mps", "Apple GPU", "The graphics of a Mac with Apple silicon"),
            ("cpu", "CPU", "The processor"),
        ],
    )
    for_card: BoolProperty(
        name="Install for the NVIDIA Card",
        description="Download the much larger build of PyTorch that can use the card",
    )
    python: StringProperty(
        name="Own Python",
        description="A Python that has HyperFlow's libraries, to use instead of the installed runtime",
        subtype="FILE_PATH",
    )
    commercial_only: BoolProperty(
        name="Only Models for Commercial Use",
        description="Refuse models whose training data forbids commercial work, even when they are chosen by name",
    )
    own_models: CollectionProperty(type=OwnModel, description="Models that you trained or were given")

    def draw(self, context: Any) -> None:
        runtime = self.layout.box()
        runtime.label(text="Runtime")
        if not draw_job(runtime):
            draw_install(runtime, context, again=private_python().exists())
        row = runtime.row()
        row.prop(self, "device")
        row.label(text=f"In use: {context.window_manager.hyperflow_device or 'not started yet'}")
        row = runtime.row()
        row.operator("hyperflow.check_runtime")
        row.operator("hyperflow.copy_log")
        row.operator("hyperflow.remove_runtime")
        runtime.prop(self, "python")

        own = self.layout.box()
        own.label(text="Models")
        own.prop(self, "commercial_only")
        for index, entry in enumerate(self.own_models):
            row = own.row(align=True)
            row.prop(entry, "path", text="")
            row.operator(HYPERFLOW_OT_forget_model.bl_idname, text="", icon="X").index = index
            path = Path(bpy.path.abspath(entry.path))
            if entry.path and not path.is_dir() and isinstance(problem := models.card_of(path), str):
                draw_text(own, context, problem, "ERROR")
        own.operator(HYPERFLOW_OT_add_model.bl_idname, icon="ADD")
        if trained_folder().exists():
            own.operator("wm.path_open", text="Show Trained Models", icon="FILE_FOLDER").filepath = str(
                trained_folder()
            )


class HYPERFLOW_OT_add_model(bpy.types.Operator):
    """Add a model that you trained, or a whole folder of them, to the model lists"""

    bl_idname = "hyperflow.add_model"
    bl_label = "Add Model or Folder"
    bl_options: ClassVar[set[str]] = {"INTERNAL"}
    filepath: StringProperty(description="A .safetensors model, or a folder of them", subtype="FILE_PATH")
    filter_glob: StringProperty(description="The files to show", default="*.safetensors", options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> set[str]:
        path = Path(bpy.path.abspath(self.filepath)).absolute()
        if not path.is_dir() and isinstance(problem := models.card_of(path), str):
            self.report({"ERROR"}, problem)
            return {"CANCELLED"}
        preferences().own_models.add().path = str(path)
        context.preferences.is_dirty = True
        return {"FINISHED"}


class HYPERFLOW_OT_forget_model(bpy.types.Operator):
    """Take this off the model lists. Its file stays"""

    bl_idname = "hyperflow.forget_model"
    bl_label = "Forget Model"
    bl_options: ClassVar[set[str]] = {"INTERNAL"}
    index: IntProperty(description="Its place in the list")

    def execute(self, context: Any) -> set[str]:
        preferences().own_models.remove(self.index)
        context.preferences.is_dirty = True
        return {"FINISHED"}


CLASSES = (OwnModel, Preferences, HYPERFLOW_OT_add_model, HYPERFLOW_OT_forget_model)
