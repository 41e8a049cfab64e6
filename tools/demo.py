"""Mesh a point cloud in headless Blender, and leave a .blend file and a picture."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import ROOT, prepared_python

SAMPLE = """
import sys, numpy as np
random = np.random.default_rng(0)
t = random.uniform(0, 2 * np.pi, 1500)
knot = lambda t: np.c_[np.sin(t) + 2 * np.sin(2 * t), np.sin(3 * t), np.cos(t) - 2 * np.cos(2 * t)]
across = np.cross(knot(t + 1e-4) - knot(t), random.normal(size=(len(t), 3)))
tube = knot(t) + 0.42 * across / np.linalg.norm(across, axis=1, keepdims=True)
np.savetxt(sys.argv[1], tube + random.normal(0, 0.02, tube.shape))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a scan (default: 1,500 noisy points of a knot)")
    parser.add_argument("-o", "--output", type=Path, default=Path("output"), help="the folder (default: output)")
    options = parser.parse_args()
    if options.cloud and not options.cloud.is_file():
        sys.exit(f"There is no file {options.cloud}.")
    python = prepared_python()
    with tempfile.TemporaryDirectory() as scratch:
        cloud = options.cloud or Path(scratch, "sample.xyz")
        if not options.cloud:
            subprocess.run([python, "-c", SAMPLE, cloud], check=True)
        # The user's own Blender settings stay untouched.
        variables = os.environ | {"BLENDER_USER_RESOURCES": scratch, "HYPERFLOW_PYTHON": str(python)}
        command = [python, ROOT / "tools/demo_scene.py", cloud.absolute(), options.output.absolute()]
        return subprocess.run(command, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main())
