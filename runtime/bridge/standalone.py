"""Runs a module of this source tree without installing it: `python standalone.py hyperflow.bridge.worker`.

The add-on's worker starts this way, so that its code always matches the add-on's.
"""

import runpy
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

PACKAGES = {"hyperflow": "runtime", "hyperflow_training": "training"}


def run(module: str) -> None:
    for name, folder in PACKAGES.items():
        spec = spec_from_file_location(name, Path(__file__).resolve().parents[2] / folder / "__init__.py")
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    run(sys.argv.pop(1))
