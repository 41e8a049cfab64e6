"""Generating like a collection, and training on one."""

import bpy
import numpy as np
import pytest
from artworks import van
from scenes import add_cloud, census, select, world_vertices
from windows import ESCAPE


def add_van(collection, name, length, sides, place):
    """Its wheels are its children, and those on one side are mirrored copies."""
    objects = []
    for number, (vertices, polygons) in enumerate(van(length, sides)):
        obj = add_cloud(vertices, f"{name} {number}", polygons)
        bpy.context.scene.collection.objects.unlink(obj)
        collection.objects.link(obj)
        obj.data.materials.append(bpy.data.materials.new(f"{name} {'rubber' if number > 1 else 'paint'}"))
        obj.data.uv_layers.new(name=name).uv.foreach_set("vector", np.full(2 * len(obj.data.loops), 0.25))
        obj.data.shade_smooth()
        obj.data.set_sharp_from_angle(angle=1)
        obj.parent = objects[0] if objects else None
        objects.append(obj)
    for left, right in zip(objects[2:4], objects[4:], strict=True):
        left.data, left.scale.x = right.data, -1
    objects[0].location = place
    return objects[0]


@pytest.fixture
def vans():
    collection = bpy.data.collections.new("My Vans")
    bpy.context.scene.collection.children.link(collection)
    bpy.context.view_layer.active_layer_collection = bpy.context.view_layer.layer_collection.children[0]
    for number in range(5):
        add_van(collection, f"Van{number}", 3.6 + number / 4, 10 + 2 * number, (5 * number, 20, 1))
    return collection


def test_shapes_like_a_collection_keep_all_that_its_meshes_have(vans):
    originals = [world_vertices(each) for each in vans.objects]
    assert bpy.ops.hyperflow.generate(model="toy_car", like="My Vans", count=6) == {"FINISHED"}
    made, makers = bpy.context.selected_objects, []
    assert len(made) == 6 and len(bpy.data.objects) == 36 and len(vans.objects) == 30
    for obj in made:
        data, sides = obj.data, max(len(polygon.vertices) for polygon in obj.data.polygons)
        assert len(data.polygons) == 12 + 4 * (sides + 2) and 2.5 < obj.dimensions.y < 7
        assert (
            sum(edge.use_edge_sharp for edge in data.edges)
            >= 22 + 8 * sides
            > 0
            < sum(not edge.use_edge_sharp for edge in data.edges)
        )
        assert len(data.uv_layers) == 1 and {tuple(each.vector) for each in data.uv_layers[0].uv} == {(0.25, 0.25)}
        names = [data.materials[polygon.material_index].name for polygon in data.polygons]
        assert sum("paint" in name for name in names) == 12
        assert all(
            each.normal.x * each.center.x > 0
            for each in data.polygons
            if abs(each.center.x) > obj.dimensions.x / 2 - 1e-3
        )
        makers.append({name.split()[0] for name in names})
    assert max(map(len, makers)) == 2
    assert all(np.array_equal(world_vertices(each), was) for each, was in zip(vans.objects, originals, strict=True))


def test_instances_and_an_objects_own_materials_count(vans):
    copy, wheel = bpy.data.objects.new("Copy", None), vans.objects["Van0 4"]
    copy.instance_type, copy.instance_collection = "COLLECTION", bpy.data.collections.new("One")
    for each in vans.objects[:6]:
        copy.instance_collection.objects.link(each)
    bpy.context.scene.collection.children.link(copies := bpy.data.collections.new("Copies"))
    copies.objects.link(copy)
    wheel.material_slots[0].link = "OBJECT"
    wheel.material_slots[0].material = bpy.data.materials.new("Gold")
    bpy.ops.hyperflow.generate(model="toy_car", like="Copies", count=1)
    assert len(bpy.context.object.data.polygons) == 60 and "Gold" in bpy.context.object.data.materials


def test_a_hidden_collection_serves_and_an_empty_one_is_refused(vans):
    for each in vans.objects:
        each.modifiers.new("", "TRIANGULATE")
    bpy.context.view_layer.layer_collection.children[0].exclude = True
    assert bpy.ops.hyperflow.generate(model="toy_car", like="My Vans", count=1) == {"FINISHED"}
    assert 2.5 < bpy.context.object.dimensions.y < 7 and bpy.context.object.dimensions.x > 1.3
    assert {len(each.vertices) for each in bpy.context.object.data.polygons} == {3} and len(bpy.data.collections) == 1
    bpy.data.collections.new("Nothing")
    for name, words in (("Nothing", "no meshes"), ("Gone", "no collection")):
        with pytest.raises(RuntimeError, match=words):
            bpy.ops.hyperflow.generate(model="toy_car", like=name)


def test_a_variation_of_a_known_mesh_keeps_its_deck_level(vans):
    select(*[each for each in vans.objects if each.name.startswith("Van1")])
    bpy.ops.object.join()
    bpy.context.object.shape_key_add()
    bpy.context.object.modifiers.new("", "WEIGHTED_NORMAL")
    bpy.context.object.scale.x, before = -1, bpy.context.object.dimensions.copy()
    bpy.ops.hyperflow.variations(count=1)
    bpy.context.view_layer.update()
    assert len(bpy.context.object.data.polygons) == 68 and "Van1 paint" in bpy.context.object.data.materials
    assert (bpy.context.object.dimensions - before).length > 0.01 and bpy.context.object.data.polygons[1].normal.x < 0
    assert "Variation" in bpy.context.object.name and np.ptp(world_vertices(bpy.context.object)[[1, 3, 5, 7], 2]) < 1e-5


def test_training_can_be_stopped_goes_on_and_ends_in_the_list(vans, addon, from_the_panel, monkeypatch):
    folder, preview = addon("hyperflow_blender.installation").trained_folder(), addon("hyperflow_blender.preview")
    before, settings, shown, kept = census(), bpy.context.scene.hyperflow, [], []
    settings.train.minutes, settings.train.commercial_use = 0.2, True
    state = folder / "my_vans.training/state.safetensors"
    assert from_the_panel(bpy.ops.hyperflow.train, lambda: state.exists() and ESCAPE) == {"CANCELLED"}
    assert not list(folder.rglob("*.ply"))
    (witness := state.with_name("witness")).touch()  # a new start would clear the folder
    monkeypatch.setattr(preview, "show", lambda vertices, faces: shown.append(len(faces)))
    outcome = from_the_panel(bpy.ops.hyperflow.train, lambda: kept.append(witness.exists()))
    assert outcome == {"FINISHED"} and census() == before and shown and np.mean(kept) > 0.8
    assert [path.name for path in folder.iterdir()] == ["my_vans.safetensors"]
    assert (settings.generate.model, settings.generate.like) == (str(folder / "my_vans.safetensors"), "My Vans")
    assert addon("hyperflow_blender.models").card_of(folder / "my_vans.safetensors").commercial_use
    assert from_the_panel(bpy.ops.hyperflow.generate) == {"FINISHED"} and len(bpy.context.selected_objects) == 4
    assert all(len(each.data.polygons) >= 60 for each in bpy.context.selected_objects)
    (folder / "my_vans.safetensors").unlink()


def test_too_few_shapes_are_refused_at_once(vans):
    bpy.data.batch_remove([each for each in vans.objects if each.name.startswith("Van0")])
    with pytest.raises(RuntimeError, match="holds 4 shapes"):
        bpy.ops.hyperflow.train()
