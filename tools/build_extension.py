"""Build the add-on's zip with Blender's own builder, into dist/."""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from environment import LOCK, ROOT, dependencies, prepared_python

MODULE = "bl_ext.user_default.hyperflow"


def build(folder: Path) -> Path:
    import bpy

    builder = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core/bl_pkg/cli/blender_ext.py")
    version = tomllib.loads((ROOT / "blender_manifest.toml").read_text(encoding="utf-8"))["version"]
    archive = folder / f"hyperflow-{version}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    command: list[str | Path] = [sys.executable, builder, "build", "--source-dir", ROOT, "--output-filepath", archive]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return archive


def add_wheels(archive: Path) -> Path:
    """A zip for this platform and this Python, from which the runtime installs with no network.

    The wheels are not in the manifest, because Blender would unpack those into a folder that all add-ons share.
    """
    needed = dependencies()
    tag = f"{sysconfig.get_platform()}-python{sysconfig.get_python_version()}"
    offline = archive.with_name(f"{archive.stem}-{tag}.zip")
    with tempfile.TemporaryDirectory() as wheels:
        locked = ["--only-binary", ":all:", "--constraint", str(LOCK), "uv", *needed]
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "-d", wheels, *locked], check=True)
        with zipfile.ZipFile(archive.replace(offline), "a") as package:
            for wheel in sorted(Path(wheels).iterdir()):
                package.write(wheel, f"wheels/{wheel.name}")
    return offline


@contextmanager
def installed(archive: Path) -> Iterator[None]:
    """The zip, installed into this Blender. It is switched off afterwards, or bpy may hang on exit."""
    import bpy

    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)
    try:
        yield
    finally:
        bpy.ops.preferences.addon_disable(module=MODULE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offline", action="store_true", help="put this platform's libraries inside")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="the folder")
    options, python = parser.parse_args(), prepared_python()
    if Path(sys.prefix) != python.parents[1]:
        return subprocess.run([python, *sys.argv]).returncode
    with tempfile.TemporaryDirectory() as scratch:
        archive = add_wheels(build(Path(scratch))) if options.offline else build(Path(scratch))
        options.output.mkdir(parents=True, exist_ok=True)
        print(shutil.move(archive, options.output / archive.name))
    return 0


if __name__ == "__main__":
    sys.exit(main())
