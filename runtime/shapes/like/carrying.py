"""For each new latent: the mesh that suits it best, with other pieces, stretched as the model's flows move."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ...checkpoints.checkpoint import Model
from ...errors import FitWarning, HyperFlowError
from ...geometry.meshes.components import joined
from ...geometry.meshes.standing import foot_of
from ...geometry.points.kdtree import KDTree
from ...limits import MAX_LIKE_MESHES
from ...results.artwork import Excerpt
from ...results.parts import TURNED
from ...results.shape import Mesh
from ..drawing import spread_latents
from .originals import Original, Outline, in_box
from .stretching import stretched
from .structure import Structure
from .swapping import fitted_in, fittings_of, matches

PROBES = 256
SAME_BOX = 0.6  # how far the shapes' boxes are made alike before they are compared, since stretching mends those
WEAR = 0.3  # what each earlier use adds to a mesh's miss, so that near twins take turns
DONORS, SWAPPED_SHARE = 8, 0.75
REACH = 0.7  # of the way to a new latent: the first that are drawn lie at the edge of what a model knows
FULL_STRENGTH = 0.5  # at which a variation goes all the way: it keeps its build, so less would hardly show


def carried(
    model: Model, meshes: Sequence[Mesh], names: Sequence[str], seed: int, variety: float
) -> Iterator[list[Excerpt]]:
    """Without end. Each is in its first excerpt's units and heading, and stands on z = 0 over the origin."""
    originals, sources = _originals(model, meshes, names)
    fittings = cache(lambda at: fittings_of(originals[at], model))
    trees = [KDTree(_squared_up(each.samples[: 8 * PROBES], each.box)) for each in originals]
    uses, random = np.zeros(len(originals)), np.random.default_rng(seed)
    for latent in spread_latents(model, seed, variety):
        outline = Outline(model, latent)
        tree = KDTree(_squared_up(random.permutation(outline.surface), outline.box))
        misses = np.array(
            [
                each.distances(tree.points[:PROBES]).mean() + tree.distances(each.points[:PROBES]).mean()
                for each in trees
            ]
        )
        best, *others = np.argsort(misses * (1 + WEAR * uses * min(variety, 1))).tolist()
        uses[best] += 1
        base = originals[best]
        structure, taken = base.structure, [(best, np.arange(len(base.vertices)))]
        for donor in random.permutation(others[:DONORS]) if random.random() < SWAPPED_SHARE * min(variety, 1) else ():
            if pairs := matches(base, fittings(best), originals[donor], fittings(donor)):
                kept = np.setdiff1d(taken[0][1], np.concatenate([old.vertices for old, _ in pairs]))
                lent = np.concatenate([new.vertices for _, new in pairs])
                places = np.concatenate([fitted_in(old, new, originals[donor]) for old, new in pairs])
                mixed = Structure(
                    *joined([(base.vertices[kept], _faces_of(base, kept)), (places, _faces_of(originals[donor], lent))])
                )
                if mixed.islands <= structure.islands:
                    structure, taken = mixed, [(best, kept), (donor, lent)]
                    break
        vertices = _moved(model, base, structure, outline, REACH)
        pieces = np.split(vertices, [len(taken[0][1])])
        yield [
            Excerpt(sources[at], kept, own, base.placement.rotation @ originals[at].placement.rotation.T)
            for (at, kept), own in zip(taken, pieces, strict=False)
        ]


def varied(model: Model, original: Original, strength: float, seed: int) -> Iterator[np.ndarray]:
    """Its vertices, carried towards latents that differ from its own, on the same spot."""
    foot = foot_of(original.placement.apply(original.vertices)[original.faces.ravel()])
    for latent in spread_latents(model, seed, 1.0, original.outline.latent):
        yield (_moved(model, original, original.structure, Outline(model, latent), strength / FULL_STRENGTH) + foot)


def _originals(model: Model, meshes: Sequence[Mesh], names: Sequence[str]) -> tuple[list[Original], list[int]]:
    if len(meshes) > MAX_LIKE_MESHES:
        raise HyperFlowError(f"There are {len(meshes):,} meshes to be like, and the limit is {MAX_LIKE_MESHES}.")
    originals = {}
    for at, (mesh, name) in enumerate(zip(meshes, names, strict=True)):
        try:
            originals[at] = Original(mesh, model)
        except HyperFlowError as error:
            warnings.warn(f"{name} was left out. {error}", FitWarning, stacklevel=2)
    if not originals:
        raise HyperFlowError("There is no mesh with faces to be like.")
    if not any(each.is_known for each in originals.values()):
        text = f"The {model.name} model knows none of these meshes: check their up axis, or train a model on them."
        warnings.warn(text, FitWarning, stacklevel=2)
    return list(originals.values()), list(originals)


def _moved(model: Model, base: Original, structure: Structure, goal: Outline, share: float) -> np.ndarray:
    starts, ends = base.outline.motion_to(goal)
    is_turned = any(part.form == TURNED for part in model.network.architecture.parts)
    moved = base.placement.apply(stretched(structure, starts, starts + share * (ends - starts), is_turned))
    return moved[structure.numbers] - foot_of(moved[structure.faces.ravel()])


def _squared_up(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return in_box(points, box) * (np.ptp(box, axis=0).clip(0.05) / 2) ** (1 - SAME_BOX)


def _faces_of(original: Original, kept: np.ndarray) -> np.ndarray:
    numbers = np.full(len(original.vertices), -1)
    numbers[kept] = np.arange(len(kept))
    return numbers[original.faces[numbers[original.faces[:, 0]] >= 0]]
