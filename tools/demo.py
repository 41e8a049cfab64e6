"""Mesh a point cloud in headless Blender, and leave a .blend file and a picture."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import ROOT, prepared_python

SAMPLE = """
import sys, hyperflow, numpy
chair = hyperflow.generate("chair", seed=3)[0]
points = hyperflow.resample(chair, 20_000).points
random = numpy.random.default_rng(0)
numpy.savetxt(sys.argv[1], random.permutation(points)[:600] + random.normal(0, 0.006, (600, 3)))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", nargs="?", type=Path, help="a scan (default: 600 noisy points of a generated chair)")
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
