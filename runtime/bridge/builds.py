"""Which build of PyTorch suits this computer, and whether it can have one at all."""

import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..errors import HyperFlowError

ROOT = Path(__file__).resolve().parents[2]
WHEELS = ROOT / "wheels"
PYTHON_TAG = f"{sys.version_info.major}.{sys.version_info.minor}"
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
OLDEST_CARD = 7.5  # the compute capability of a GTX 16 or RTX 20: PyTorch has no kernels for earlier cards
OLDEST_MACOS, OLDEST_GLIBC = 14, (2, 28)
PROCESSORS = {"win32": "amd64", "darwin": "arm64", "linux": "x86_64"}
SYSTEMS = {"win32": "Windows", "darwin": "macOS", "linux": "Linux"}
VISUAL_CPP = ("msvcp140.dll", "vcruntime140_1.dll")


@dataclass(frozen=True)
class Build:
    name: str
    backend: str | None
    """uv's name for it, if the default package index does not have it."""
    download_megabytes: int
    disk_megabytes: int


def this_machines_build(for_card: bool = False) -> Build:
    if WHEELS.is_dir():
        return Build("the build inside this add-on", None, 0, 4 * megabytes(WHEELS))
    return build_for(sys.platform, for_card and has_usable_card())


def build_for(system: str, for_card: bool) -> Build:
    if system == "darwin":
        return Build("PyTorch for Apple silicon", None, 300, 1150)
    if for_card:
        return Build("PyTorch for NVIDIA cards", "auto", 3100, 6800)
    return Build("PyTorch for the CPU", None if system == "win32" else "cpu", 450, 1650)


@cache
def has_usable_card() -> bool:
    if WHEELS.is_dir() or not (program := shutil.which("nvidia-smi")):
        return False
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        question = [program, "--query-gpu=compute_cap", "--format=csv,noheader"]
        answer = subprocess.check_output(question, text=True, timeout=5, creationflags=NO_WINDOW)
        return max(map(float, answer.split())) >= OLDEST_CARD
    return False


def check_platform() -> None:
    """Refuses, before any download, a computer for which some library has no wheel or could not load."""
    system, processor = SYSTEMS.get(sys.platform, sys.platform), platform.machine()
    if PROCESSORS.get(sys.platform) != processor.lower():
        raise HyperFlowError(f"HyperFlow cannot run on {system} on {processor}, for which its libraries are not made.")
    if sys.platform == "darwin" and int((release := platform.mac_ver()[0]).partition(".")[0]) < OLDEST_MACOS:
        raise HyperFlowError(f"HyperFlow needs macOS {OLDEST_MACOS} or later, and this is macOS {release}.")
    if sys.platform == "linux":
        library, version = platform.libc_ver()
        if library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
            raise HyperFlowError("HyperFlow needs a Linux with glibc {}.{} or later.".format(*OLDEST_GLIBC))
    # Blender's own copy is private to it.
    folder = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32")
    if sys.platform == "win32" and not all((folder / name).exists() for name in VISUAL_CPP):
        raise HyperFlowError(
            "Install Microsoft's Visual C++ runtime first, from https://aka.ms/vc14/vc_redist.x64.exe."
        )
    if WHEELS.is_dir() and not any(WHEELS.glob(f"torch-*-cp{PYTHON_TAG.replace('.', '')}-*")):
        raise HyperFlowError(
            f"This offline zip is for another Blender: this one needs the zip for Python {PYTHON_TAG}."
        )


def megabytes(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # files come and go during a build
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size  # hard links count once
    return sum(sizes.values()) >> 20
