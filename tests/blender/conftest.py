"""Builds the zip, installs it into bpy, and gives each test an empty scene."""

import importlib
import os
import sys
import tempfile
import time

import pytest

USER_FILES = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = USER_FILES.name  # before bpy is first imported
os.environ.setdefault("HYPERFLOW_PYTHON", sys.executable)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    from build_extension import build, installed

    path = build(tmp_path_factory.mktemp("zip"))
    with installed(path):
        yield path


@pytest.fixture
def addon(archive):
    """Imports a module of the installed add-on."""
    from build_extension import MODULE

    return lambda name: importlib.import_module(f"{MODULE}.{name}")


@pytest.fixture
def from_the_panel(addon, monkeypatch):
    """Runs an operator by `invoke` and `modal`, as an event loop would. `during` may give an event at each tick."""
    from windows import TIMER, WindowedContext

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


@pytest.fixture(autouse=True)
def empty_scene(archive):
    import bpy

    had_torch = "torch" in sys.modules
    bpy.ops.wm.read_homefile(use_empty=True)
    yield
    assert had_torch or "torch" not in sys.modules
