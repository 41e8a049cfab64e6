"""The path that every press of a button takes. bpy has no event loop, so these tests are one."""

import time
from types import SimpleNamespace

import bpy
import pytest
from clouds import ellipsoid
from scenes import add_cloud, census

TIMER, ESCAPE = SimpleNamespace(type="TIMER"), SimpleNamespace(type="ESC", value="PRESS")


class WindowedContext:
    def __init__(self):
        self.timers, self.window = [], SimpleNamespace(parent=None, modal_operators=[])
        self.window_manager = SimpleNamespace(
            event_timer_add=lambda *_, **__: self.timers.append(TIMER) or TIMER,
            event_timer_remove=self.timers.remove,
            modal_handler_add=lambda operator: None,
        )

    def temp_override(self, **_):
        return bpy.context.temp_override()

    def __getattr__(self, name):
        return getattr(bpy.context, name)


@pytest.fixture
def from_the_panel(addon, monkeypatch):
    """Runs an operator by `invoke` and `modal`. `during` is called on each tick, and may give an event."""
    base = addon("hyperflow_blender.operators.base")

    def run(operator, during=lambda: None, **options):
        def execute(self, _):
            context = WindowedContext()
            assert self.invoke(context, None) == {"RUNNING_MODAL"} and not operator.poll()
            while (outcome := self.modal(context, during() or TIMER)) == {"PASS_THROUGH"}:
                time.sleep(0.01)
            assert not context.timers and not base.current_job()
            return outcome

        with monkeypatch.context() as patch:
            patch.setattr(base.JobOperator, "execute", execute)
            return operator(**options)

    return run


def test_the_panels_settings_are_used_and_a_preview_comes_first(from_the_panel, addon):
    add_cloud(ellipsoid())
    bpy.context.scene.hyperflow.mesh.resolution, preview, shown = 600, addon("hyperflow_blender.preview"), []
    assert from_the_panel(bpy.ops.hyperflow.mesh, lambda: shown.extend(preview._waiting)) == {"FINISHED"}
    assert shown and not preview._waiting and len(bpy.data.objects["Cloud Mesh"].data.polygons) == 600


def test_escape_leaves_the_scene_as_it_was(from_the_panel):
    add_cloud(ellipsoid())
    before = census()
    assert from_the_panel(bpy.ops.hyperflow.mesh, lambda: ESCAPE) == {"CANCELLED"} and census() == before


def test_an_edit_made_while_the_resolution_changes_is_kept(from_the_panel):
    add_cloud(ellipsoid())
    bpy.ops.hyperflow.mesh(resolution=1000)
    result = bpy.context.object

    def edit():
        result.data.vertices[0].co.z = 9

    from_the_panel(bpy.ops.hyperflow.remesh, edit, resolution=200)
    assert result.data.vertices[0].co.z == 9 and len(bpy.context.object.data.polygons) == 200
