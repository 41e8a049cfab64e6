import os

import laspy
import numpy as np
import plyfile
import pye57
import pytest
import trimesh
from clouds import ellipsoid
from pypcd4 import Encoding, PointCloud

from hyperflow import HyperFlowError, Mesh, read_scan, write_mesh

POINTS = ellipsoid(50).round(4)
COLOURS = np.random.default_rng(0).integers(256, size=(50, 3)).astype(np.uint8)
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
MAP_PLACE = np.array([512434, 5405590, 348])


def rows(separator=" ", table=POINTS, end="\n"):
    return "".join(separator.join(f"{value:g}" for value in row) + end for row in table)


def ply_text(count=50):
    return (
        f"ply\nformat ascii 1.0\nelement vertex {count}\n"
        + "".join(f"property float {a}\n" for a in "xyz")
        + "end_header\n"
        + rows()
    )


def write_ply(path, text=False, **extra):
    columns = dict(zip("xyz", POINTS.T, strict=True)) | extra
    vertices = plyfile.PlyElement.describe(np.rec.fromarrays(list(columns.values()), names=list(columns)), "vertex")
    camera = plyfile.PlyElement.describe(np.zeros(1, [("view_px", "f4")]), "camera")
    no_faces = plyfile.PlyElement.describe(np.zeros(0, [("vertex_indices", "i4", (3,))]), "face")
    plyfile.PlyData([vertices, no_faces, camera], text=text).write(path)


def write_las(path):
    las = laspy.create(point_format=2)
    las.header.scales = [1e-4] * 3
    las.x, las.y, las.z = POINTS.T
    las.red, las.green, las.blue = COLOURS.T.astype(np.uint16) * 257
    las.write(path)


def write_e57(path):
    names = ("cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue")
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(dict(zip(names, [*POINTS.T.copy(), *COLOURS.T.copy()], strict=True)))


def write_pcd(path):
    PointCloud.from_xyzrgb_points(np.c_[POINTS, PointCloud.encode_rgb(COLOURS)]).save(path, Encoding.BINARY)


WRITERS = {
    "a.PLY": lambda path: write_ply(path, red=COLOURS[:, 0], green=COLOURS[:, 1], blue=COLOURS[:, 2]),
    "splat.ply": lambda path: write_ply(
        path, True, **{f"f_dc_{k}": (COLOURS[:, k] / 255 - 0.5) / 0.28209479 for k in range(3)}
    ),
    "é a.las": write_las,
    "a.laz": write_las,
    "a.e57": write_e57,
    "a.pcd": write_pcd,
    "a.npy": lambda path: np.save(path, np.c_[POINTS, COLOURS]),
    "a.pts": lambda path: path.write_text("50\n" + rows(table=np.c_[POINTS, np.full(50, -900), COLOURS])),
    "a.obj": lambda path: path.write_text(
        "".join("v " + line for line in rows(table=np.c_[POINTS, COLOURS / 255]).splitlines(True))
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_points_and_colours(tmp_path, name):
    WRITERS[name](tmp_path / name)
    scan = read_scan(tmp_path / name)
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-4)
    np.testing.assert_array_equal(scan.colours, COLOURS)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.obj"])
@pytest.mark.parametrize("share", [0, 0.05, 0.8])
def test_a_cut_file_is_refused(tmp_path, name, share):
    WRITERS[name](tmp_path / name)
    os.truncate(tmp_path / name, int((tmp_path / name).stat().st_size * share))
    with pytest.raises(HyperFlowError, match=f"Cannot read .*{name}: "):
        read_scan(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        rows(),
        "\ufeff" + rows(",", end="\r\n"),
        rows("\t", end="\n\n"),
        rows("   ", end=" \n"),
        "50\n" + rows(),
        "50\n\n" + rows(),
        "Scan of 3 chairs\n\nX;Y;Z\n" + rows(";").replace(".", ",") + ";;\n",
        rows().replace(".", ","),
        "//X,Y,Z\n" + rows(", "),
        "# made 2024 10 12 by a scanner\n" + rows(),
        "Scan 2024 10 12\n" + rows(),
        "label,Z (m),Y (m),X (m)\n" + "".join(f'"a, b",{line}' for line in rows(",", POINTS[:, ::-1]).splitlines(True)),
        "".join(f"P{index} {line}" for index, line in enumerate(rows().splitlines(True))),
        rows(",", np.c_[np.arange(50) * 2, POINTS]),
        rows(",", np.c_[POINTS, np.linspace(0, 9.5, 50)], end=",\n"),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "cloud.CSV").write_bytes(text.encode())
    np.testing.assert_array_equal(read_scan(tmp_path / "cloud.CSV").points, POINTS)


def test_unnamed_normals_and_colours_are_told_apart(tmp_path):
    (tmp_path / "a.xyz").write_text(rows(table=np.c_[POINTS, COLOURS, NORMALS]))
    scan = read_scan(tmp_path / "a.xyz")
    np.testing.assert_allclose(scan.normals, NORMALS, atol=1e-5)
    np.testing.assert_array_equal(scan.colours, COLOURS)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.xyz", rows() + "1 2", "line 51"),
        ("a.csv", "x,y,z\noops,1,2\n" + rows(","), "line 2"),
        ("a.csv", rows("\t") + "1,280\t2\t3", "line 51"),
        ("a.xyz", "hello\nworld", "no rows"),
        ("a.pts", "60\n" + rows(), "declares 60 points but holds 50"),
        ("a.pts", "60\n\n" + rows(), "declares 60"),
        ("a.off", "OFF\n50 3 0\n" + rows() + "3 0 1 2\n", "count disagrees"),
        ("a.ply", ply_text(60), "count disagrees"),
        ("a.ply", ply_text(40), "more than its header"),
        ("a.ply", ply_text(10**12), "limit"),
        ("a.docx", "x", "its type"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(HyperFlowError, match=f"{name}: .*{words}"):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("suffix", ["ply", "obj", "stl", "glb"])
@pytest.mark.parametrize(("scale", "offset"), [(1, MAP_PLACE), (1e-6, 0)])
def test_written_meshes_keep_their_precision(tmp_path, suffix, scale, offset):
    ball = trimesh.creation.icosphere(1)
    vertices = ball.vertices * [1, 0.6, 0.3] * scale + offset
    write_mesh(Mesh(vertices=vertices, faces=ball.faces), tmp_path / f"a.{suffix}")
    scan = read_scan(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(scan.points[scan.faces], vertices[ball.faces], atol=1e-6 * scale, rtol=0)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.ply").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HyperFlowError, match="No space left"):
        write_mesh(Mesh(vertices=POINTS, faces=np.array([[0, 1, 2]])), tmp_path / "a.ply")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_real_scanners_files_load(outside_data):
    scans = (path for path in (outside_data / "scans").iterdir() if not path.name.startswith("biker"))
    counts = {path.name: len(read_scan(path).points) for path in scans}
    assert min(count for name, count in counts.items() if not name.endswith(".ptx")) > 1000
    assert (counts["bun000.ply"], counts["milk.pcd"], counts["bunnyInt32.e57"]) == (40256, 12575, 30571)


def test_ascii_ply_with_stray_white_space(tmp_path):
    (tmp_path / "a.ply").write_bytes(ply_text().replace("\n", " \r\n\r\n").encode())
    np.testing.assert_allclose(read_scan(tmp_path / "a.ply").points, POINTS, atol=1e-6)
