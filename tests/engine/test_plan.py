"""The choice of method, from made-up measurements."""

from types import SimpleNamespace

import pytest

from hyperflow.meshing.plan import plan_for

STATUE = {
    **{"classed": False, "inwardness": 0.0, "place": 0.02, "floor_removed": False, "count": 300_000},
    **{"fills_a_volume": False, "rough": 0.05, "outliers": 0.0, "one_sidedness": 0.0, "unbacked": 0.0},
    **{"stranded": 0.0, "wall": 0.0, "has_base": False, "bare": False, "land": False, "built_up": False},
}


@pytest.mark.parametrize(
    ("changes", "asked", "method", "words"),
    [
        ({}, {}, "normals", "scanned all round"),
        ({"count": 500}, {}, "network", "few points"),
        ({"rough": 0.8}, {}, "network", "noisy"),
        ({"count": 5000, "outliers": 0.05}, {}, "network", "noisy"),
        ({"outliers": 0.05}, {}, "normals", "object"),
        ({"one_sidedness": 0.7}, {}, "network", "one side"),
        ({"unbacked": 0.4}, {}, "network", "not scanned all round"),
        ({"fills_a_volume": True, "place": 0.9}, {}, "volume", "fill a body"),
        ({"stranded": 0.9, "rough": 0.7}, {}, "tubes", "twigs"),
        ({"stranded": 0.1}, {}, "normals", "object"),
        ({"wall": 0.5, "place": 0.9}, {}, "walls", "thin walls"),
        ({"wall": 4.0, "unbacked": 0.5}, {}, "normals", "thin walls"),
        ({"bare": True, "land": True}, {}, "terrain", "only its ground"),
        ({"land": True}, {"surface": "solid"}, "block", "land"),
        ({"classed": True, "built_up": True}, {}, "site", "roofs"),
        ({"place": 0.7}, {}, "normals", "like an object"),
        ({"place": 0.9}, {}, "sheets", "looks like a place"),
        ({"classed": True}, {}, "sheets", "file classes"),
        ({"inwardness": 0.9}, {}, "sheets", "from within"),
        ({"place": 1.0, "classed": True, "floor_removed": True}, {}, "normals", "ground was removed"),
        ({"place": 1.0, "classed": True, "inwardness": 1.0}, {"surface": "solid"}, "normals", "asked for"),
        ({}, {"surface": "open"}, "sheets", "asked for"),
        ({"classed": True}, {"method": "network"}, "network", "asked for"),
    ],
)
def test_the_caller_outranks_the_file_which_outranks_the_classifier(changes, asked, method, words):
    plan = plan_for(SimpleNamespace(**STATUE | changes), **asked)
    assert plan.method == method and words in plan.reason
    assert plan.surface == ("open" if method in ("sheets", "site", "terrain") else "solid")


@pytest.mark.parametrize(("rough", "fallback"), [(0.4, "normals"), (0.8, None)])
def test_normals_stand_by_for_the_network_unless_they_would_give_gravel(rough, fallback):
    plan = plan_for(SimpleNamespace(**STATUE | {"count": 20_000, "rough": rough}))
    assert plan.method == "network" and (plan.fallback and plan.fallback.method) == fallback


def test_a_place_is_planned_without_the_slow_measurements_of_a_solid():
    place = SimpleNamespace(
        floor_removed=False,
        classed=False,
        inwardness=0.0,
        place=0.9,
        fills_a_volume=False,
        wall=0,
        bare=False,
        built_up=False,
    )
    assert plan_for(place).method == "sheets"
    assert plan_for(SimpleNamespace(), method="normals").method == "normals"
