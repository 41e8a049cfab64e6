"""Run mypy on the source, with each folder under the name that it is imported by."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import ROOT

LAYOUT = {
    "hyperflow": "runtime",
    "hyperflow_training": "training",
    "extension/hyperflow_blender": "hyperflow_blender",
    "extension/runtime": "runtime",
    "tools": "tools",
    "benchmarks": "benchmarks",
}


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder in LAYOUT.items():
            shutil.copytree(ROOT / folder, Path(scratch, name), ignore=shutil.ignore_patterns("*.safetensors"))
        shutil.copy(ROOT / "__init__.py", Path(scratch, "extension"))
        options = ["--config-file", str(ROOT / "pyproject.toml"), "--cache-dir", str(ROOT / ".mypy_cache")]
        return subprocess.run([sys.executable, "-m", "mypy", *options, "."], cwd=scratch).returncode


if __name__ == "__main__":
    sys.exit(main())
