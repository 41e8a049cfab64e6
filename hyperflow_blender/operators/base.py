"""What every operator that runs a job shares: it blocks in a script, and runs in the background from the interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import bpy

from ...runtime.bridge.protocol import Message
from ...runtime.errors import HyperFlowError
from .. import models, preview, worker
from ..client import Process
from ..installation import preferences
from ..job import Job, Task

POLL_SECONDS = 0.05


@dataclass
class _Background:
    job: Job
    release: Callable[[bool], None]


_background: _Background | None = None


def current_job() -> Job | None:
    return _background.job if _background else None


def end_background_job() -> None:
    """Leave no trace of the job in the interface, stopping it if it still runs."""
    global _background
    if _background is None:
        return
    ended, _background = _background, None
    ended.job.cancelled = True
    ended.release(ended.job.finished)
    preview.clear()
    _show_status(None)


def _show_status(text: str | None) -> None:
    if bpy.context.workspace:
        bpy.context.workspace.status_text_set(text)
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            # Only the sidebar, since drawing a large cloud again can be slow.
            for region in area.regions if area.type in ("VIEW_3D", "PREFERENCES") else ():
                if text is None or region.type == "UI" or area.type == "PREFERENCES":
                    region.tag_redraw()


def request(kind: str, subjects: Any = (), **options: Any) -> Message:
    arrays = {f"{index}.{name}": array for index, each in enumerate(subjects) for name, array in each.arrays.items()}
    values = {"device": preferences().device, "options": options, "subjects": [each.values for each in subjects]}
    return Message(kind, values | {"own_models": models.own_files()}, arrays)


class JobOperator(bpy.types.Operator):
    # No REGISTER: the redo panel would run the whole job again, blocking, at every change.
    bl_options: ClassVar[set[str]] = {"UNDO"}
    settings_name = ""
    """The scene's group of settings that supplies, in the interface, the properties not given."""
    changes_scene = True
    allows_edit_mode = False

    def plan(self, context: Any) -> list[Task]:
        raise NotImplementedError

    @staticmethod
    def connect() -> Process:
        return worker.running()

    @staticmethod
    def release(finished: bool) -> None:
        if not finished:
            worker.stop()

    @classmethod
    def poll(cls, context: Any) -> bool:
        if current_job():
            cls.poll_message_set("Another HyperFlow job is running")
        elif cls.changes_scene and context.mode not in ("OBJECT", "EDIT_MESH" if cls.allows_edit_mode else ""):
            cls.poll_message_set("Switch to Object Mode first")
        else:
            return True
        return False

    def execute(self, context: Any) -> set[str]:
        if not (job := self._start(context, interactive=False)):
            return {"CANCELLED"}
        try:
            job.advance(wait=True)
        finally:
            self.release(job.finished)
        return self._deliver(context, job)

    def invoke(self, context: Any, event: Any) -> set[str]:
        if self.settings_name:
            settings = getattr(context.scene.hyperflow, self.settings_name)
            for name in set(settings.bl_rna.properties.keys()) & set(self.properties.bl_rna.properties.keys()) - {
                "rna_type"
            }:
                if not self.properties.is_property_set(name, ghost=False):
                    setattr(self, name, getattr(settings, name))
        return self.run_in_background(context)

    def run_in_background(self, context: Any) -> set[str]:
        global _background
        if not (job := self._start(context, interactive=True)):
            return {"CANCELLED"}
        self._job = job
        # Closing a window ends its operators, so a job from the preferences belongs to the main window.
        window = context.window.parent if context.window.parent and context.screen.is_temporary else context.window
        self._timer = context.window_manager.event_timer_add(POLL_SECONDS, window=window)
        _background = _Background(job, self.release)
        with context.temp_override(window=window):
            context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        job = self._job
        if job.cancelled or (event.type == "ESC" and event.value == "PRESS"):
            self.cancel(context)
            self.report({"INFO"}, f"{job.label} was cancelled.")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        job.advance(wait=False)
        while job.previews:
            task, message = job.previews.pop(0)
            if len(job.tasks) == 1:  # it takes the place of its last
                preview.clear()
            preview.show(message.arrays["vertices"] + task.location, message.arrays["faces"])
            _show_status(None)
        if not job.finished:
            _show_status(f"{job.label}: {job.progress:.0%}. Esc cancels.")
        elif self.changes_scene and (context.mode != "OBJECT" or _user_is_dragging(context)):
            _show_status(f"{job.label} is ready, and will appear in Object Mode.")
        else:
            self.cancel(context)
            return self._deliver(context, job)
        return {"PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        if not hasattr(self, "_job"):  # a file browser was closed
            return
        context.window_manager.event_timer_remove(self._timer)
        if current_job() is self._job:
            end_background_job()

    def _start(self, context: Any, interactive: bool) -> Job | None:
        try:
            tasks = self.plan(context)
            for task in tasks:
                task.request.values["preview"] = interactive
            return Job(self.bl_label, tasks, self.connect)
        except HyperFlowError as error:
            self.report({"ERROR"}, str(error))
            return None

    def _deliver(self, context: Any, job: Job) -> set[str]:
        context.window_manager.hyperflow_device = job.device
        succeeded = [task for task in job.tasks if not task.error]
        made = [each for task in succeeded for each in task.deliver(context, task.results)]
        if made:
            for each in context.selected_objects:
                each.select_set(False)
            for each in made:
                each.select_set(True)
            context.view_layer.objects.active = made[0]
        for task in job.tasks:
            for notice in task.notices:
                self.report({"WARNING"}, task.about(notice))
            if task.error:
                self.report({"WARNING" if succeeded else "ERROR"}, task.about(task.error))
        return {"FINISHED"} if succeeded else {"CANCELLED"}


def _user_is_dragging(context: Any) -> bool:
    """An undo step in the middle of a move would record the half-made move."""
    return any(running.bl_idname.startswith("TRANSFORM_OT") for running in context.window.modal_operators)


class HYPERFLOW_OT_cancel(bpy.types.Operator):
    """Stop the running job. The scene stays as it was"""

    bl_idname = "hyperflow.cancel"
    bl_label = "Cancel"
    bl_options: ClassVar[set[str]] = {"INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        if job := current_job():
            job.cancelled = True
        return {"FINISHED"}
