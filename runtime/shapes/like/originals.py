"""One of the user's meshes as a model sees it, and how the model's flows move it to another latent."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from ...checkpoints.card import UPRIGHT
from ...checkpoints.checkpoint import Model
from ...errors import HyperFlowError
from ...geometry.meshes.sphere import cube_sphere
from ...geometry.meshes.triangles import area_vectors, as_triangles
from ...geometry.placement import Placement
from ...geometry.points.frames import bounding_ball
from ...geometry.points.kdtree import KDTree
from ...geometry.points.visibility import visible_samples
from ...limits import MAX_LIKE_FACES
from ...model import PartsField
from ...model.network import SPHERE_RADIUS
from ...results.parts import MIRROR
from ...results.shape import Mesh
from .structure import Structure

SAMPLES, SCAN = 5000, 640
DIRECTIONS = cube_sphere(216)[0]
QUARTER = np.array([[0, -1.0, 0], [1, 0, 0], [0, 0, 1]])
HALF_TURNS = [np.diag(signs) for signs in ((1.0, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))]
TURNING = 1.15  # how much better another heading must fit than the given one
KNOWN, SAME_PLACE = 0.1, 0.6


class Outline:
    """Points on a latent's parts, each of which started from the same place in every latent."""

    @torch.no_grad()
    def __init__(self, model: Model, latent: np.ndarray) -> None:
        self.latent, field = latent, model.network.decode(model.network.hypernetwork.frames.new_tensor(latent[None]))
        directions, self._mirrored = field.weights.new_tensor(DIRECTIONS), False
        if isinstance(field, PartsField):
            self.parts = np.flatnonzero(field.present[0].cpu().numpy())
            field, self._mirrored = field.only(self.parts.tolist()), field.parts[0].mirrored
            points = field.place(directions).points[0]
            inside = field.contains(points.flatten(0, 1)[None, None])[0].unflatten(1, points.shape[:2])
            hidden = (inside & ~torch.eye(len(points), dtype=torch.bool, device=inside.device)[..., None]).any(dim=0)
        else:
            self.parts, points = np.zeros(1, int), field.flow(SPHERE_RADIUS * directions)[0]
            hidden = torch.zeros_like(points[..., 0], dtype=torch.bool)
        self.points, self._shown = points.cpu().numpy().astype(float), ~hidden.cpu().numpy()
        self.surface = self._both_sides(self.points[self._shown])
        self.box = np.array([self.surface.min(axis=0), self.surface.max(axis=0)])

    def motion_to(self, other: "Outline") -> tuple[np.ndarray, np.ndarray]:
        """Points here and there: the corners of the boxes, and those of shared parts that do the same job in both."""
        _, ours, theirs = np.intersect1d(self.parts, other.parts, return_indices=True)
        starts, ends = self.points[ours], other.points[theirs]
        drifts = np.abs(in_box(starts, self.box) - in_box(ends, other.box)).max(axis=2).mean(axis=1)
        chosen = self._shown[ours] & (drifts < SAME_PLACE)[:, None]
        copies = 1 + np.count_nonzero(chosen) // 8
        return tuple(
            np.r_[self._both_sides(each[chosen]), box.repeat(copies, axis=0)]
            for each, box in ((starts, self.box), (ends, other.box))
        )  # type: ignore[return-value]

    def parts_at(self, places: np.ndarray) -> np.ndarray:
        places = np.c_[np.abs(places[:, 0]), places[:, 1:]] if self._mirrored else places
        return self.parts[KDTree(self.points.reshape(-1, 3)).nearest(places)[1][:, 0] // len(DIRECTIONS)]

    def _both_sides(self, points: np.ndarray) -> np.ndarray:
        return np.r_[points, points * MIRROR] if self._mirrored else points


def in_box(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """From -1 to 1. A flat box counts as a thin one."""
    return (2 * points - box.sum(axis=0)) / np.ptp(box, axis=0).clip(0.05)


class _Pose(NamedTuple):
    miss: float
    turn: np.ndarray
    outline: Outline


class Original:
    """It is turned only by quarters, so that its axes stay the ones that the artist built along."""

    def __init__(self, mesh: Mesh, model: Model) -> None:
        self.faces = as_triangles(mesh.faces)
        if len(self.faces) > MAX_LIKE_FACES:
            raise HyperFlowError(f"It has {len(self.faces):,} triangles, and the limit is {MAX_LIKE_FACES:,}.")
        if not np.isfinite(mesh.vertices).all() or not area_vectors(mesh.vertices, self.faces).any():
            raise HyperFlowError("It has no surface, or some of its vertices are not finite.")
        centre, radius = bounding_ball(mesh.vertices[self.faces.ravel()])
        samples = visible_samples((mesh.vertices - centre) / radius, self.faces, SAMPLES)[0]
        poses = [_posed(model, samples, turn) for turn in _turns(model.frame, samples)]
        pose = min([poses[0]._replace(miss=poses[0].miss / TURNING), *poses[1:]], key=lambda each: each.miss)
        self.miss, self.outline, self.is_known = pose.miss, pose.outline, pose.miss < KNOWN
        self.placement = Placement(pose.turn.T, radius, centre)
        self.vertices, self.samples = self.placement.undo(mesh.vertices), samples @ pose.turn.T
        self.box = np.array([self.samples.min(axis=0), self.samples.max(axis=0)])

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.vertices, self.faces)


def _turns(frame: str, points: np.ndarray) -> list[np.ndarray]:
    if frame == UPRIGHT:
        return [np.linalg.matrix_power(QUARTER, quarters) for quarters in range(4)]
    by_spread = np.eye(3)[np.argsort(points.std(axis=0))]
    return [half @ by_spread * np.linalg.det(by_spread) for half in HALF_TURNS]


@torch.no_grad()
def _posed(model: Model, samples: np.ndarray, turn: np.ndarray) -> _Pose:
    points = samples @ turn.T
    latent = model.network.encode(model.network.hypernetwork.frames.new_tensor(points[None, :SCAN]))[0].cpu().numpy()
    outline = Outline(model, latent)
    misses = (KDTree(outline.surface).distances(points[:SCAN]), KDTree(points).distances(outline.surface))
    return _Pose(float(np.mean([np.quantile(each, 0.8) for each in misses])), turn, outline)
