import numpy as np
import pytest
import trimesh
from artworks import RED, pieces_of, van, write_obj
from scipy.spatial import KDTree

import hyperflow
from hyperflow.cli.main import main
from hyperflow.files.gltf import GlbWriter, GltfFile
from hyperflow.geometry.meshes.polygons import polygon_normals, triangulated


@pytest.fixture(scope="module")
def vans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vans")
    write_obj(folder / "short.obj", van(3.8, 10))
    write_obj(folder / "long.OBJ", van(4.4, 16))
    return folder


@pytest.fixture(scope="module")
def made(vans):
    return hyperflow.generate("toy_car", 8, like=vans)


def test_polygons_uvs_and_materials_are_kept(made):
    for mesh in made:
        polygons = mesh.polygons
        assert np.count_nonzero(polygons.sizes > 4) == 8 and polygons.sizes.min() == 4
        np.testing.assert_allclose(polygons.uvs[:, 0], polygons.sizes.repeat(polygons.sizes) / 100)
        assert [polygons.materials[at].name for at in polygons.material_of].count("paint") == 6


def test_flat_stays_flat_wheels_stay_round_and_nothing_comes_apart(made):
    for mesh in made:
        corners, sizes = mesh.vertices[mesh.polygons.corners], mesh.polygons.sizes
        heights = (corners * polygon_normals(corners, sizes).repeat(sizes, axis=0)).sum(axis=1)
        assert max(map(np.ptp, np.split(heights, sizes.cumsum()[:-1]))) < 1e-3
        body, *others = sorted(pieces_of(mesh), key=lambda each: -each.volume)
        for piece in others:
            assert (piece.bounds[0] < body.bounds[1]).all() and (piece.bounds[1] > body.bounds[0]).all()
        for wheel in others[1:]:
            radii = np.linalg.norm((wheel.vertices - wheel.vertices.mean(axis=0))[:, 1:], axis=1)
            assert np.ptp(radii) < 0.01 * radii.mean()
        assert len(others) == 5 and mesh.vertices[:, 2].min() == pytest.approx(0)


def test_the_shapes_differ_and_wheels_are_swapped_as_a_set(vans, made):
    assert np.ptp([np.ptp(mesh.vertices[:, 2]) / np.ptp(mesh.vertices[:, 1]) for mesh in made]) > 0.05
    assert all(len(set(mesh.polygons.sizes) - {4}) == 1 for mesh in made)
    assert any(len(mesh.polygons.materials) == 4 for mesh in made)
    np.testing.assert_array_equal(hyperflow.generate("toy_car", 2, like=vans)[1].vertices, made[1].vertices)


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_written_file_keeps_the_picture(made, tmp_path, suffix):
    hyperflow.write_mesh(made[0], path := tmp_path / f"my van{suffix}")
    back = hyperflow.read_artwork(path)
    assert KDTree(made[0].vertices).query(back.vertices)[0].max() < 1e-5
    assert set(back.polygons.uvs[:, 0].round(4)) == set(made[0].polygons.uvs[:, 0].round(4))
    hyperflow.write_mesh(back, tmp_path / "back.obj")
    seen = trimesh.load_scene(tmp_path / "back.obj").geometry["paint"].visual.material
    assert seen.image.getpixel((0, 0)) == RED and seen.diffuse[0] == 255
    assert suffix == ".glb" or sorted(back.polygons.sizes) == sorted(made[0].polygons.sizes)


def test_sharp_and_smooth_edges_are_kept(tmp_path):
    whole = trimesh.util.concatenate(pieces_of(hyperflow.read_artwork(write_obj(tmp_path / "van.obj", van()))))
    whole.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0]))
    trimesh.graph.smooth_shade(whole, np.radians(40), None).export(tmp_path / "van.glb", include_normals=True)
    original = hyperflow.read_artwork(tmp_path / "van.glb")
    (mesh,) = hyperflow.generate("toy_car", like=[original])
    leanings = [
        (
            polygon_normals(each.vertices[each.faces.ravel()], each.polygons.sizes).repeat(3, 0) * each.polygons.normals
        ).sum(1)
        for each in (original, mesh)
    ]
    assert 0.9 < leanings[0].min() < 0.99 < leanings[0].max() and np.abs(np.subtract(*leanings)).max() < 0.01


def test_an_objs_materials_are_written_as_they_came(tmp_path):
    path, maps = write_obj(tmp_path / "van.obj", van()), tmp_path / "my maps"
    maps.mkdir()
    (tmp_path / "paint.png").rename(maps / "2 färg.png")
    (tmp_path / "secret.txt").write_text("mine")
    lines = ["newmtl paint", "d 0.5", "Ke 1 0 0", r"map_Kd -s 4 4 1 my maps\2 färg.png", "map_Bump -bm 2 secret.txt"]
    (tmp_path / "van.mtl").write_text("\n".join(lines), encoding="utf-8")
    with pytest.warns(hyperflow.FitWarning, match="secret.txt"):
        own = hyperflow.read_artwork(path)
    for name in ("new.obj", "new.glb"):
        hyperflow.write_mesh(own, tmp_path / "out" / name)
    assert "d 0.5\nKe 1 0 0\nmap_Kd -s 4 4 1 new_1.png\n\n" in (tmp_path / "out/new.mtl").read_text()
    assert (tmp_path / "out/new_1.png").read_bytes() == (maps / "2 färg.png").read_bytes()
    paint = GltfFile(tmp_path / "out/new.glb").header["materials"][0]
    assert paint["name"] == "paint" and paint["pbrMetallicRoughness"]["baseColorFactor"] == [1, 1, 1, 0.5]
    assert paint["pbrMetallicRoughness"]["metallicFactor"] == 0


def test_a_glbs_materials_are_written_as_they_came_and_bare_parts_keep_their_uvs(tmp_path):
    writer, corners = GlbWriter(np.zeros(3)), {"POSITION": np.eye(3), "TEXCOORD_0": np.eye(3)[:, :2] / 2}
    tiled = {
        "index": writer.texture(b"pixels", "image/png", {"wrapS": 33071}),
        "extensions": {"KHR_texture_transform": {"scale": [4, 4]}},
    }
    material = {
        "name": "lamp",
        "emissiveTexture": tiled,
        "extensions": {"KHR_materials_clearcoat": {"clearcoatFactor": 0.003}},
    }
    writer.primitive(corners | {"COLOR_0": np.eye(3)}, np.arange(3), writer.add("materials", material))
    writer.primitive(corners, np.arange(3), 0)
    del writer._primitives[1]["material"]
    (tmp_path / "lamp.glb").write_bytes(writer.content())
    own = hyperflow.read_artwork(tmp_path / "lamp.glb")
    assert (own.uvs[0] == own.uvs[1]).all() and own.colours.tolist()[2:4] == [[0, 0, 255], [255, 255, 255]]
    hyperflow.write_mesh(own, tmp_path / "new.glb")
    new = GltfFile(tmp_path / "new.glb")
    assert new.header["materials"][1] == material and new.header["samplers"] == [{"wrapS": 33071}]
    assert new.view(new.header["images"][0]["bufferView"]) == b"pixels" and len(new.header["extensionsUsed"]) == 2


def test_a_stray_vertex_moves_nothing_and_the_files_up_axis_is_kept(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    path = write_obj(folder / "van.obj", [(vertices[:, [0, 2, 1]] * [1, 1, -1], faces) for vertices, faces in van()])
    path.write_text(path.read_text() + "\nv 0 -5 20")
    assert main(["generate", "toy_car", "--like", str(folder), "--up", "y", "-o", str(tmp_path)]) == 0
    low, high = trimesh.load_mesh(tmp_path / "toy_car_0_000.obj").bounds
    assert low[1] == pytest.approx(0) and low[2] == pytest.approx(-high[2]) and high[2] - low[2] > 1.3 * high[1]


def test_a_concave_polygon_is_not_filled_in():
    arrow = np.array([[0, 0, 0], [2, 1, 0], [0, 2, 0], [1, 1, 0.0]])
    assert trimesh.Trimesh(arrow, triangulated(arrow, np.array([4]))[0]).area == pytest.approx(1)


def test_a_variation_of_a_known_mesh_is_carried_where_it_stands(vans):
    own = hyperflow.read_artwork(vans / "short.obj")
    for each in hyperflow.variations(own, count=2):
        assert 0.1 < np.abs(each.vertices - own.vertices).max() < 1.5
        assert each.vertices[:, 2].min() == pytest.approx(own.vertices[:, 2].min())
        assert list(each.polygons.sizes) == list(own.polygons.sizes)
        assert np.ptp(each.vertices[[1, 3, 5, 7], 2]) < 1e-6  # bending would warp its deck


def test_the_command_line_writes_the_folders_format_and_names_what_it_left_out(tmp_path, capsys):
    (folder := tmp_path / "mine").mkdir()
    write_obj(folder / "van.obj", van())
    (folder / "bad.glb").write_text("broken")
    assert main(["generate", "toy_car", "--like", str(folder), "-o", str(tmp_path / "new")]) == 0
    assert "bad.glb" in capsys.readouterr().err and (tmp_path / "new/toy_car_0_000.mtl").exists()
    assert main(["generate", "toy_car", "--like", str(folder), "-o", str(folder)]) == 1
    assert "among the originals" in capsys.readouterr().err


def test_there_must_be_a_mesh(tmp_path):
    for like, words in ((tmp_path, "no mesh"), (tmp_path / "gone", "does not exist")):
        with pytest.raises(hyperflow.HyperFlowError, match=words):
            hyperflow.generate("toy_car", like=like)
    with pytest.raises(hyperflow.HyperFlowError, match="limit is 500"):
        hyperflow.generate("toy_car", like=[write_obj(tmp_path / "van.obj", van())] * 501)
