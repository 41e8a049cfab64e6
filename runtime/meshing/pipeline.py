"""The steps from a cloud to its mesh, in order."""

from dataclasses import replace
from typing import Literal, Unpack, overload

import numpy as np
from threadpoolctl import threadpool_limits

from ..files.scan import Scan
from ..geometry.meshes.components import joined, renumbered
from ..geometry.meshes.decimation import with_face_count
from ..geometry.meshes.triangles import Surface, as_triangles
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import length
from ..limits import ASSET_FACES
from ..results.shape import FittedMesh, Mesh
from .analysis.cloud import cloud_of, prepare
from .analysis.clusters import clusters_of
from .analysis.ground import FLOOR
from .analysis.planes import Plane
from .analysis.rows import FEW_PROBES, Rows, thinned, usable_rows
from .analysis.sampling import as_cloud
from .analysis.subjects import things_in
from .building import build
from .effort import QUALITIES
from .finish.assets import full_mesh, textured
from .finish.finishing import Evidence, finished
from .finish.placing import moves_for
from .finish.report import about_face_count
from .finish.splitting import things_of
from .finish.trimming import trimmed_faces
from .flow.deferring import can_defer, flow_for
from .measurements import Measurements
from .options import MeshArguments, Options
from .plan import BASED, FLOW, ONE_SIDED, Plan, may_lack_a_side, plan_for

PLACE_CLASSES = (2, 6, 9, 10, 11, 17)  # LAS's ground, building, water, rail, road and bridge
ONE_SUBJECT = "It shows one thing on a floor: the option to keep the subject gives that alone, as a solid."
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
        plans, measured = _planned(measured, options)
        options.progress(0.3)
        whole, plan = _built(plans, measured, evidence, replace(options, trim=options.trim and not options.flowed))
        closed, base = closed and plan.surface == "solid", measured[0].base if plan.method in BASED else None
        whole = things_of(whole, closed)[0] if closed and options.subject is not False else whole
        heavies = things_of(whole, closed) if options.split else [whole]
        options.progress(0.7)
        if plan.surface == "open" and (ground := measured[0].ground):
            evidence.ups.append(ground.plane.up)
            notes += [ONE_SUBJECT] * _shows_one_subject(evidence.rows, measured[0])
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
    far = [each for each in far if plan.surface == "open" or each.openness < bulk.openness + ONE_SIDED]
    if options.mirror and not options.trim and may_lack_a_side(plan, bulk) and (completed := bulk.mirrored()):
        reason = f"{plan.reason}; its own mirror image fills it in"
        bulk, plan = completed, replace(plan_for(completed, "solid", options.method), reason=reason)
    return [plan, *(plan_for(each, plan.surface, options.method) for each in far)], [bulk, *far]


def _measured(scan: Scan, options: Options, notes: list[str]) -> tuple[Evidence, list[Measurements]]:
    """Of the cloud's bulk, and of each thing far from it."""
    given = {name: each for name in ("normals", "colours", "scanner") if (each := getattr(options, name)) is not None}
    cloud = as_cloud(replace(scan, **given))
    rows = usable_rows(cloud.points, cloud.normals, cloud.colours, cloud.scanner)
    dropped, floor = len(rows.used) - int(np.count_nonzero(rows.used)), None
    notes += scan.notes
    if dropped:
        notes.append(f"{dropped:,} points were repeated, zero, not finite or marked as no data, and were dropped.")
    if options.remove_ground or options.subject is not False:
        rows, floor = _kept(rows, options)
        notes += [NO_GROUND] * (options.remove_ground and floor is None)
    clouds = [prepare(cluster, options.effort.means) for cluster in clusters_of(rows)]
    classed = scan.classes is not None and bool(np.isin(thinned(scan.classes), PLACE_CLASSES).any())
    measured = [
        Measurements(each, floor and floor.within(each.placement), classed, options.smoothing) for each in clouds
    ]
    return Evidence(rows, clouds, dropped + scan.dropped, notes, [] if scan.ups is None else list(scan.ups)), measured


def _shows_one_subject(rows: Rows, measured: Measurements) -> bool:
    if not measured.ground or measured.ground.share < FLOOR:
        return False
    cloud = measured.cloud
    rough = cloud_of(cloud.means.at_most(FEW_PROBES), cloud.placement, cloud.probes)
    some = thinned(np.arange(len(cloud.points)), 3 * FEW_PROBES)
    normals = measured.sides.normals[some[KDTree(cloud.points[some]).nearest(rough.points)[1][:, 0]]]
    return things_in(rows, rough, normals, measured.ground).has_one_subject


def _kept(rows: Rows, options: Options) -> tuple[Rows, Plane | None]:
    """The rows of the subject, or of all that stands on the ground, and the plane under them."""
    clusters, spot = clusters_of(rows), options.spot
    cluster = clusters[0] if spot is None else min(clusters, key=lambda each: length(each.probes - spot).min())
    whole = Measurements(prepare(cluster, QUALITIES["standard"].means // 4), None, False, options.smoothing)
    # What an object has at its bottom is its own foot, unless it is very wide.
    ground = (
        whole.ground if whole.ground and (whole.ground.share > FLOOR or plan_for(whole).surface == "open") else None
    )
    things = things_in(cluster.rows, whole.cloud, whole.sides.normals, ground)
    kept = things.labels >= 0 if options.subject is False else things.subject(spot)
    return things.only(rows, kept) if kept.any() and (ground or options.subject is not False) else (rows, None)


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
    shape = mesh.shape and replace(mesh.shape, detail=None)  # that would bring the trimmed faces back
    return Mesh(vertices=mesh.vertices[used], faces=faces, shape=shape, directions=directions, parts=parts)
