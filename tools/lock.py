"""Choose the versions that the add-on installs and the tests use, and check that every platform has their wheels."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from environment import LOCK, ROOT, TORCH, prepared_python

PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_28")
PYTHONS = ("3.11", "3.13")
OLDEST_MACOS = "14.0"
# The tests on Python 3.11 share their environment with a bpy that was compiled against numpy 1.
WISHES = f"{TORCH}\nuv\nnumpy<2; python_version < '3.13'\n"
CUDA_PARTS = re.compile(r"nvidia-|cuda-|triton")  # these follow the build of torch that suits the card


def resolve(*arguments: str) -> str:
    command: list[str | Path] = [
        prepared_python().with_stem("uv"),
        "pip",
        "compile",
        ROOT / "pyproject.toml",
        "-",
        "--quiet",
    ]
    options = ["--no-header", "--no-annotate", "--only-binary", ":all:", *arguments]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    return subprocess.check_output([*command, *options], input=WISHES, text=True, env=variables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="keep the versions, and only try them on each platform")
    if not parser.parse_args().check:
        pins = resolve("--universal", "--python-version", PYTHONS[0]).splitlines(keepends=True)
        LOCK.write_text("".join(pin for pin in pins if not CUDA_PARTS.match(pin)), encoding="utf-8")
    for platform in PLATFORMS:
        for python in PYTHONS:
            pins = resolve(
                "--constraints", str(LOCK), "--python-platform", platform, "--python-version", python
            ).split()
            print(f"{platform}, Python {python}: {len(pins)} wheels")
    return 0


if __name__ == "__main__":
    sys.exit(main())
