"""The process that builds or removes the worker's private environment. It runs on Blender's own Python.

The new environment takes its final name only when it works. When standard input ends, because the user
cancelled or Blender has gone, the build stops and is cleared away.
"""

import os
import platform
import shutil
import subprocess
import sys
import threading
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ..errors import HyperFlowError, as_sentence
from .protocol import Message, claim_standard_streams, receive, send

ROOT = Path(__file__).resolve().parents[2]
WHEELS = ROOT / "wheels"
PYTHON_TAG = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Build:
    name: str
    backend: str | None
    """uv's name for it, if the default package index does not have it."""
    download_megabytes: int
    disk_megabytes: int


@cache
def this_machines_build() -> Build:
    if WHEELS.is_dir():
        return Build("the build inside this add-on", None, 0, 4 * _megabytes(WHEELS))
    return build_for(sys.platform, has_nvidia_driver=shutil.which("nvidia-smi") is not None)


def build_for(system: str, has_nvidia_driver: bool) -> Build:
    if system == "darwin":
        return Build("PyTorch for Apple silicon", None, 200, 900)
    if has_nvidia_driver:
        return Build("PyTorch for NVIDIA cards", "auto", 3000, 6500)
    return Build("PyTorch for the CPU", "cpu", 350, 1350)


def requirements() -> list[str]:
    return list(tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"])


def environment_in(user_folder: Path) -> Path:
    return user_folder / "runtime"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(user_folder: Path, build: Build, stop: threading.Event, progress: Callable[[float], None]) -> None:
    _check_possible(user_folder, build)
    site, scratch = user_folder / f"building-{os.getpid()}", user_folder / f"building-{os.getpid()}" / "scratch"
    python = python_in(environment_in(site))
    variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP", "UV_CACHE_DIR"), str(scratch))

    def run(doing: str, *command: str | Path) -> None:
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        with subprocess.Popen(command, env=variables, stdout=sys.stderr, creationflags=flags) as step:
            while step.poll() is None:
                if stop.wait(0.5):
                    step.kill()
                    raise HyperFlowError("The installation was cancelled.")
                progress(min(_megabytes(site) / build.disk_megabytes, 0.97))
        if step.returncode:
            raise HyperFlowError(f"The installation failed while {doing}: the log in the preferences says why.")

    try:
        scratch.mkdir(parents=True, exist_ok=True)
        run("making its folder", sys.executable, "-m", "venv", environment_in(site))
        pip = (python, "-m", "pip", "install", "--no-cache-dir", "--no-input", "--disable-pip-version-check")
        if WHEELS.is_dir():
            run("unpacking", *pip, "--no-index", "--find-links", WHEELS, *requirements())
        else:  # uv knows where each PyTorch build is, and which one suits an NVIDIA driver
            run("downloading", *pip, "uv>=0.8")
            backend = ["--torch-backend", build.backend] if build.backend else []
            uv = (python.with_stem("uv"), "pip", "install", "--python", python, "--compile-bytecode")
            run("downloading", *uv, *backend, *requirements())
        run("trying it out", python, "-P", ROOT / "runtime/bridge/standalone.py", "hyperflow.bridge.jobs")
        with suppress(FileNotFoundError):
            environment_in(user_folder).rename(site / "previous")
        environment_in(site).rename(environment_in(user_folder))
    finally:
        shutil.rmtree(site, ignore_errors=True)


def remove(user_folder: Path) -> None:
    # Renamed first, so that no half of an environment is ever taken for a whole one.
    with suppress(FileNotFoundError):
        environment_in(user_folder).rename(user_folder / f"building-{os.getpid()}")
    for leftover in user_folder.glob("building-*"):
        shutil.rmtree(leftover)


def _check_possible(user_folder: Path, build: Build) -> None:
    if sys.platform == "darwin" and platform.machine() != "arm64":
        raise HyperFlowError("HyperFlow needs Apple silicon, because PyTorch is no longer made for Intel Macs.")
    if WHEELS.is_dir() and not any(WHEELS.glob(f"torch-*-cp{PYTHON_TAG.replace('.', '')}-*")):
        raise HyperFlowError(
            f"This offline zip is for another Blender: this one needs the zip for Python {PYTHON_TAG}."
        )
    if shutil.disk_usage(user_folder).free >> 20 < 1.5 * build.disk_megabytes:
        raise HyperFlowError(f"The installation needs {1.5 * build.disk_megabytes:,.0f} MB free in {user_folder}.")


def _megabytes(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # files come and go during a build
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size  # hard links count once
    return sum(sizes.values()) >> 20


def main() -> None:
    requests, replies = claim_standard_streams()
    request, stop, reply = receive(requests), threading.Event(), partial(send, replies)

    def watch() -> None:
        os.read(requests.fileno(), 1)
        stop.set()

    threading.Thread(target=watch, daemon=True).start()
    folder = Path(request.values["folder"])
    try:
        if request.kind == "install":
            install(folder, this_machines_build(), stop, lambda share: reply(Message("progress", {"share": share})))
        else:
            remove(folder)
        reply(Message("done"))
    except Exception as error:
        with suppress(OSError):  # nobody may be listening
            reply(Message("error", {"text": as_sentence(error)}))


if __name__ == "__main__":
    main()
