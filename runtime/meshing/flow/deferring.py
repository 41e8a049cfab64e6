"""Giving a surface its flow only when that is asked for, because it shapes nothing and torch is slow to import."""

from functools import partial

import numpy as np

from ...checkpoints.catalogue import GENERAL, chosen_by
from ...geometry.meshes.triangles import Surface, sample_by_area
from ...results.shape import DeferredShape, Shape
from ..analysis.patches import SURVEYED
from ..analysis.rows import thinned
from ..options import Options


def can_defer(options: Options) -> bool:
    """A choice among models, a user's file or a device has to be tried now, since the result tells of it."""
    general = isinstance(options.model, str) and chosen_by(options.model) == [GENERAL]
    return general and options.device in ("auto", "cpu") and not options.flowed


def flow_for(surface: Surface, options: Options) -> Shape:
    random = np.random.default_rng(options.seed)
    points = random.permutation(sample_by_area(surface[0], thinned(surface[1]), SURVEYED, random)[0])
    if not can_defer(options):
        return _sketch(points, options)
    # The user's arrays and callbacks are not held on to.
    return DeferredShape(GENERAL, partial(_sketch, points, Options(quality=options.quality, seed=options.seed)))


def _sketch(points: np.ndarray, options: Options) -> Shape:
    from .flowing import sketch

    return sketch(points, options)
