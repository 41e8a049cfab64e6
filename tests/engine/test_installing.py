"""What goes wrong on other computers, simulated here."""

import platform
import subprocess
import sys
import threading
from pathlib import Path, PureWindowsPath

import pytest
from packaging.requirements import Requirement

from hyperflow import HyperFlowError
from hyperflow.bridge import builds, installer


@pytest.mark.parametrize(
    ("system", "for_card", "backend"), [("darwin", False, None), ("win32", True, "auto"), ("linux", False, "cpu")]
)
def test_the_build_suits_the_machine(system, for_card, backend):
    assert builds.build_for(system, for_card).backend == backend


@pytest.mark.parametrize(("answer", "usable"), [("6.1\n", False), ("6.1\n8.6\n", True), ("No devices", False)])
def test_a_card_too_old_for_torch_gets_no_cuda_build(monkeypatch, answer, usable):
    monkeypatch.setattr(builds.shutil, "which", lambda name: name)
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: answer)
    assert builds.has_usable_card.__wrapped__() == usable


@pytest.mark.parametrize(
    ("system", "processor", "words"),
    [
        ("win32", "ARM64", "Windows on ARM64"),
        ("darwin", "x86_64", "macOS on x86_64"),
        ("darwin", "arm64", "this is macOS 13.6"),
        ("win32", "AMD64", r"Visual C\+\+"),
    ],
)
def test_a_platform_that_cannot_work_is_refused_by_name(monkeypatch, tmp_path, system, processor, words):
    with monkeypatch.context() as patch, pytest.raises(HyperFlowError, match=words):
        patch.setattr(sys, "platform", system)
        patch.setattr(platform, "machine", lambda: processor)
        patch.setattr(platform, "mac_ver", lambda: ("13.6",))
        patch.setenv("SYSTEMROOT", str(tmp_path))
        builds.check_platform()


def test_the_lock_pins_every_dependency_within_its_range():
    pins = [Requirement(line) for line in installer.LOCK.read_text().splitlines()]
    for wanted in map(Requirement, installer.requirements()):
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == wanted.name.lower()]
        assert versions and all(version in wanted.specifier for version in versions), wanted


@pytest.mark.parametrize(("failures", "left"), [(3, "new"), (1000, "old")])
def test_a_held_folder_is_tried_again_and_never_costs_the_old_runtime(tmp_path, monkeypatch, failures, left):
    for folder, name in (("built", "new"), ("runtime", "old")):
        (tmp_path / folder / name).mkdir(parents=True)
    tries = iter(range(10**6))

    def rename_unless_held(source, target, rename=Path.rename):
        if source.name == "built" and next(tries) < failures:
            raise PermissionError(13, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_unless_held)
    monkeypatch.setattr(installer, "RENAME_PAUSE", 0)
    if left == "old":
        with pytest.raises(HyperFlowError, match="virus scanner"):
            installer.put_in_place(tmp_path / "built", tmp_path / "runtime")
    else:
        installer.put_in_place(tmp_path / "built", tmp_path / "runtime")
    assert [path.name for path in (tmp_path / "runtime").iterdir()] == [left]


def test_windows_paths_may_be_of_any_length():
    assert installer.any_length(PureWindowsPath("C:/Users/é")) == "\\\\?\\C:\\Users\\é"
    assert installer.any_length(PureWindowsPath("//server/home/a")) == "\\\\?\\UNC\\server\\home\\a"


def test_pips_mirror_reaches_uv(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://mirror.example/simple")
    assert installer.mirror_settings(Path(sys.executable))["UV_DEFAULT_INDEX"] == "https://mirror.example/simple"


@pytest.mark.parametrize(("cancel", "words"), [(True, "cancelled"), (False, "failed while unpacking")])
def test_an_unfinished_install_leaves_the_old_runtime_and_nothing_else(tmp_path, monkeypatch, cancel, words):
    wheels, home, stop = tmp_path / "wheels", tmp_path / "home", threading.Event()
    wheels.mkdir()
    monkeypatch.setattr(installer, "WHEELS", wheels)
    (home / "runtime").mkdir(parents=True)
    (home / "runtime/old").touch()
    with pytest.raises(HyperFlowError, match=words):
        installer.install(home, builds.Build("test", None, 0, 10), stop, lambda share: cancel and stop.set())
    assert sorted(path.name for path in home.rglob("*")) == ["old", "runtime"]
