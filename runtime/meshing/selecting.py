"""Which of a scan's points are meshed: those of some classes, of its subject, or of what stands on its ground."""

from dataclasses import replace

import numpy as np

from ..errors import HyperFlowError
from ..files.classes import GROUND, class_name
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import length
from ..limits import MIN_POINTS
from .analysis.bare_earth import bare_earth
from .analysis.cloud import cloud_of, prepare
from .analysis.clusters import clusters_of
from .analysis.ground import FLOOR
from .analysis.planes import Plane
from .analysis.rows import FEW_PROBES, PROBES, Rows, thinned
from .analysis.subjects import things_in
from .measurements import Measurements
from .options import Options
from .plan import plan_for


def of_classes(rows: Rows, classes: np.ndarray | None, wanted: tuple[int, ...]) -> Rows:
    """If the file has none, the ground is found by its shape."""
    if classes is not None:
        rows = replace(rows, used=rows.used & np.isin(classes, wanted, kind="table"))
    elif wanted == (GROUND,):
        bulk = clusters_of(rows)[0]
        rows = rows.where(bare_earth(_within_reach(bulk.rows.probes(20 * PROBES), bulk.probes), _roughly(bulk.rows).up))
    else:
        raise HyperFlowError("Its points have no classes, and only the ground can be found without them.")
    if np.count_nonzero(rows.used) < MIN_POINTS:
        present = dict.fromkeys(map(class_name, np.unique(thinned(classes, PROBES)))) if classes is not None else ()
        raise HyperFlowError(
            "Too few of its points are of those classes" + f": it has {', '.join(present)}" * bool(present) + "."
        )
    return rows


def _within_reach(points: np.ndarray, extent: np.ndarray) -> np.ndarray:
    return points[((points >= extent.min(axis=0)) & (points <= extent.max(axis=0))).all(axis=1)]


def _roughly(rows: Rows, spot: np.ndarray | None = None) -> Measurements:
    """Of the bulk, or of the thing nearest to `spot`."""
    clusters = clusters_of(rows)
    cluster = clusters[0] if spot is None else min(clusters, key=lambda each: length(each.probes - spot).min())
    return Measurements(prepare(cluster, 8 * FEW_PROBES), None, None, 1.0)


def above_ground(rows: Rows, options: Options) -> tuple[Rows, Plane | None]:
    """The rows of the subject, or of all that stands on the ground, and the plane under them."""
    whole = _roughly(rows, options.spot)
    # What an object has at its bottom is its own foot, unless it is very wide.
    ground = whole.ground
    ground = ground if ground and (ground.share > FLOOR or plan_for(whole).surface == "open") else None
    things = things_in(whole.cloud.rows, whole.cloud, whole.sides.normals, ground)
    kept = things.labels >= 0 if options.subject is False else things.subject(options.spot)
    return things.only(rows, kept) if kept.any() and (ground or options.subject is not False) else (rows, None)


def shows_one_subject(measured: Measurements) -> bool:
    if not measured.ground or measured.ground.share < FLOOR:
        return False
    cloud = measured.cloud
    rough = cloud_of(cloud.means.at_most(FEW_PROBES), cloud.placement, cloud.rows)
    some = thinned(np.arange(len(cloud.points)), 3 * FEW_PROBES)
    normals = measured.sides.normals[some[KDTree(cloud.points[some]).nearest(rough.points)[1][:, 0]]]
    return things_in(cloud.rows, rough, normals, measured.ground).has_one_subject
