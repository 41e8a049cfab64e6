"""The project's own virtual environment, made on first use. It needs nothing but Python."""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BPY_FOR_PYTHON = {(3, 11): "4.5", (3, 13): "5.2"}
LOCK = ROOT / "runtime/bridge/versions.txt"
TORCH = "torch==2.13.0"
TOOLS = ["pytest", "ruff", "mypy", "plyfile", "uv"]


def dependencies() -> list[str]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]


def prepared_python(blender: str | None = None) -> Path:
    """A Python with the project, Blender as a module, and the test tools."""
    if sys.version_info[:2] not in BPY_FOR_PYTHON:
        sys.exit("Blender's module, bpy, exists only for Python 3.11 and 3.13: run this with one of those.")
    blender = blender or BPY_FOR_PYTHON[sys.version_info[:2]]
    folder = ROOT / f".venv-{blender}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = [TORCH, f"bpy=={blender}.*", *TOOLS, "--constraint", str(LOCK), "--editable", str(ROOT)]
    stamp, content = folder / "installed.txt", "\n".join([*wanted, *dependencies(), LOCK.read_text(encoding="utf-8")])
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != content:
        print(f"Setting up {folder.name}. The first time, this downloads PyTorch and Blender.", flush=True)
        venv.create(folder, with_pip=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted]).returncode:
            sys.exit("The packages could not be installed: pip's message is above.")
        stamp.write_text(content, encoding="utf-8")
    return python
