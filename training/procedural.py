"""Made-up shapes, for a model of things in general: creatures, furniture, vessels and machine parts."""

import numpy as np
from numpy.random import Generator

from .solids import ROUND, SQUARE, Solid, block, mirrored, outside_points, rod

SAMPLES = 10_000  # of which some are hidden
Design = tuple[list[Solid], list[Solid]]
"""Solids, and the hollows cut from them."""


def procedural_cloud(random: Generator) -> np.ndarray:
    designs = (_creature, _creature, _furniture, _furniture, _vessel, _assembly)
    return outside_points(*designs[random.integers(len(designs))](random), SAMPLES, random)


def _limb(random: Generator, start: object, heading: object, length: float, radius: float) -> list[Solid]:
    """Two rods with a bend between them."""
    joint, direction, rods = np.array(start, float), np.array(heading, float), []
    for thinning in (1, random.uniform(0.6, 0.9)):
        direction = direction / np.linalg.norm(direction) + random.normal(0, 0.3, 3)
        end = joint + direction / np.linalg.norm(direction) * length / 2
        rods.append(rod(joint, end, radius * thinning, taper=0.15))
        joint = end
    return rods


def _creature(random: Generator) -> Design:
    """It lies along Y. With limbs that point back it is a standing figure, and with none a fish or a bust."""
    uniform = random.uniform
    width, height, head = uniform(0.12, 0.42), uniform(0.12, 0.42), uniform(0.1, 0.3)
    skull = np.array([0, -0.5 - head * uniform(0, 1.3), uniform(0, 0.5) * random.integers(2)])
    trunk = [
        block([0, 0, 0], [width, 0.55, height], uniform(2, 3), uniform(2, 3), uniform(-0.2, 0.2)),
        block(skull, head * uniform(0.8, 1.3, 3), ROUND, ROUND),
        rod(np.array([0, -0.35, 0]), skull, head * uniform(0.4, 0.8)),
    ]
    if random.random() < 0.5:
        trunk += _limb(random, [0, 0.45, 0], [0, 1, uniform(-1, 1)], uniform(0.2, 0.9), uniform(0.03, 0.15))
    length, radius, sprawl = uniform(0.4, 1.2), uniform(0.035, 0.14), uniform(0, 1.5) ** 2
    standing, seed = random.random() < 0.3, random.integers(2**32)  # with an even seed, both sides are posed alike
    right: list[Solid] = []
    left: list[Solid] = []
    for y in np.linspace(-0.35, 0.35, 2 if standing else random.choice([0, 2, 2, 2, 3, 4])):
        heading = [1.5 if y < 0 else 0.2, 1, 0] if standing else [sprawl, y * sprawl * 2, -1]
        for side, source in ((right, np.random.default_rng(seed)), (left, np.random.default_rng(seed + seed % 2))):
            side += _limb(source, [0.6 * width, y, 0], heading, length, radius)
    extras = []
    if random.random() < 0.4:  # ears or horns
        extras += _limb(random, skull, [0.6, uniform(-1, 1), 1], head * uniform(1.5, 3), head * uniform(0.15, 0.4))
    if random.random() < 0.2:  # wings or fins
        span = uniform(0.2, 0.7)
        axes = np.array(
            [[0, uniform(0.1, 0.3), 0], [0, 0, 0.03], [span, span * uniform(-0.2, 0.7), uniform(-0.2, 0.3)]]
        )
        extras.append(Solid(axes[2] * 0.9, axes, ROUND, 3, 0.3))
    return trunk + right + mirrored(left)[len(left) :] + mirrored(extras), []


def _furniture(random: Generator) -> Design:
    """A slab on legs, panels or a pedestal: a table, a bench, a seat, a bed or shelves."""
    uniform, seated = random.uniform, random.random() < 0.5
    x, y, height = 0.5 * np.exp(uniform(0, 1) ** 3), uniform(0.25, 0.6), uniform(0.2, 1.1)
    thick, leg, inset = 0.02 + 0.2 * uniform(0, 1) ** 3, uniform(0.02, 0.07), uniform(0.75, 0.95)
    section = SQUARE if random.random() < 0.8 else ROUND
    corner = np.array([x, y, 0]) * inset * (1 if section == SQUARE else 0.7)
    middle, sides = [block([0, 0, 0], [x, y, thick], section)], []
    support = random.random()
    if support < 0.6:
        splay, shape = uniform(1, 1.3) ** random.integers(2), random.choice([ROUND, SQUARE])
        sides += [rod(top, top * splay - [0, 0, height], leg, shape) for top in (corner, corner * [1, -1, 1])]
    elif support < 0.8:
        sides.append(block([corner[0], 0, -height / 2], [leg * uniform(0.6, 3), corner[1], height / 2]))
    else:
        middle.append(block([0, 0, -height / 2], [2 * leg, 2 * leg, height / 2], ROUND))
        middle.append(block([0, 0, -height], [*[y * uniform(0.5, 1)] * 2, 0.025], ROUND))
    if random.random() < 0.2:
        middle.append(block([0, 0, -height * uniform(0.4, 0.9)], [*corner[:2], 0.02]))
    if seated:
        rise = uniform(0.2, 0.65)
        axes = np.array([[x, 0, 0], [0, min(thick, 0.12), 0], [0, rise * uniform(0, 0.3), rise]])
        middle.append(Solid(np.array([0, 0.9 * y, 0]) + axes[2], axes, SQUARE, random.choice([4, SQUARE])))
        if random.random() < 0.4:
            arm = rise * uniform(0.3, 0.6)
            sides.append(block([x, 0, arm * 0.7], [min(thick, 0.12), y, arm], 8, 8))
    return middle + mirrored(sides), []


def _vessel(random: Generator) -> Design:
    """A turned body, perhaps open or with a neck, and with a handle or a spout."""
    uniform, height = random.uniform, 0.5 * np.exp(random.uniform(-1, 0.9))
    ends, taper, is_open = random.choice([2, 3, 6, SQUARE]), uniform(-0.25, 0.25), random.random() < 0.35
    section, depth = (ROUND, 0.5) if random.random() < 0.7 else (uniform(2, 8), uniform(0.2, 0.5))
    solids, hollows = [block([0, 0, 0], [0.5, depth, height], section, ends, taper)], []
    if is_open:
        hollows.append(block([0, 0, 0], np.array([0.5, depth, height]) - uniform(0.025, 0.06), section, ends, taper))
        hollows.append(block([0, 0, height * uniform(1, 1.8)], [0.7, 0.7, height]))
    elif random.random() < 0.7:
        neck = depth * uniform(0.15, 0.7)
        solids.append(block([0, 0, height], [neck, neck, height * uniform(0.15, 0.9)], ROUND, 8, uniform(-0.3, 0.3)))
    if random.random() < 0.45:
        angles, reach, radius = np.linspace(-1.9, 1.9, 6), uniform(0.2, 0.4), uniform(0.03, 0.06)
        arc = np.stack([0.48 + reach * np.cos(angles), 0 * angles, height * (0.45 * np.sin(angles) - 0.1)], axis=1)
        solids += [rod(arc[index], arc[index + 1], radius) for index in range(5)]
    if random.random() < 0.2:
        solids += _limb(random, [-0.4, 0, 0], [-1, 0, 0.8], uniform(0.3, 0.7), uniform(0.05, 0.1))
    return solids, hollows


def _assembly(random: Generator) -> Design:
    """Blocks, cylinders and lumps, each starting within an earlier one."""
    solids: list[Solid] = []
    lumpy, symmetric = random.random() < 0.3, random.random() < 0.6
    for index in range(random.integers(1, 6)):
        sizes = np.exp(random.uniform(-1.1 if lumpy else -2, 0, 3)) * (0.8 if index else 1)
        section, ends = (random.uniform(2, 3),) * 2 if lumpy else (random.choice([ROUND, 5, SQUARE]), SQUARE)
        if section == ROUND:
            sizes[1] = sizes[0]
        axes, centre = np.roll(np.diag(sizes), random.integers(3), axis=1), np.zeros(3)
        if solids:
            parent = solids[random.integers(index)]
            centre = parent.centre + random.uniform(-0.6, 0.6, 3) @ parent.axes + random.uniform(-0.7, 0.7, 3) @ axes
        solids.append(Solid(centre * [not symmetric, 1, 1], axes, section, ends, random.uniform(0, 0.6) ** 3))
    return solids, []
