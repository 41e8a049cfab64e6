"""The manual's examples, and the scan that they name."""

import re

import numpy as np
import trimesh
from clouds import ROOT, bell


def examples(page, language=""):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [code for kind, code in blocks if kind == language]


def write_scan(folder):
    points = bell(8000)
    trimesh.PointCloud(points, (128 + 90 * points).astype(np.uint8)).export(folder / "scan.ply")
