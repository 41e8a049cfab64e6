from itertools import permutations

import numpy as np
import pytest
from clouds import box, sphere

from hyperflow_training.evaluation import metrics


def test_emd_of_a_shift_is_its_length():
    assert metrics.earth_movers_distance(sphere(60), sphere(60)[::-1] + np.array([0.3, 0, 0.4])) == pytest.approx(0.5)


def test_emd_is_the_best_of_all_matchings():
    first, second = sphere(6), box(6)
    best = min(np.linalg.norm(first - second[list(order)], axis=1).mean() for order in permutations(range(6)))
    assert metrics.earth_movers_distances(np.array([first, second]))[0, 1] == pytest.approx(best)


def test_chamfer_sums_both_mean_squares():
    clouds = np.array([[[0.0, 0, 0], [1, 0, 0]], [[0, 0, 0], [0, 0, 3]]])
    np.testing.assert_allclose(metrics.chamfer_distances(clouds), [[0, 5], [5, 0]])
    np.testing.assert_allclose(metrics.chamfer_distances(clouds[:1], clouds), [[0, 5]])


def test_jsd_runs_from_equal_to_disjoint():
    cloud = sphere(500)[None]
    assert metrics.jensen_shannon_divergence(cloud, cloud) == 0
    assert metrics.jensen_shannon_divergence(cloud, cloud / 3) == pytest.approx(1)


def test_set_scores_on_a_line():
    samples, reference = np.array([0.0, 0.1, 5.0]), np.array([1.0, 5.2, 9.0])
    pairs = ((samples, samples), (samples, reference), (reference, reference))
    scores = metrics.set_scores(*(np.abs(np.subtract.outer(*pair)) for pair in pairs))
    assert scores == pytest.approx(((0.9 + 0.2 + 4) / 3, 200 / 3, 50))
