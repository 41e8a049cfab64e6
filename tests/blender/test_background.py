"""The path that every press of a button takes."""

import bpy
from clouds import ellipsoid
from scenes import add_cloud, census
from windows import ESCAPE


def test_the_panels_settings_are_used_and_a_preview_comes_first(from_the_panel, addon):
    add_cloud(ellipsoid())
    bpy.context.scene.hyperflow.mesh.resolution, preview, shown = 600, addon("hyperflow_blender.preview"), []
    assert from_the_panel(bpy.ops.hyperflow.mesh, lambda: shown.extend(preview._waiting)) == {"FINISHED"}
    assert shown and not preview._waiting and len(bpy.data.objects["Cloud Mesh"].data.polygons) == 600


def test_escape_leaves_the_scene_as_it_was(from_the_panel):
    add_cloud(ellipsoid())
    before = census()
    assert from_the_panel(bpy.ops.hyperflow.mesh, lambda: ESCAPE) == {"CANCELLED"} and census() == before


def test_an_edit_made_while_the_resolution_changes_is_kept(from_the_panel):
    add_cloud(ellipsoid())
    bpy.ops.hyperflow.mesh(resolution=1000)
    result = bpy.context.object

    def edit():
        result.data.vertices[0].co.z = 9

    from_the_panel(bpy.ops.hyperflow.remesh, edit, resolution=200)
    assert result.data.vertices[0].co.z == 9 and len(bpy.context.object.data.polygons) == 200
