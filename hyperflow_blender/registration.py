"""Switching the add-on on and off."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import PointerProperty, StringProperty

from . import panels, preferences, settings, thumbnails, worker
from .operators import aligning, base, importing, meshing, results, runtime, shapes, training

CLASSES = (
    *preferences.CLASSES,
    *settings.CLASSES,
    base.HYPERFLOW_OT_cancel,
    meshing.HYPERFLOW_OT_mesh,
    meshing.HYPERFLOW_OT_game_asset,
    aligning.HYPERFLOW_OT_align,
    aligning.HYPERFLOW_OT_compare,
    aligning.HYPERFLOW_OT_set_distance,
    results.HYPERFLOW_OT_remesh,
    results.HYPERFLOW_OT_bake,
    shapes.HYPERFLOW_OT_generate,
    shapes.HYPERFLOW_OT_morph,
    shapes.HYPERFLOW_OT_grow,
    shapes.HYPERFLOW_OT_variations,
    shapes.HYPERFLOW_OT_shells,
    shapes.HYPERFLOW_OT_resample,
    importing.HYPERFLOW_OT_import_cloud,
    importing.HYPERFLOW_FH_cloud,
    training.HYPERFLOW_OT_train,
    training.HYPERFLOW_OT_export_training,
    runtime.HYPERFLOW_OT_install_runtime,
    runtime.HYPERFLOW_OT_remove_runtime,
    runtime.HYPERFLOW_OT_check_runtime,
    runtime.HYPERFLOW_OT_copy_log,
    *panels.CLASSES,
)


@bpy.app.handlers.persistent
def _before_loading(*_: Any) -> None:
    base.end_background_job()


def _once_idle(change: Callable[[type], None], cls: type) -> None:
    """Blender crashes later if an operator's class goes while it runs, so that one waits until it has returned."""

    def attempt() -> float | None:
        windows = bpy.context.window_manager.windows if bpy.context.window_manager else ()
        if any(running.bl_idname == cls.__name__ for window in windows for running in window.modal_operators):
            return 0.0
        change(cls)
        return None

    if attempt() is not None:
        bpy.app.timers.register(attempt, persistent=True)


def register() -> None:
    for each in CLASSES:
        _once_idle(bpy.utils.register_class, each)
    bpy.types.Scene.hyperflow = PointerProperty(type=settings.SceneSettings, description="HyperFlow's settings")
    bpy.types.Mesh.hyperflow = PointerProperty(type=settings.ResultData, description="What HyperFlow knows of it")
    bpy.types.WindowManager.hyperflow_device = StringProperty(description="What the worker last computed on")
    bpy.types.VIEW3D_MT_object.append(panels.object_menu)
    bpy.types.TOPBAR_MT_file_import.append(panels.import_menu)
    bpy.app.handlers.load_pre.append(_before_loading)


def unregister() -> None:
    base.end_background_job()
    worker.stop()
    thumbnails.forget()
    bpy.app.handlers.load_pre.remove(_before_loading)
    bpy.types.TOPBAR_MT_file_import.remove(panels.import_menu)
    bpy.types.VIEW3D_MT_object.remove(panels.object_menu)
    del bpy.types.Scene.hyperflow, bpy.types.Mesh.hyperflow, bpy.types.WindowManager.hyperflow_device
    for each in reversed(CLASSES):
        _once_idle(bpy.utils.unregister_class, each)
