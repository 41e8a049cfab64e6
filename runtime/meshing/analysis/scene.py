"""The scene classifier: whether a cloud shows an object or a place, and which side of its surface is air.

It is a small graph network on a `Survey`, which `training/train_scenes.py` fits to simulated scans. It runs on numpy.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

from ...checkpoints.catalogue import SCENES
from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import inner, minus, row
from ...geometry.points.kdtree import KDTree
from .cloud import Cloud
from .patches import CLOSE
from .survey import Survey

LAYERS, BLIND_LAYERS = 5, 3  # the kind is read before the network is told the cloud's pose
VOTERS = 12
LEVEL = 0.04  # how far off a plane a probe still lies on it, as a share of the distance to the last voter


@dataclass(frozen=True)
class Scene:
    place: float
    """The chance that the cloud shows a place."""
    probes: np.ndarray
    airs: np.ndarray
    """Along each probe's normal, towards the air: as long as the network is sure, up to 1."""

    def leanings(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """From -1 to 1: how surely each normal points to the air, by the probes on its own surface."""
        # The points are in Morton's order, so a run of them has the same probes nearby.
        near, found = KDTree(self.probes).nearest(points[::CLOSE], VOTERS)[1], np.empty(len(points), np.float32)
        in_parallel(_lean, len(points), points, normals, near, self.probes, self.airs, found)
        return found


@compiled
def _lean(
    start: int, stop: int, points: np.ndarray, normals: np.ndarray, near: np.ndarray, probes: np.ndarray,
    airs: np.ndarray, leanings: np.ndarray,
) -> None:  # fmt: skip
    for index in range(start, stop):
        point, normal, lean, total = row(points, index), row(normals, index), 0.0, 0.0
        voters = near[index // CLOSE]
        span = minus(row(probes, voters[-1]), point)
        for voter in voters:
            # A probe on the far side of a wall is close too, but lies off this side's plane.
            height, cosine = inner(minus(row(probes, voter), point), normal), inner(row(airs, voter), normal)
            weight = 1 / (LEVEL**2 * inner(span, span) + height**2 + 1e-20)
            lean, total = lean + weight * cosine * abs(cosine), total + weight
        leanings[index] = lean / total


def scene_of(cloud: Cloud, survey: Survey) -> Scene:
    place, airs = logits_of(
        _weights(), survey.features, survey.hints, survey.normals, survey.links, partial(np.maximum, 0)
    )
    count = len(survey.rows)
    return Scene(float(expit(place)), cloud.points[survey.rows], survey.normals[:count] * np.tanh(airs / 2)[:, None])


def logits_of(
    weights: Mapping[str, Any],
    features: Any,
    hints: Any,
    normals: Any,
    links: Sequence[Any],
    relu: Callable[[Any], Any],
) -> tuple[Any, Any]:
    """That the cloud is a place, and that each probe's normal points to the air. For arrays and for tensors alike."""
    features = (features - weights["means"]) / weights["deviations"]
    state = relu(features @ weights["features"] + weights["features_bias"]) @ weights["start"]
    for layer in range(LAYERS):
        if layer == BLIND_LAYERS:
            place = relu(relu(_standard(state) @ weights["kind"]).mean(0) @ weights["pooled"]) @ weights["place"]
            state = state + relu(hints @ weights["hints"] + _standard(state) @ weights["gate"]) @ weights["hinted"]
        own = _standard(state)
        # Each channel's mean direction lets sides that are far apart agree on an up.
        heard = [own, normals @ (normals.T @ own / len(own)), *(link @ own for link in links)]
        mixed = sum(each @ weights[f"{layer}_{index}"] for index, each in enumerate(heard))
        mixed = mixed + (own.mean(0) @ weights[f"{layer}_all"] + weights[f"{layer}_bias"])
        state = state + relu(mixed) @ weights[f"{layer}_out"]
    fronts, backs = (state @ weights["air"]).reshape(2, -1)
    return place, fronts - backs


def _standard(state: Any) -> Any:
    return state * ((state * state).mean(1)[:, None] + 1) ** -0.5


@cache
def _weights() -> dict[str, np.ndarray]:
    return {name: each.astype(np.float32) for name, each in load_file(SCENES).items()}
