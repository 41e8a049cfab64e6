"""Run all the tests, in an environment that this makes. Other arguments go to pytest."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import ROOT, prepared_python

# Each Blender test checks that its process has no torch, so those get a process of their own.
SUITES = ("tests/engine", "tests/training", "tests/blender")
CHECKS = (["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["tools/typecheck.py"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender", metavar="VERSION", help="4.2 or 4.5 on Python 3.11, 5.2 on Python 3.13")
    parser.add_argument("--lint", action="store_true", help="also run ruff and mypy")
    options, others = parser.parse_known_args()
    python = prepared_python(options.blender)
    statuses = [subprocess.run([python, *check], cwd=ROOT).returncode for check in CHECKS if options.lint]
    alone = os.environ | {"OMP_NUM_THREADS": "1"}  # side by side, their idle threads would spin in each other's way

    def run(suite: str) -> int:
        command = [str(python), "-m", "pytest", suite, *others]
        ended = subprocess.run(
            command, cwd=ROOT, env=alone, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        print(ended.stdout, end="", flush=True)
        return ended.returncode

    with ThreadPoolExecutor(2) as side_by_side:
        statuses += side_by_side.map(run, SUITES)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
