"""The steps from a cloud to its mesh, in order."""

from dataclasses import replace
from typing import Literal, Unpack, overload

import numpy as np
from threadpoolctl import threadpool_limits

from ..errors import HyperFlowError
from ..files.classes import GROUND, LAND, PLACE, class_numbers
from ..files.scan import Scan
from ..geometry.compiled.loops import together
from ..geometry.meshes.components import joined, renumbered
from ..geometry.meshes.decimation import with_face_count
from ..geometry.meshes.triangles import Surface, as_triangles
from ..limits import ASSET_FACES, MAX_CELLS, MAX_TILED_CELLS
from ..results.shape import FittedMesh, Mesh
from .analysis.cloud import prepare
from .analysis.clusters import clusters_of
from .analysis.patches import HOLE
from .analysis.rows import thinned, usable_rows
from .analysis.sampling import as_cloud
from .building import build
from .effort import QUALITIES, SLANT
from .finish.assets import full_mesh, textured
from .finish.finishing import Evidence, finished
from .finish.placing import moves_for
from .finish.report import about_face_count
from .finish.splitting import things_of
from .finish.trimming import trimmed_faces
from .flow.deferring import can_defer, flow_for
from .measurements import Measurements
from .options import MeshArguments, Options
from .plan import BASED, BLOCK, FLOW, LANDS, ONE_SIDED, SHEETS, Plan, may_lack_a_side, plan_for
from .selecting import above_ground, of_classes, shows_one_subject

ONE_SUBJECT = "It shows one thing on a floor: the option to keep the subject gives that alone, as a solid."
NO_FILL = "The width to fill is for open places: a solid has all its holes closed."
NO_DETAIL = "The model's own answer takes no detail from the points."
NO_GROUND = "No floor or table was found, so none was removed."


@overload
def mesh(
    points: np.ndarray | Scan, *, split: Literal[False] = False, **options: Unpack[MeshArguments]
) -> FittedMesh: ...
@overload
def mesh(points: np.ndarray | Scan, *, split: Literal[True], **options: Unpack[MeshArguments]) -> list[FittedMesh]: ...
def mesh(
    points: np.ndarray | Scan, *, split: bool = False, **options: Unpack[MeshArguments]
) -> FittedMesh | list[FittedMesh]:
    """A mesh on (n, 3) `points` or on a scan, in their own place and units. With `split`, one for each thing.

    docs/python.md describes the options.
    """
    results = meshes(points if isinstance(points, Scan) else Scan(points), Options(split=split, **options))
    return results if split else results[0]


def meshes(scan: Scan, options: Options) -> list[FittedMesh]:
    if options.texture and not options.faces:
        options = replace(options, faces=ASSET_FACES)
    with threadpool_limits(1, "blas"):  # its threads would spin while ours work
        results = _meshes(scan, options)
    if not options.upright and options.size is None:
        return results
    return [
        each.moved(move) for each, move in zip(results, moves_for(results, options.upright, options.size), strict=True)
    ]


def _meshes(scan: Scan, options: Options) -> list[FittedMesh]:
    notes: list[str] = []
    if not (deferred := can_defer(options)):
        from .flow import flowing

        models = flowing.models_for(options, notes)
    evidence, measured = _measured(scan, options, notes)
    options.progress(0.15)
    closed, base = not options.trim, None
    if options.flow_only:
        plan, lights = Plan(FLOW, "it was asked for"), [flowing.flowed(evidence.clouds[0], models, options)]
    else:
        if options.method == "auto":  # nearly every plan asks for these, and they are quicker side by side
            together(lambda: measured[0].sides, lambda: (measured[0].walls, measured[0].strands, evidence.tree))
        plans, measured = _planned(measured, options)
        if options.detail:
            cells = _cells_for(plans[0], measured, options)
            if plans[0].method not in (SHEETS, *LANDS):
                options = replace(options, cells=cells)
                evidence, measured = _measured(scan, options, notes)
                plans, measured = _planned(measured, options)
        options.progress(0.3)
        whole, plan = _built(plans, measured, evidence, replace(options, trim=options.trim and not options.flowed))
        closed, base = closed and plan.surface == "solid", measured[0].base if plan.method in BASED else None
        evidence.ups.extend([measured[0].up] * (plan.method == BLOCK))
        whole = things_of(whole, closed)[0] if closed and options.subject is not False else whole
        heavies = things_of(whole, closed) if options.split else [whole]
        options.progress(0.7)
        if plan.surface == "open" and (ground := measured[0].ground):
            evidence.ups.append(ground.plane.up)
            notes += [ONE_SUBJECT] * (plan.method == SHEETS and shows_one_subject(measured[0]))
        if options.flowed:
            plan, lights = (
                Plan(FLOW, "it was asked for"),
                [flowing.carried(whole, evidence.colours_at, models, options)],
            )
        else:
            lights = [_lightened(each, closed, options, notes) for each in heavies]
    if options.flowed:
        lights = [_trimmed_flow(lights[0], measured[0])] if options.trim else lights
        full = full_mesh(lights[0])
        heavies = [(full.vertices, full.faces)]
    notes += [NO_FILL] * (options.fill is not None and plan.surface == "solid")
    notes += [NO_DETAIL] * bool(options.detail and options.flow_only)
    options.progress(0.85)
    notes += [] if deferred else flowing.terms_for([each.shape for each in lights], models)
    results = finished(lights, heavies, evidence, plan, closed, base)
    if not options.texture:
        return results
    placed = (Mesh(vertices=evidence.clouds[0].placement.apply(vertices), faces=faces) for vertices, faces in heavies)
    return [
        textured(light, heavy, evidence.rows, options.texture) for light, heavy in zip(results, placed, strict=True)
    ]


def _planned(measured: list[Measurements], options: Options) -> tuple[list[Plan], list[Measurements]]:
    """The bulk decides the kind of surface. Far from an object, a scrap that encloses less is its background."""
    bulk, *far = measured
    plan = plan_for(bulk, options.kind, options.method)
    far = [] if options.flowed else far  # a sphere is one piece
    far = [each for each in far if plan.surface == "open" or each.openness < bulk.openness + ONE_SIDED]
    if options.mirror and not options.trim and may_lack_a_side(plan, bulk) and (completed := bulk.mirrored()):
        reason = plan.reason + "; its own mirror image fills it in" * (_adds_a_side(completed, bulk))
        bulk, plan = completed, replace(plan_for(completed, "solid", options.method), reason=reason)
    return [plan, *(plan_for(each, plan.surface, options.method) for each in far)], [bulk, *far]


def _adds_a_side(completed: Measurements, scanned: Measurements) -> bool:
    gaps = scanned.cloud.tree.distances(thinned(completed.cloud.points))
    return bool(np.quantile(gaps, 0.99) > HOLE * scanned.cloud.spacing_by_area)


def _cells_for(plan: Plan, measured: list[Measurements], options: Options) -> int:
    """How many the surface crosses at the detail that is asked for."""
    clouds = [each.cloud for each in measured]
    cells = SLANT * sum(each.area / (options.cell_in(each) or 1) ** 2 for each in clouds)
    if cells > (most := MAX_TILED_CELLS if plan.method == SHEETS else MAX_CELLS):
        fitting = np.sqrt(SLANT * sum(each.area * each.placement.scale**2 for each in clouds) / most)
        raise HyperFlowError(
            f"A detail of {options.detail:g} is too fine for a scan of this size: {1.06 * fitting:.2g} would fit."
        )
    return max(int(cells), QUALITIES["preview"].cells // 10)


def _measured(scan: Scan, options: Options, notes: list[str]) -> tuple[Evidence, list[Measurements]]:
    """Of the cloud's bulk, and of each thing far from it."""
    given = {name: each for name in ("normals", "colours", "scanner") if (each := getattr(options, name)) is not None}
    cloud = as_cloud(replace(scan, **given))
    rows = usable_rows(cloud.points, cloud.normals, cloud.colours, cloud.scanner)
    dropped, floor = len(rows.used) - int(np.count_nonzero(rows.used)), None
    notes += scan.notes
    if dropped:
        notes.append(f"{dropped:,} points were repeated, zero, not finite or marked as no data, and were dropped.")
    wanted = () if options.classes is None else class_numbers(options.classes)
    rows = of_classes(rows, cloud.classes, wanted) if wanted else rows
    if options.remove_ground or options.subject is not False:
        rows, floor = above_ground(rows, options)
        notes += [NO_GROUND] * (options.remove_ground and floor is None)
    clouds = [prepare(cluster, options.effort.means) for cluster in clusters_of(rows)]
    classed = cloud.classes is not None and bool(np.isin(thinned(cloud.classes), PLACE).any())
    bare = GROUND in wanted and set(wanted) <= set(LAND)
    measured = [
        Measurements(
            each,
            floor and floor.within(each.placement),
            cloud.classes if classed else None,
            options.smoothing,
            bare=bare,
        )
        for each in clouds
    ]
    return Evidence(rows, clouds, dropped + scan.dropped, notes, [] if scan.ups is None else list(scan.ups)), measured


def _built(
    plans: list[Plan], measured: list[Measurements], evidence: Evidence, options: Options
) -> tuple[Surface, Plan]:
    """All the clouds' surfaces, and the plan that the first followed."""
    built = [build(plan, each, options) for plan, each in zip(plans, measured, strict=True)]
    surfaces = [
        (evidence.in_frame(each.cloud, vertices), faces)
        for each, ((vertices, faces), _) in zip(measured, built, strict=True)
    ]
    return joined(surfaces), built[0][1]


def _lightened(thing: Surface, closed: bool, options: Options, notes: list[str]) -> Mesh:
    surface = thing
    if options.faces is not None:
        surface = with_face_count(*thing, options.faces)
        notes += about_face_count(thing, surface, options.faces, closed)
    return Mesh(vertices=surface[0], faces=surface[1], shape=flow_for(surface, options))


def _trimmed_flow(mesh: Mesh, measured: Measurements) -> Mesh:
    kept = trimmed_faces((mesh.vertices, as_triangles(mesh.faces)), measured.cloud, measured.outward)[: len(mesh.faces)]
    used, faces = renumbered(mesh.faces[kept])
    directions, parts = None if mesh.directions is None else mesh.directions[used], mesh.parts and mesh.parts.only(kept)
    return Mesh(vertices=mesh.vertices[used], faces=faces, shape=mesh.shape, directions=directions, parts=parts)
