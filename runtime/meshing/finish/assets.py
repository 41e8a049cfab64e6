"""Game assets: a light mesh with UVs, a colour texture and a normal map."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...appearance.baking import Texels, colour_map, normal_map
from ...appearance.uvs import uv_layout
from ...geometry.meshes.parametrisation import SphereMap
from ...geometry.meshes.shading import CREASE, SMOOTH, Shading
from ...geometry.meshes.triangles import as_triangles, is_closed
from ...geometry.placement import Placement
from ...geometry.points.frames import bounding_ball
from ...geometry.vectors import dot, unit
from ...limits import ASSET_FACES, ASSET_TEXTURE, check_texture_size
from ...results.shape import Mesh
from ..analysis.averaging import averaged
from ..analysis.rows import Rows, usable_rows
from .placing import moves_for
from .resolution import remesh

AnyMesh = TypeVar("AnyMesh", bound=Mesh)


def game_asset(
    mesh: Mesh,
    faces: int = ASSET_FACES,
    texture: int = ASSET_TEXTURE,
    *,
    points: np.ndarray | None = None,
    colours: np.ndarray | None = None,
    upright: bool = False,
    quads: bool = False,
) -> Mesh:
    """`mesh` with at most `faces` triangles, and textures of that size. Colours come from a cloud if one is given.

    With `quads` it is the cage of a flowed sphere, and has a displacement map too.
    """
    check_texture_size(texture)
    mesh = replace(mesh, parts=None)  # decimating keeps to the count, and an atlas wastes no room on absent parts
    light = remesh(mesh, faces, quads) if quads or len(as_triangles(mesh.faces)) > faces else mesh
    rows = None if points is None or colours is None else usable_rows(points, None, colours, None)
    asset = textured(light, full_mesh(mesh), rows, texture)
    return asset.moved(*moves_for([asset], upright, None))


def full_mesh(mesh: Mesh) -> Mesh:
    """In triangles, and with all the detail that its shape keeps."""
    if mesh.shape and (detail := mesh.shape.detail) and is_closed(mesh.faces):  # a trimmed one is left so
        return Mesh(vertices=mesh.shape.placement.apply(detail.points), faces=detail.faces, colours=detail.colours)
    return Mesh(vertices=mesh.vertices, faces=as_triangles(mesh.faces), colours=mesh.colours)


def textured(light: AnyMesh, heavy: Mesh, rows: Rows | None, size: int, normals: np.ndarray | None = None) -> AnyMesh:
    """A sphere's quads are kept. `normals` are those at its triangles' corners, if it is shaded in its own way."""
    light = replace(light, parts=None)
    cage = light.directions is not None and light.faces.shape[1] == 4
    centre, radius = bounding_ball(heavy.vertices)
    frame, layout = Placement(np.eye(3), radius, centre), uv_layout(light, size)
    uvs, triangles = as_triangles(layout), as_triangles(light.faces)
    low, high = (frame.undo(light.vertices), triangles), (frame.undo(heavy.vertices), as_triangles(heavy.faces))
    points, colours = (
        (high[0], heavy.colours) if rows is None or rows.colours is None else coloured_means(rows, frame, size)
    )
    texels = Texels(uvs, size, max(len(points), len(high[0])))
    shading = Shading(*low, SMOOTH if cage else CREASE)
    normals = shading.corner_normals() if normals is None else normals
    frames, places = (
        texels.at(np.concatenate([normals, shading.corner_tangents(normals, uvs)], axis=2)),
        texels.at(low[0][triangles]),
    )
    if cage and light.shape and light.shape.detail and light.directions is not None:
        # Each texel knows its own place on the detail, however coarse the cage is.
        detail = light.shape.detail
        on_detail = SphereMap(detail.directions, detail.faces).at(
            texels.at(light.directions[triangles]), frame.undo(light.shape.placement.apply(detail.points))
        )
        heights, places = dot(on_detail - places, unit(frames[:, :3])), on_detail.astype(np.float32)
        light = replace(light, displacement=texels.picture((radius * heights).astype(np.float32)))
    light = light if cage else replace(light, faces=triangles)
    texture = None if colours is None else colour_map(texels, places, points, colours)
    return replace(
        light, uvs=layout if cage else uvs, texture=texture, normal_map=normal_map(texels, places, frames, high)
    )


def coloured_means(rows: Rows, frame: Placement, size: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The points round the frame's unit ball, averaged so that there are no more than texels."""
    means = averaged(rows, rows.probes(), frame, min(size**2 // 2, 3_000_000))
    return means.points, means.colours if len(means.table) else None
