"""Quad cages, sculpts, morphs between scans, and baking onto the user's own mesh."""

import bpy
import numpy as np
from clouds import ellipsoid, sphere
from demo_scene import stage
from mathutils import Vector
from scenes import add_cloud, add_coloured_cloud, census, select, world_vertices
from test_assets import bumpy_ball, picture_of


def off_the_ball(points):
    ball = points / np.linalg.norm(points, axis=1, keepdims=True)
    radii = 1 + 0.02 * np.sin(14 * ball).prod(axis=1) + 0.01 * np.sin(25 * ball[:, 2])
    return np.abs(np.linalg.norm(points, axis=1) - radii).mean()


def test_a_light_cage_has_the_detail_in_a_multiresolution_modifier():
    add_cloud(bumpy_ball())
    bpy.ops.hyperflow.mesh(topology="sphere", multiresolution=True, resolution=600)
    cage = bpy.context.object
    assert len(cage.data.polygons) == 600 and cage.modifiers[0].total_levels >= 4
    assert off_the_ball(world_vertices(cage)) < 0.001
    assert census()[:2] == [["Cloud", "Cloud Mesh"]] * 2
    bpy.ops.hyperflow.game_asset(faces=6000, texture_size=64)
    assert len(bpy.context.object.data.polygons) == 6000


def test_a_quad_asset_and_the_users_own_mesh_are_shaded_like_the_scan(tmp_path):
    add_cloud(bumpy_ball())
    bpy.ops.hyperflow.mesh()
    heavy = bpy.context.object
    bpy.ops.hyperflow.game_asset(faces=400, texture_size=512, cage=True)
    cage = bpy.context.object
    assert {len(each.vertices) for each in cage.data.polygons} == {4} and f"{cage.name} Displacement" in bpy.data.images
    bpy.ops.mesh.primitive_uv_sphere_add(segments=24, ring_count=12, rotation=(0.4, 0.2, 1))
    bpy.ops.object.shade_smooth()
    select(own := bpy.context.object, heavy)
    bpy.ops.hyperflow.bake(texture_size=512)
    stage(Vector(), 2.2, (96, 96))
    bpy.context.scene.cycles.samples = 8
    wanted = picture_of(heavy, tmp_path / "heavy.png")
    for light in (cage, own):
        mapped = np.std(picture_of(light, tmp_path / f"{light.name}.png") - wanted)
        light.data.materials.clear()
        assert mapped < 0.45 * np.std(picture_of(light, tmp_path / f"{light.name} bare.png") - wanted)


def test_a_bake_leaves_the_users_own_materials_on_their_faces():
    add_cloud(sphere(2000))
    bpy.ops.hyperflow.mesh()
    scan = bpy.context.object
    bpy.ops.mesh.primitive_ico_sphere_add()
    own = bpy.context.object
    for name in "AB":
        own.data.materials.append(bpy.data.materials.new(name))
    own.data.polygons[0].material_index = 1
    select(own, scan)
    bpy.ops.hyperflow.bake(texture_size=64)
    assert len(own.data.materials) == 3 and [each.material_index for each in own.data.polygons[:2]] == [1, 0]


def test_the_numbers_by_which_files_hold_the_method_stay():
    items = bpy.context.scene.hyperflow.mesh.bl_rna.properties["method"].enum_items
    assert [items[name].value for name in ("auto", "sheets", "normals", "network", "volume")] == [0, 1, 2, 3, 4]


def test_a_morphs_colours_follow_its_slider(tmp_path):
    shapes = (sphere(3000), [1, 0, 0]), (ellipsoid(3000) * 1.5, [0, 0, 1])
    select(*(add_coloured_cloud(points, np.tile(colour, (3000, 1))) for points, colour in shapes))
    bpy.ops.hyperflow.morph(steps=2, resolution=2000)
    morph = bpy.context.object
    stage(Vector(), 2.2, (96, 96))
    bpy.context.scene.cycles.samples = 2
    reds = []
    for share in (0.0, 0.5, 1.0):
        morph["morph"] = share
        morph.update_tag()
        reds.append(picture_of(morph, tmp_path / f"{share}.png")[20:28, 20:28].mean())
    assert reds[0] > reds[1] + 0.05 > reds[2] + 0.1
