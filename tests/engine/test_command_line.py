import json
import os
import shutil
import subprocess
import sys

import numpy as np
import trimesh
from clouds import ROOT, ellipsoid, sphere

from hyperflow.cli.main import main

QUICK = ["--quality", "preview", "--model", "objects"]


def run(*arguments):
    return main([str(each) for each in arguments])


def test_a_batch_survives_a_bad_file_and_equal_stems(tmp_path, capsys):
    np.savetxt(tmp_path / "a.xyz", ellipsoid())
    np.save(tmp_path / "A.npy", sphere(500))
    np.savetxt(tmp_path / "few.xyz", sphere(5))
    inputs = [tmp_path / name for name in ("a.xyz", "few.xyz", "A.npy")]
    assert run("mesh", *inputs, "-o", tmp_path / "out", "--json", *QUICK) == 1
    printed = capsys.readouterr()
    lines = [json.loads(line) for line in printed.out.splitlines()]
    assert all({"input", "output", "model", "seconds", "fit_error"} <= line.keys() for line in lines)
    assert [line["output"] for line in lines] == [str(tmp_path / "out/a.ply"), None, str(tmp_path / "out/A-2.ply")]
    assert trimesh.load(lines[0]["output"]).volume < 2 < trimesh.load(lines[2]["output"]).volume
    assert printed.err.count("\n") == 1 and "few.xyz: The cloud has 5" in printed.err


def test_an_input_is_never_overwritten(tmp_path, capsys):
    trimesh.PointCloud(ellipsoid()).export(tmp_path / "a.ply")
    before = (tmp_path / "a.ply").read_bytes()
    for output in (tmp_path / "a.ply", tmp_path):
        assert run("mesh", tmp_path / "a.ply", "-o", output, *QUICK) == 1
        assert "is an input" in capsys.readouterr().err
    assert (tmp_path / "a.ply").read_bytes() == before


def test_generated_chairs_stand_up_and_face_minus_y(tmp_path):
    assert run("generate", "chair", "-n", 3, "--seed", 2, "--faces", 1000, "-o", tmp_path) == 0
    tops = [mesh.vertices[mesh.vertices[:, 2].argmax()] for mesh in map(trimesh.load, tmp_path.glob("*.ply"))]
    assert len(tops) == 3 and all(top[1] > 0.1 and top[2] > 0.4 for top in tops)


def test_a_morph_is_written_step_by_step(tmp_path):
    np.save(tmp_path / "a.npy", ellipsoid())
    np.save(tmp_path / "b.npy", sphere(500))
    assert (
        run(
            "morph",
            tmp_path / "a.npy",
            tmp_path / "b.npy",
            "-o",
            tmp_path / "out",
            "--steps",
            2,
            "--faces",
            800,
            "--model",
            "objects",
        )
        == 0
    )
    volumes = [trimesh.load(path).volume for path in sorted((tmp_path / "out").iterdir())]
    np.testing.assert_allclose(volumes[::2], [4 / 3 * np.pi * 0.24, 4 / 3 * np.pi], rtol=0.08)
    assert volumes == sorted(volumes)


def test_an_installed_copy_works_outside_the_checkout(tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "output"))
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True)
    shutil.rmtree(source)
    code = "import hyperflow, hyperflow_training.running.loop;"
    code += "hyperflow.generate('chair', faces=100); print(hyperflow.__file__)"
    options = {"env": os.environ | {"PYTHONPATH": str(target)}, "cwd": tmp_path, "text": True}
    assert subprocess.check_output([sys.executable, "-c", code], **options).startswith(str(target))
    assert "academic research only" in subprocess.check_output(
        [next(target.glob("bin/hyperflow*")), "models"], **options
    )
