"""Measure how time and memory grow with a cloud's size, and the worker's memory over many jobs. Linux only."""

import argparse
import multiprocessing
import re
import subprocess
import sys
import time
from pathlib import Path

import igl
import numpy as np

import hyperflow
from hyperflow.bridge.protocol import Message, receive, send


def torus(count: int, seed: int = 0) -> np.ndarray:
    random, points = np.random.default_rng(seed), np.empty((count, 3), np.float32)
    for chunk in np.array_split(points, count // 10**6 + 1):
        around, across = random.uniform(0, 2 * np.pi, (2, len(chunk)))
        ring = 1 + 0.3 * np.cos(across)
        chunk[:] = np.stack([ring * np.cos(around), ring * np.sin(around), 0.3 * np.sin(across)], axis=1)
        chunk += random.normal(0, 0.003, chunk.shape)
    return points


def megabytes(process: int | str, kind: str) -> int:
    return int(re.findall(rf"{kind}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) >> 10


def measure_size(count: int) -> tuple[float, int]:
    hyperflow.mesh(torus(70_000))
    points, start = torus(count), time.perf_counter()
    hyperflow.mesh(points)
    return time.perf_counter() - start, megabytes("self", "VmHWM")


def hills(count: int) -> np.ndarray:
    """With 100 points on each unit of area, however many there are."""
    random, points = np.random.default_rng(0), np.empty((count, 3), np.float32)
    for chunk in np.array_split(points, count // 10**6 + 1):
        x, y = random.uniform(0, np.sqrt(count / 100), (2, len(chunk)))
        z = 6 * np.sin(x / 23) * np.cos(y / 31) + 0.3 * np.sin(x / 2 + np.cos(y / 3)) + random.normal(0, 0.01, len(x))
        chunk[:] = np.stack([x, y, z], axis=1)
    return points


def measure_tiles(count: int) -> tuple[float, int, int, int]:
    hyperflow.mesh(hills(100_000), surface="open", detail=0.3, quality="preview")
    points, start = hills(count), time.perf_counter()
    result = hyperflow.mesh(points, surface="open", detail=0.4)
    seconds, peak = time.perf_counter() - start, megabytes("self", "VmHWM")
    return seconds, peak, len(result.faces), len(igl.boundary_loop_all(result.faces))


def measure_jobs(count: int) -> None:
    values = {"options": {"quality": "preview"}, "subjects": [{"matrix": np.eye(4).tolist()}]}
    command = [sys.executable, "-m", "hyperflow.bridge.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdin and worker.stdout
        for job in range(1, count + 1):
            send(worker.stdin, Message("mesh", values, {"0.points": torus(20_000 + 997 * (job % 7), job)}))
            while (reply := receive(worker.stdout)).kind != "done":
                if reply.kind == "error":
                    sys.exit(reply.values["text"])
            if job in (10, count // 2, count):
                print(f"The worker holds {megabytes(worker.pid, 'VmRSS')} MB after {job} jobs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="*", default=[400_000, 10**7, 10**8])
    parser.add_argument("--tiled", type=int, nargs="*", default=[10**7, 10**8])
    parser.add_argument("--jobs", type=int, default=100)
    options = parser.parse_args()
    print("| points | seconds | peak MB |\n|---|---|---|")
    for count in options.points:
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            seconds, peak = fresh.apply(measure_size, [count])
        print(f"| {count:,} | {seconds:.1f} | {peak} |", flush=True)
    print("| points of land | seconds | peak MB | faces | borders |\n|---|---|---|---|---|")
    for count in options.tiled:
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print("| {:,} | {:.1f} | {} | {:,} | {} |".format(count, *fresh.apply(measure_tiles, [count])), flush=True)
    measure_jobs(options.jobs)


if __name__ == "__main__":
    main()
