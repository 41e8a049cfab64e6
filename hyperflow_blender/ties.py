"""How a result lies on its cloud, whatever moves either has been through since.

Each keeps a few of its vertices as anchors, in the frame in which the two were together. Those still tell the way
back after Apply Transform or Set Origin, which change the vertices themselves.
"""

import json
from typing import Any

import numpy as np

ANCHORS = 16
EXACT = 1e-3  # of the anchors' spread


def anchor(points: np.ndarray, to_frame: np.ndarray) -> dict[str, Any]:
    places = np.nan_to_num(_chosen(points)) @ to_frame[:3].T
    return {"count": len(points), "places": places.tolist(), "matrix": to_frame.tolist()}


def way_back(points: np.ndarray, anchored: dict[str, Any]) -> np.ndarray:
    """The matrix from an object's own coordinates to the shared frame. If it was edited, the one that it had."""
    known = np.array(anchored["matrix"])
    if len(points) != anchored["count"]:
        return known
    now, then = np.nan_to_num(_chosen(points)), np.array(anchored["places"])
    change = np.linalg.lstsq(now, then - now @ known[:3].T, rcond=1e-6)[0].T
    fitted = known + np.vstack([change, np.zeros(4)])
    return fitted if np.median(np.abs(now @ fitted[:3].T - then)) < EXACT * np.ptp(then, axis=0).max() else known


def ties_of(data: Any) -> dict[str, Any]:
    return dict(json.loads(data.hyperflow.ties or "{}"))


def tie(data: Any, **anchors: dict[str, Any]) -> None:
    data.hyperflow.ties = json.dumps(ties_of(data) | anchors)


def _chosen(points: np.ndarray) -> np.ndarray:
    rows = (np.arange(ANCHORS) * 0.618034 % 1 * len(points)).astype(int)
    return np.c_[points[rows], np.ones(ANCHORS)] if len(points) else np.zeros((ANCHORS, 4))
