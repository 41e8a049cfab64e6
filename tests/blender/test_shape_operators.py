import os
import subprocess

import bpy
import numpy as np
import pytest
from build_extension import MODULE
from clouds import FIXTURES, ellipsoid, off_ellipsoid
from mathutils.bvhtree import BVHTree
from scenes import add_cloud, generate, is_closed_and_outwards, select, world_vertices


def gap(points, obj):
    tree = BVHTree.FromPolygons(world_vertices(obj).tolist(), [face.vertices[:] for face in obj.data.polygons])
    return np.mean([tree.find_nearest(point)[3] for point in points])


def slide(obj, name, value):
    obj[name] = value
    obj.update_tag()
    return world_vertices(obj)


def test_generated_shapes_stand_apart_round_the_cursor_at_their_real_size():
    bpy.context.scene.cursor.location = (10, 20, 30)
    shapes = generate(4)
    np.testing.assert_allclose(np.mean([each.location for each in shapes], axis=0), (10, 20, 30), atol=1e-4)
    for shape in shapes:
        low, high = world_vertices(shape).min(axis=0), world_vertices(shape).max(axis=0)
        np.testing.assert_allclose([*(low + high)[:2] / 2, low[2]], shape.location, atol=1e-4)
        assert is_closed_and_outwards(shape) and max(high - low) == pytest.approx(0.92, abs=1e-4)
    assert world_vertices(shapes[0])[:, 0].max() < world_vertices(shapes[1])[:, 0].min()


def test_generate_defaults_to_a_model_that_anyone_may_use_and_shows_them_all(addon):
    models = addon("hyperflow_blender.models")
    bpy.ops.hyperflow.generate(count=1)
    name = bpy.context.object.data.hyperflow.model
    card = models.card_of(models.available()[name])
    assert name == bpy.context.scene.hyperflow.generate.model and card.commercial_use and card.size
    models.named_items(None, None)
    pictures = [
        np.array(each.image_pixels_float) for each in addon("hyperflow_blender.thumbnails")._previews().values()
    ]
    assert len(pictures) >= len(models.bundled_paths()) and all(0.03 < each[3::4].mean() < 0.8 for each in pictures)


def lowest_material(obj):
    return obj.data.materials[min(obj.data.polygons, key=lambda face: face.center.z).material_index].name


def test_part_materials_are_shared_and_outlast_the_tools():
    first, second = generate(2, model="toy_car", part_materials=True)
    assert list(first.data.materials) == list(second.data.materials) and lowest_material(first) == "Toy Car Wheels"
    for tool in (bpy.ops.hyperflow.variations, bpy.ops.hyperflow.grow, bpy.ops.hyperflow.remesh):
        select(first)
        tool(resolution=3000)
        assert list(bpy.context.object.data.materials) == list(second.data.materials)
        assert {face.material_index for face in bpy.context.object.data.polygons} == {0, 1, 2}
    assert bpy.context.object == first and lowest_material(first) == "Toy Car Wheels"
    assert not generate(model="toy_car")[0].data.materials


def test_variations_of_the_monkey_keep_its_polygons_uvs_and_material():
    bpy.ops.mesh.primitive_monkey_add(rotation=(0, 0, 1))
    monkey = bpy.context.object
    monkey.data.materials.append(bpy.data.materials.new("Fur"))
    before = world_vertices(monkey)
    bpy.ops.hyperflow.variations(count=1)
    varied = bpy.context.object
    assert len(varied.data.polygons) == 500 and varied.data.uv_layers and varied.active_material.name == "Fur"
    assert 0.01 < np.abs(world_vertices(varied) - varied.location - before).mean() < 0.2
    np.testing.assert_array_equal(world_vertices(monkey), before)


def test_generate_matches_its_python_twin(tmp_path):
    code = (
        "import hyperflow as h, numpy, sys;"
        "numpy.save(sys.argv[1], h.generate('chair', 2, 5, faces=1500, real_size=True)[1].vertices)"
    )
    subprocess.run([os.environ["HYPERFLOW_PYTHON"], "-c", code, tmp_path / "twin.npy"], check=True)
    ours = [vertex.co for vertex in generate(2, seed=5)[1].data.vertices]
    np.testing.assert_allclose(ours, np.load(tmp_path / "twin.npy"), atol=1e-5)


def test_quads():
    (shape,) = generate(quads=True)
    assert {len(face.vertices) for face in shape.data.polygons} == {4} and is_closed_and_outwards(shape)


def test_a_morph_meets_its_ends_and_plays_without_the_addon(tmp_path):
    first, second = generate(2, model="vessel", real_size=False)
    second.rotation_euler.z, second.scale = 1.0, (2, 2, 2)
    select(first, second)
    bpy.ops.hyperflow.morph(resolution=1500)
    names = [each.name for each in (bpy.context.object, first, second)]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "morph.blend"))
    bpy.ops.preferences.addon_disable(module=MODULE)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "morph.blend"), use_scripts=False)
        morph, first, second = (bpy.data.objects[name] for name in names)
        assert gap(slide(morph, "morph", 0.0), first) < 0.01
        assert gap(slide(morph, "morph", 1.0), second) < 0.02
        assert min(gap(slide(morph, "morph", 0.5), end) for end in (first, second)) > 0.1
        bpy.ops.wm.save_mainfile()
    finally:
        bpy.ops.preferences.addon_enable(module=MODULE)
    bpy.ops.wm.revert_mainfile()
    select(bpy.data.objects[names[1]])
    assert bpy.ops.hyperflow.remesh(resolution=600) == {"FINISHED"}


def test_a_cloud_can_be_an_end_of_a_morph():
    (chair,) = generate()
    select(add_cloud(ellipsoid()), chair)
    bpy.ops.hyperflow.morph(resolution=1500, model="objects", steps=2)
    assert off_ellipsoid(slide(bpy.context.object, "morph", 0.0)).mean() < 0.04


def test_a_morph_needs_two():
    generate()
    with pytest.raises(RuntimeError, match="at least two"):
        bpy.ops.hyperflow.morph()


def test_growth_goes_from_a_sphere_to_the_shape():
    (chair,) = generate(real_size=False)
    bpy.ops.hyperflow.grow(resolution=1500)
    grown = bpy.context.object
    assert np.ptp(np.linalg.norm(slide(grown, "grow", 0.0), axis=1)) < 1e-4
    slide(grown, "grow", 1.0)
    assert gap(world_vertices(chair), grown) < 3e-3


def test_the_default_cube_grows():
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    bpy.ops.hyperflow.grow(resolution=1500)
    assert gap(slide(bpy.context.object, "grow", 1.0), cube) < 0.03


def test_variations_differ_more_with_strength():
    (chair,) = generate()
    gaps = []
    for strength in (0.0, 0.2, 0.9):
        select(chair)
        bpy.ops.hyperflow.variations(count=2, strength=strength, resolution=1500)
        assert len(bpy.context.selected_objects) == 2
        gaps.append(gap([vertex.co for vertex in bpy.context.object.data.vertices], chair))
    assert gaps[0] < 1e-3 < gaps[1] < gaps[2]


def test_shells_and_resampling():
    (chair,) = generate()
    bpy.ops.hyperflow.shells(resolution=1500)
    assert [each.name.split()[-1] for each in bpy.context.selected_objects] == ["17%", "50%", "83%"]
    select(chair)
    bpy.ops.hyperflow.resample(points=700)
    points = world_vertices(bpy.context.object)
    assert len(points) == 700 and gap(points, chair) < 1e-4


def test_a_file_of_the_first_format_still_works():
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURES / "results_1.blend"))
    for obj in [each for each in bpy.data.objects if each.data.hyperflow.stored]:
        before = world_vertices(obj)
        select(obj)
        bpy.ops.hyperflow.remesh(resolution=4000)
        assert len(bpy.context.object.data.polygons) == 4000 and gap(before, bpy.context.object) < 0.005
    assert sum(len(each.data.polygons) == 4000 for each in bpy.data.objects) == 2


def test_a_file_of_the_second_format_keeps_its_parts():
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURES / "results_2.blend"))
    (car,) = bpy.data.objects
    before = world_vertices(car)
    select(car)
    bpy.ops.hyperflow.remesh(resolution=4000, quads=True)
    assert gap(before, bpy.context.object) < 0.02 and lowest_material(bpy.context.object) == "Toy Car Wheels"
