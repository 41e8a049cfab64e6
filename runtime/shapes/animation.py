"""Sequences of shapes on one mesh: morphs between shapes, and growth from the sphere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from ..checkpoints.card import PRINCIPAL
from ..checkpoints.checkpoint import Model
from ..checkpoints.loading import ModelChoice
from ..errors import HyperFlowError
from ..files.scan import GREY
from ..geometry.meshes.sphere import unit_sphere
from ..geometry.placement import Placement
from ..geometry.vectors import length
from ..limits import DEFAULT_FACES, MAX_KEYS, check_faces, check_range
from ..meshing.flow.flowing import in_the_turn
from ..model import VelocityField
from ..model.detail import detail_at
from ..model.devices import choose_device
from ..model.network import SPHERE_RADIUS
from ..model.tessellation import Tessellation
from ..model.triangulation import assembly_of, carry, faces_for, field_of, flows_of, sphere_mesh_for, triangulate
from ..results.shape import Mesh, Shape
from .subjects import Subject, shape_of, shapes_in_one_model

FADING = 2  # half way, a quarter of each end's detail is left: more of both would crumple the surface


@dataclass(frozen=True, kw_only=True)
class Animation(Mesh):
    keys: np.ndarray
    """(keys, n, 3): the vertices at evenly spaced moments. The first are `vertices`."""
    key_colours: np.ndarray | None = None
    """(keys, n, 3) uint8, if they change on the way."""

    def at(self, key: int) -> Mesh:
        colours = self.colours if self.key_colours is None else self.key_colours[key]
        return Mesh(
            vertices=self.keys[key], faces=self.faces, directions=self.directions, parts=self.parts, colours=colours
        )


def morph(
    subjects: Sequence[Subject],
    *,
    steps: int = 8,
    in_place: bool = False,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int | None = None,
    quads: bool = False,
    device: str = "auto",
    progress: Callable[[float], None] = lambda share: None,
) -> Animation:
    """A path through latent space that visits each cloud or mesh, with `steps` keys from one to the next.

    The mesh travels to where each subject is, unless `in_place` keeps it where the first is. Each keeps its turn.
    """
    if len(subjects) < 2:
        raise HyperFlowError("A morph needs at least two clouds or meshes.")
    check_range("number of steps", steps, 1, MAX_KEYS // (len(subjects) - 1))
    check_faces(faces or DEFAULT_FACES)
    loaded, ends = shapes_in_one_model(subjects, model, device, commercial_only, progress)
    if loaded.frame == PRINCIPAL:  # a shape's axes say nothing of its front or its top
        turn = ends[0].placement.rotation
        ends[1:] = [in_the_turn(turn, end, loaded) if end.detail else end for end in ends[1:]]
    if in_place:
        ends = [replace(end, placement=replace(end.placement, offset=ends[0].placement.offset)) for end in ends]
    moments = [(at, share) for at, pair in enumerate(pairwise(ends)) for share in _steady_shares(loaded, *pair, steps)]
    path, faces = (
        [*(blend(loaded, ends[at], ends[at + 1], share) for at, share in moments), ends[-1]],
        faces_for(ends, faces),
    )
    if ends[0].parts:
        assemblies = [assembly_of(shape) for shape in path]
        tessellation = Tessellation(assemblies, faces, quads)
        template = tessellation.overlapping(tessellation.spheres())
        keys, colours = [np.concatenate(tessellation.pieces(each)) for each in assemblies], None
    else:
        directions, polygons = sphere_mesh_for(ends, faces, quads, SPHERE_RADIUS, device)
        template = Mesh(vertices=directions, faces=polygons, directions=directions)
        keys, colours = _detailed_keys(ends, path, [*moments, (len(ends) - 2, 1.0)], template, device)
    placed = np.array([shape.placement.apply(key) for shape, key in zip(path, keys, strict=True)])
    return replace(_animated(template, placed), colours=None if colours is None else colours[0], key_colours=colours)


def _detailed_keys(
    ends: list[Shape], path: list[Shape], moments: list[tuple[int, float]], sphere: Mesh, device: str
) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Each end's detail is an offset from its own flow, which fades along the way."""
    plain, offsets, colours, card = sphere.vertices * SPHERE_RADIUS, [], [], choose_device(device)
    for end in ends:
        detail = end.detail and detail_at(end.detail, sphere.vertices, sphere.faces)
        offsets.append(detail.points - carry(field_of(end, card), plain) if detail else 0.0)
        colours.append(detail.colours if detail else None)
    keys = [
        carry(field_of(shape, card), plain) + (1 - share) ** FADING * offsets[at] + share**FADING * offsets[at + 1]
        for shape, (at, share) in zip(path, moments, strict=True)
    ]
    if all(each is None for each in colours):
        return keys, None
    stops = [np.full(plain.shape, GREY) if each is None else each for each in colours]
    mixed = [stops[at] * (1 - share) + stops[at + 1] * share for at, share in moments]
    return keys, np.rint(mixed).astype(np.uint8)


def grow(
    subject: Subject,
    *,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int | None = None,
    quads: bool = False,
    device: str = "auto",
) -> Animation:
    """The flow from the sphere to the shape, with a key after each stage and for its detail. Parts overlap, whole."""
    check_faces(faces or DEFAULT_FACES)
    shape = shape_of(subject, model, device, commercial_only)
    faces = faces_for([shape], faces)
    if shape.parts:
        assembly = assembly_of(shape)
        tessellation = Tessellation([assembly], faces, quads)
        template = tessellation.overlapping(tessellation.spheres())
        keys = [template.vertices * SPHERE_RADIUS]
        keys += [np.concatenate(tessellation.pieces(assembly, stages=done)) for done in range(len(shape.frames) + 1)]
    else:
        template = triangulate(shape, faces, quads=quads, device=device)
        assert template.directions is not None
        field, keys = field_of(shape, choose_device(device)), [template.directions * SPHERE_RADIUS]
        for weights, frames in zip(field.weights.split(1, dim=1), field.frames.split(1), strict=True):
            keys.append(carry(VelocityField(weights, frames, field.width), keys[-1]))
    # On the way the flow overshoots, often several times over, so each key is scaled into a steadily changing box.
    low, high = np.min(keys, axis=1, keepdims=True), np.max(keys, axis=1, keepdims=True)
    box_low, box_high = (np.linspace(side[0], side[-1], len(keys)) for side in (low, high))
    placed = shape.placement.apply(box_low + (keys - low) / (high - low) * (box_high - box_low))
    return _animated(template, np.concatenate([placed, [template.vertices]]) if shape.detail else placed)


def _animated(template: Mesh, keys: np.ndarray) -> Animation:
    shared = {name: getattr(template, name) for name in ("faces", "directions", "parts", "colours")}
    return Animation(vertices=keys[0], keys=keys, **shared)


def _probes(shape: Shape) -> np.ndarray:
    directions = unit_sphere(200)[0]
    if isinstance(field := flows_of(shape), VelocityField):
        return carry(field, directions, SPHERE_RADIUS)
    return field.place(field.weights.new_tensor(directions)).points.flatten(0, 2).numpy()


def _steady_shares(model: Model, start: Shape, end: Shape, steps: int) -> list[float]:
    """Shares at which the surface has moved by equal amounts. In latent space, most of a change is in the middle."""
    tried = np.linspace(0, 1, 25)
    surfaces = [_probes(blend(model, start, end, float(share))) for share in tried]
    moved = np.cumsum(np.r_[0, length(np.diff(surfaces, axis=0)).mean(axis=1) + 1e-4])
    return [float(share) for share in np.interp(np.arange(steps) / steps * moved[-1], moved, tried)]


def blend(model: Model, start: Shape, end: Shape, share: float) -> Shape:
    """The shape `share` of the way along the line between two latents.

    What fitting added to each end's weights fades along the way, so the ends are met exactly.
    """

    def mix(at_start: np.ndarray, at_end: np.ndarray) -> np.ndarray:
        return (1 - share) * at_start + share * at_end

    latent = mix(start.latent, end.latent)
    latents = model.network.hypernetwork.frames.new_tensor(np.array([start.latent, end.latent, latent]))
    plain_start, plain_end, plain = model.network.decode(latents).weights.cpu().numpy()
    here, there = start.placement, end.placement
    turn = Rotation.from_matrix(here.rotation.T @ there.rotation).as_rotvec()
    rotation = here.rotation @ Rotation.from_rotvec(share * turn).as_matrix()
    placement = Placement(rotation, here.scale * (there.scale / here.scale) ** share, mix(here.offset, there.offset))
    weights = plain + mix(start.weights - plain_start, end.weights - plain_end)
    return replace(start, latent=latent, weights=weights, placement=placement, detail=None)
