"""Exchanging a mesh's loose pieces, such as its wheels, for those that fill the same part in another."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from ...checkpoints.checkpoint import Model
from .originals import Original, in_box

LEAST_OVERLAP = 0.3  # of two boxes, over their union
MOST_DISTORTION = 1.5
LEAST_AREA, MOST_FITTINGS = 0.003, 64


class Fitting(NamedTuple):
    """Loose pieces that touch each other and lie in one of the model's parts."""

    part: str
    vertices: np.ndarray
    """Indices into its mesh's."""
    box: np.ndarray
    make: tuple[int, float]
    """The same for copies of one thing."""


def fittings_of(original: Original, model: Model) -> list[Fitting]:
    """All but the largest, which is the shape's body."""
    structure, parts = original.structure, model.network.architecture.parts
    names, numbers = np.unique([part.name for part in parts] or [""], return_inverse=True)
    votes = np.zeros((structure.pieces.count, len(names)))
    np.add.at(votes, (structure.pieces.of_vertices, numbers[original.outline.parts_at(structure.vertices)]), 1)
    labels = votes.argmax(axis=1)
    labels[structure.areas.argmax()] = -1
    links = structure.touching.tocoo(copy=True)
    links.data *= labels[links.row] == labels[links.col]
    links.eliminate_zeros()
    groups = connected_components(links)[1]
    areas, owners, fittings = np.bincount(groups, structure.areas), groups[structure.pieces.of_vertices], []
    for group in np.argsort(-areas)[:MOST_FITTINGS]:
        if (label := labels[groups == group][0]) >= 0 and areas[group] > LEAST_AREA * areas.sum():
            own = structure.vertices[owners == group]
            box = np.array([own.min(axis=0), own.max(axis=0)])
            make = len(own), round(areas[group] / (np.linalg.norm(np.ptp(box, axis=0)) ** 2), 2)
            fittings.append(Fitting(str(names[label]), np.flatnonzero(owners[structure.numbers] == group), box, make))
    return fittings


def matches(
    base: Original, ours: list[Fitting], donor: Original, theirs: list[Fitting]
) -> list[tuple[Fitting, Fitting]]:
    """Pairs that differ, and lie alike in their shapes. Copies of one thing are exchanged all or not at all."""
    overlaps = np.zeros((len(ours), len(theirs)))
    for row, column in np.ndindex(overlaps.shape):
        one, other = ours[row], theirs[column]
        if one.part == other.part and one.make != other.make:
            scales = _scales(one, other)
            if scales.max() < MOST_DISTORTION * scales.min():
                overlaps[row, column] = _overlap(in_box(one.box, base.box), in_box(other.box, donor.box))
    pairs = [
        (ours[row], theirs[column])
        for row, column in zip(*linear_sum_assignment(-overlaps), strict=True)
        if overlaps[row, column] > LEAST_OVERLAP
    ]
    found = [one.make for one, _ in pairs]
    return [pair for pair in pairs if found.count(pair[0].make) == sum(each.make == pair[0].make for each in ours)]


def fitted_in(old: Fitting, new: Fitting, donor: Original) -> np.ndarray:
    """The new one's vertices, in the old one's box. Axes that one of its circles spans are scaled alike."""
    scales, circles = _scales(old, new), donor.structure.circles
    middles, sides = circles.mean(axis=1), np.ptp(circles, axis=1)
    own = ((middles >= new.box[0] - 1e-6) & (middles <= new.box[1] + 1e-6)).all(axis=1)
    if (tied := (sides > sides.max(axis=1, keepdims=True) / 4)[own].any(axis=0)).any():
        scales[tied] = scales[tied].prod() ** (1 / tied.sum())
    return old.box.mean(axis=0) + (donor.vertices[new.vertices] - new.box.mean(axis=0)) * scales


def _scales(old: Fitting, new: Fitting) -> np.ndarray:
    return np.ptp(old.box, axis=0).clip(1e-3) / np.ptp(new.box, axis=0).clip(1e-3)


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    """Each box is first widened a little, so that thin ones can meet."""
    one, other = (each + np.array([[-0.1], [0.1]]) for each in (one, other))
    shared = (np.minimum(one[1], other[1]) - np.maximum(one[0], other[0])).clip(0).prod()
    return float(shared / (np.ptp(one, axis=0).prod() + np.ptp(other, axis=0).prod() - shared))
