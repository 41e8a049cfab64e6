"""Drawing the occupancy network's surface onto its points, as finely as their number and noise allow."""

import igl
import numpy as np

from ...geometry.meshes.contouring import Contour
from ...geometry.meshes.fairing import pull_of
from ...geometry.meshes.intersections import untangled
from ...geometry.meshes.skin import Skin
from ...geometry.meshes.triangles import Surface
from ...geometry.vectors import dot
from ..analysis.cloud import Cloud
from ..analysis.patches import SIGMAS
from ..analysis.planes import Plane
from ..analysis.rows import thinned
from ..effort import Effort
from .flattening import flat_faces

# These are in lengths of the mesh's edges.
SHRINKING_STEP = 0.3  # it leaves room for smoothing within the longest step
REACH = 0.5  # beyond the noise: points farther off the surface are taken for strays
# These are beside a point's pull of 1.
SPRING, DAMPING = 0.0005, 0.02  # towards the network's surface, and towards where a vertex is
STIFFNESS, LEAST_STIFFNESS = 18.0, 0.02  # for each square edge in noise times spacing
MOST_BLUR = 3e-4  # that product, in square radii: among fewer points, the network has already done the smoothing
CLOSE, CLOSEST = 0.04, 3  # closer points than so many radii afford more smoothing, up to so many times
FLATNESS = 5.0  # how many times harder than its stiffness a flat face is held to its plane
FAITH = 0.5  # the share of the network's own bending that costs nothing
CREASING, CREASE_STIFFNESS = 0.03, 0.07  # how soon curvature times root spacing makes a crease, and its share
COARSEST = 1.1  # in spacings: a mesh with longer edges is divided
SOLVER_ROUNDS = 25


def drawn_onto(
    body: Contour,
    growth: float,
    cloud: Cloud,
    underside: np.ndarray,
    base: Plane | None,
    effort: Effort,
    smoothing: float,
) -> Surface:
    skin, refuge = Skin(body.vertices, body.faces), body.refuge
    shrinks = int(np.ceil(growth / (SHRINKING_STEP * skin.edge)))
    for _ in range(shrinks):
        skin.move(0.5 * (skin.bends - skin.blurred(skin.bends)) - growth / shrinks)
    means = cloud.with_outliers.at_most(effort.means // 4)
    points = np.concatenate([means.points, underside], dtype=np.float32)
    # Among few points curvature passes for noise, so the network's surface is the better yardstick.
    noise = min(cloud.patches.noise, 1.48 * float(np.median(skin.misses(points))))
    _draw(skin, points, noise, cloud.spacing, effort.rounds, smoothing)
    finest = COARSEST * max(cloud.spacing, 4 * noise) / effort.fineness
    while skin.edge > finest and len(skin.faces) < 0.6 * effort.cells:
        if 8 * len(skin.faces) > effort.cells and np.mean(skin.misses(thinned(points)) > 3 * noise) < 0.1:
            break  # a heavier mesh would only follow the noise
        both, faces = igl.upsample(np.hstack([skin.vertices, refuge]), skin.faces)
        skin, refuge = Skin(both[:, :3], np.ascontiguousarray(faces)), np.ascontiguousarray(both[:, 3:])
        points = np.concatenate([cloud.with_outliers.at_most(len(faces)).points, underside], dtype=np.float32)
        _draw(skin, points, noise, cloud.spacing, effort.rounds // 2, smoothing)
    vertices = skin.vertices.astype(float)
    if base:
        heights = base.heights(vertices)
        lowest = (heights < 0) | ((heights < skin.edge) & (skin.normals @ base.up < -0.9))
        vertices -= np.outer(heights * lowest, base.up)
    return untangled(vertices, skin.faces, refuge), skin.faces


def _draw(skin: Skin, points: np.ndarray, noise: float, spacing: float, rounds: int, smoothing: float) -> None:
    moved, counts = np.zeros(len(skin.vertices), "f4"), np.ones(len(points), "f4")
    expected = FAITH * skin.blurred(skin.bends)
    flat = None
    for index in range(rounds):
        nearest = skin.tree.nearest(points)[1][:, 0]
        weights, pulls = pull_of(
            points, counts, nearest, skin.vertices, skin.normals, SIGMAS * noise + REACH * skin.edge, skin.edge
        )
        stiffness = (
            max(smoothing**2, 0.1) * STIFFNESS * max(min(noise * spacing, MOST_BLUR) / skin.edge**2, LEAST_STIFFNESS)
        )
        stiffness *= np.clip(CLOSE / spacing, 1, CLOSEST)
        # Where the surface already bends much, bending costs less: so edges sharpen and rims stay.
        curvature = 8 * skin.blurred(skin.bends) / skin.edge**2
        stiffness = stiffness * (CREASE_STIFFNESS + 1 / (1 + np.square(curvature) * CREASING * spacing))
        weights += SPRING + DAMPING * min(len(points) / len(moved), 1)
        pulls -= SPRING * moved
        if smoothing and index == rounds - 2 > 0:
            close = np.abs(dot(points - skin.vertices[nearest], skin.normals[nearest])) < 3.5 * noise
            flat, planes = flat_faces(skin.vertices, skin.normals, skin.membrane, points[close], nearest[close], noise)
        if flat is not None:
            hold = FLATNESS * flat * stiffness
            weights, pulls = weights + hold, pulls + hold * (planes[:, 3] - dot(skin.vertices, planes[:, :3]))
        moved += skin.move(skin.membrane.steps(skin.bends - expected, stiffness, weights, pulls, SOLVER_ROUNDS))
