"""Building the surface that a plan calls for, in its cloud's unit ball."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..geometry.meshes.components import Components, joined
from ..geometry.meshes.triangles import Surface
from ..geometry.meshes.uniting import fused
from ..geometry.points.kdtree import KDTree
from .analysis.cloud import Cloud
from .analysis.layers import one_layer
from .analysis.patches import CHANCE_GAP, SURVEYED
from .analysis.planes import lid_over
from .analysis.rows import PROBES, thinned
from .analysis.strands import strands_of
from .finish.report import MOST_GUESSED, guess_of, missed_share, misses_of
from .finish.trimming import trimmed
from .implicit.solids import enclosure_of, solid_of
from .implicit.volumes import outside_of
from .measurements import Measurements
from .options import Options
from .places.open_surface import land_of, sheets_of
from .plan import LANDS, NETWORK, NORMALS, SHEETS, THIN, TUBES, VOLUME, WALLS, Plan, plan_for
from .thin.skeleton import skeleton_of
from .thin.tubes import tubes_of
from .thin.walls import wall_of

MOST_MISSED = 0.03  # of the points


def build(plan: Plan, measured: Measurements, options: Options) -> tuple[Surface, Plan]:
    """Also gives the plan that was followed."""
    surface, plan = _with_thin_parts(plan, measured, options)
    trim = options.trim and plan.surface == "solid"
    return trimmed(surface, measured.cloud, measured.outward) if trim else surface, plan


def _with_thin_parts(plan: Plan, measured: Measurements, options: Options) -> tuple[Surface, Plan]:
    """Thin parts get their own surfaces, which are joined to the rest's."""
    cloud = measured.cloud
    if plan.method == WALLS:
        return _walled(plan, measured, options)
    strands = strands_of(cloud, lambda: None, everywhere=True) if options.method == TUBES else None
    if not (strands := measured.strands if options.method == "auto" and plan.method not in LANDS else strands):
        return _checked(plan, measured, options)
    body, followed = _rest(plan, measured.without(strands.hold), options)
    points = thinned(cloud.finest.points[strands.hold(cloud.finest.points)], PROBES)
    tubes, rest = tubes_of(skeleton_of(strands, points), body), [body] if body else []
    if not tubes:
        return _checked(plan, measured, options)
    surface = fused(tubes + rest) if plan.surface == "solid" else joined([fused(tubes), *rest])
    return surface, plan if plan.method == TUBES else replace(
        followed, reason=f"{followed.reason}, with wires or twigs"
    )


def _walled(plan: Plan, measured: Measurements, options: Options) -> tuple[Surface, Plan]:
    """The network joins legs and shelves more cleanly, so where there are such it is kept if it left the walls thin."""
    cloud = measured.cloud
    wall = wall_of(walls := measured.walls or one_layer(cloud), options.effort, options.smoothing)
    rest = measured.without(_beside(wall, cloud))
    if options.method == "auto" and (rest or Components(*wall).count > 1):
        other = _by(NETWORK, measured, options)
        missed = np.mean(misses_of(other, thinned(walls.points, SURVEYED)).distances > np.median(walls.halves))
        if missed + guess_of(other, KDTree(cloud.finest.points), cloud, None).share < MOST_MISSED:
            return other, replace(plan, method=NETWORK)
    body = _rest(plan, rest, options)[0]
    return fused([wall, body]) if body else wall, plan


def _rest(plan: Plan, rest: Measurements | None, options: Options) -> tuple[Surface | None, Plan]:
    if rest is None:
        return None, plan
    return _checked(plan_for(rest, "solid") if plan.method in THIN else plan, rest, options)


def _beside(wall: Surface, cloud: Cloud) -> Callable[[np.ndarray], np.ndarray]:
    """What masks the points that the wall accounts for. Those of a handle or a foot are left right up to it."""
    reach = 2 * CHANCE_GAP * cloud.spacing_by_area
    off = cloud.points[KDTree(wall[0]).distances(cloud.points) > reach]
    tree = KDTree(off) if len(off) else None
    return lambda points: tree.distances(points) > CHANCE_GAP * reach if tree else np.ones(len(points), bool)


def _checked(plan: Plan, measured: Measurements, options: Options) -> tuple[Surface, Plan]:
    surface = _by(plan.method, measured, options)
    if (
        plan.fallback
        and (missed := missed_share(surface, measured.cloud)) > MOST_MISSED
        and _is_dense(surface, measured)
    ):
        other = _by(plan.fallback.method, measured, options)
        if missed_share(other, measured.cloud) < missed / 2 and _is_dense(other, measured):
            surface, plan = other, plan.fallback
    return surface, plan


def _is_dense(surface: Surface, measured: Measurements) -> bool:
    """Whether points cover it. Where they are scarce, their own normals blow balloons."""
    return guess_of(surface, measured.cloud.tree, measured.cloud, measured.base).off_base < MOST_GUESSED


def _by(method: str, measured: Measurements, options: Options) -> Surface:
    cloud, effort, smoothing = measured.cloud, options.effort, options.smoothing
    if method == SHEETS:
        return sheets_of(measured, options)
    if method in LANDS:
        return land_of(measured, options, method)
    if method == VOLUME:
        return outside_of(cloud.with_outliers.points)
    if method == NORMALS:
        lid = lid_over(measured.base, cloud, measured.outward) if measured.base else np.inf
        return solid_of(enclosure_of(measured.layout, measured.base is not None, effort), lid, effort, smoothing)
    from .occupancy.closing import closed_by_network  # only this method needs torch, which is slow to import

    return closed_by_network(measured, options)
