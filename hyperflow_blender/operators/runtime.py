"""Installing, removing and checking the worker's runtime."""

import sys
import threading
from pathlib import Path
from typing import Any, ClassVar

import bpy

from ...runtime.bridge.builds import check_platform, this_machines_build
from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from .. import worker
from ..client import Process
from ..installation import log_path, preferences, user_folder
from ..job import Task
from .base import JobOperator, request


class RuntimeOperator(JobOperator):
    bl_options: ClassVar[set[str]] = {"INTERNAL"}
    changes_scene = False


class InstallerOperator(RuntimeOperator):
    _installer: ClassVar[Process]

    @staticmethod
    def connect() -> Process:
        worker.stop()  # Windows cannot replace files that are in use
        InstallerOperator._installer = Process(Path(sys.executable), "hyperflow.bridge.installer", log_path())
        return InstallerOperator._installer

    @staticmethod
    def release(finished: bool) -> None:
        if finished:
            InstallerOperator._installer.close()
        else:  # clearing a half-built environment away takes a moment, for which Blender need not wait
            threading.Thread(target=InstallerOperator._installer.close, daemon=True).start()

    def task(self, kind: str, success: str) -> list[Task]:
        def deliver(context: Any, results: list[Message]) -> list[Any]:
            self.report({"INFO"}, success)
            return []

        return [Task(Message(kind, {"folder": str(user_folder()), "for_card": preferences().for_card}), deliver)]


class HYPERFLOW_OT_install_runtime(InstallerOperator):
    """Set up PyTorch and the other libraries that HyperFlow needs, in a folder of the add-on's own"""

    bl_idname = "hyperflow.install_runtime"
    bl_label = "Install Runtime"

    def plan(self, context: Any) -> list[Task]:
        check_platform()
        if this_machines_build().download_megabytes and not bpy.app.online_access:
            raise HyperFlowError("The download needs Allow Online Access, in Preferences > System > Network.")
        return self.task("install", "The HyperFlow runtime is ready.")


class HYPERFLOW_OT_remove_runtime(InstallerOperator):
    """Delete the installed libraries to free their disk space. Your meshes and models stay"""

    bl_idname = "hyperflow.remove_runtime"
    bl_label = "Remove Runtime"

    def plan(self, context: Any) -> list[Task]:
        return self.task("remove", "The HyperFlow runtime was removed.")


class HYPERFLOW_OT_check_runtime(RuntimeOperator):
    """Start the runtime, and show which device it computes on"""

    bl_idname = "hyperflow.check_runtime"
    bl_label = "Check"

    def plan(self, context: Any) -> list[Task]:
        return [Task(request("status"), lambda context, results: [])]


class HYPERFLOW_OT_copy_log(bpy.types.Operator):
    """Copy the runtime's log, to paste into a bug report"""

    bl_idname = "hyperflow.copy_log"
    bl_label = "Copy Log"
    bl_options: ClassVar[set[str]] = {"INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        log = log_path().read_text(encoding="utf-8", errors="replace") if log_path().exists() else ""
        context.window_manager.clipboard = f"Blender {bpy.app.version_string} on {sys.platform}\n{log}"
        self.report({"INFO"}, "The log is on your clipboard.")
        return {"FINISHED"}
