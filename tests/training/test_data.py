import numpy as np
import pytest
import trimesh
from clouds import box, sphere

from hyperflow import HyperFlowError
from hyperflow_training.data.dataset import Dataset, prepare_dataset
from hyperflow_training.data.headings import aligning_angles, turned
from hyperflow_training.data.sources import read_shapes
from hyperflow_training.running.settings import Settings


def seat(seed):
    """A slab with a back on its +Y side."""
    width, height = np.random.default_rng(seed).uniform(0.4, 0.7, 2)
    return np.concatenate(
        [box(300, seed) * [width, 0.5, 0.05], box(300, seed) * [width, 0.05, height] + [0, 0.45, height]]
    )


def tallest_axes(folder, up=None):
    return [int(np.ptp(shape.points, axis=0).argmax()) for shape in read_shapes(folder, up)]


def test_mixed_files_are_stood_up_and_bad_ones_listed(tmp_path, capsys):
    trimesh.creation.box((1, 3, 1)).export(tmp_path / "a.glb")
    trimesh.creation.box((100, 100, 300)).export(tmp_path / "b.STL")
    np.savetxt(tmp_path / "c.xyz", box(500) * [1e-3, 1e-3, 3e-3])
    (tmp_path / "d.ply").write_text("broken")
    assert tallest_axes(tmp_path) == [2, 2, 2]
    assert "d.ply" in capsys.readouterr().out
    assert tallest_axes(tmp_path, "y") == [2, 1, 1]


def test_only_visible_surfaces_are_sampled(tmp_path):
    (trimesh.creation.icosphere(3) + trimesh.creation.icosphere(2, 0.6)).export(tmp_path / "nested.obj")
    (shape,) = read_shapes(tmp_path, None)
    assert np.mean(np.linalg.norm(shape.points, axis=1) < 0.9) < 0.02


def test_test_splits_are_left_out_and_shapenet_is_y_up(tmp_path):
    for split in ("train", "val", "test"):
        (tmp_path / "03001627" / split).mkdir(parents=True)
        np.save(tmp_path / "03001627" / split / "a.npy", box(500) * ([1, 3, 1] if split == "train" else [3, 1, 1]))
    assert tallest_axes(tmp_path) == tallest_axes(tmp_path / "03001627") == [2]


def test_random_headings_are_aligned_and_right_ones_kept():
    shapes = np.array([seat(seed) for seed in range(20)])
    assert not aligning_angles(shapes).any()
    spins = np.random.default_rng(0).uniform(0, 2 * np.pi, 20)
    angles = aligning_angles(np.array([turned(shape, spin) for shape, spin in zip(shapes, spins, strict=True)]))
    heading = np.exp(1j * (angles + spins)).mean()
    assert abs(heading.real) > 0.99


def test_near_twins_are_held_out_together(tmp_path):
    (tmp_path / "in").mkdir()
    for family, name in enumerate("abcdefgh"):
        for number in (1, 2):
            np.save(tmp_path / f"in/{name}_{number:02}.npy", sphere(400, number) * [1, 1, 0.1 + family / 10])
    prepare_dataset(Settings(str(tmp_path / "in")), tmp_path)
    dataset = Dataset(tmp_path)
    held_out, train = (
        {round(float(shape[:, 2].max()), 1) for shape in part} for part in (dataset.held_out, dataset.train)
    )
    assert len(held_out) == 1 and len(train) == 7 and not held_out & train


def test_too_few_shapes_are_refused(tmp_path):
    with pytest.raises(HyperFlowError, match="0 readable shapes"):
        prepare_dataset(Settings(str(tmp_path)), tmp_path / "run")
