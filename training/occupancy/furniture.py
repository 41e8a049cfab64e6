"""Made-up furniture: plates on legs, frames, cushions and cases. Z is up."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from .primitives import SQUARE, Piece, block, curve, lathe, outline, shell, tube


def between(random: Generator, least: float, most: float) -> float:
    """Spread evenly over the logarithm, so that thin things are as common as thick ones."""
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def _section(random: Generator) -> np.ndarray:
    return outline(count=10) if random.random() < 0.5 else SQUARE * [1, random.choice([1, 1, 0.5])]


def _softness(random: Generator, chance: float) -> float | None:
    return random.uniform(3.5, 12) if random.random() < chance else None


def _mirrored(pieces: list[Piece]) -> list[Piece]:
    return pieces + [piece[:, ::-1] * [-1, 1, 1] for piece in pieces]


def _rod(start: tuple[float, ...], end: tuple[float, ...], radius: float, section: np.ndarray) -> Piece:
    return tube(np.array([start, end]), radius, section)


def _support(random: Generator, x: float, y: float, height: float) -> list[Piece]:
    """What holds up a plate of half-sides x and y, whose underside is at z = 0."""
    kind, radius, section = random.random(), between(random, 0.009, 0.04), _section(random)
    x, y = np.array([x, y]) * random.uniform(0.8, 1) - radius
    if kind < 0.55:
        splay, taper = random.choice([0, 0, random.uniform(0, 0.2)]) * height, random.choice([1, 1, 0.6])
        paths = (np.array([[x, side * y, 0], [x + splay, side * (y + splay), -height]]) for side in (1, -1))
        pieces = [tube(path, radius * np.array([1, taper]), section) for path in paths]
        if random.random() < 0.45:
            apron = random.uniform(0.03, 0.11)
            pieces += [block((0, side * y, -apron), (x, side * (y - 0.015), 0)) for side in (1, -1)]
            pieces.append(block((x - 0.015, -y, -apron), (x, y, 0)))
        share = random.uniform(0.5, 0.9)
        u, v, z = x + splay * share, y + splay * share, -height * share
        rungs = (((u, -v, z), (u, v, z)), ((0, v, z), (u, v, z)), ((0, -v, z), (u, -v, z)), ((0, 0, z), (u, 0, z)))
        pieces += [_rod(start, end, 0.7 * radius, section) for start, end in rungs[: random.choice([0, 0, 0, 1, 3, 4])]]
        return _mirrored(pieces + [block((0, -v, z), (u, v, z + 0.015))] * (random.random() < 0.12))
    if kind < 0.72:
        pieces, reach = [_rod((0, 0, 0), (0, 0, -height), 1.4 * radius, section)], random.uniform(0.6, 1.2) * min(x, y)
        if random.random() < 0.4:
            heights = np.array([0, 0.01, between(random, 0.015, 0.12)]) - height
            return [*pieces, lathe(outline(random.choice([2, 2, 20])), np.array([reach, reach, radius]), heights)]
        hub = (0, 0, random.uniform(0, 0.1) - height)
        feet = outline(count=int(random.integers(3, 7))) * reach
        return pieces + [_rod(hub, (*foot, -height), between(random, 0.015, 0.02), section) for foot in feet]
    if kind < 0.82:
        corners = [
            (x, -y, 0),
            (x, -y, -height),
            (x, y, -height),
            (x, y, 0) if random.random() < 0.6 else (0, y, -height),
        ]
        return _mirrored([_rod(corners[at], corners[at + 1], min(radius, 0.02), section) for at in range(3)])
    widths = [between(random, 0.008, 0.04) if random.random() < 0.55 else random.uniform(0.3, 0.7) * x for _ in "lr"]
    pieces = [block((side * x, -y, -height), (side * (x - w), y, 0)) for side, w in zip((1, -1), widths, strict=True)]
    back = block((-x, y - between(random, 0.005, 0.03), -height * random.uniform(0.3, 1)), (x, y, 0))
    return pieces + [back] * (random.random() < 0.6)


def table(random: Generator) -> list[Piece]:
    x, y, thickness = random.uniform(0.25, 0.7), random.uniform(0.2, 0.45), between(random, 0.005, 0.06)
    rounded = random.random() < 0.3
    top = lathe(outline(random.choice([2, 2, 6]), 40) if rounded else SQUARE, np.ones(2), np.array([0, thickness]))
    inset, height = 0.75 if rounded else 1, random.uniform(0.25, 0.8)
    pieces = [top * [x, y, 1], *_support(random, inset * x, inset * y, height)]
    if random.random() < 0.2:
        pieces += [piece + np.array([0, y - 0.1, 0]) for piece in _shelves(random, x, 0.1, random.uniform(0.1, 0.5))]
    if random.random() < 0.12:
        wing = [top * [y / 2, x / 2, 1], *_support(random, y / 2, x / 2, height)]
        pieces += [piece + np.array([x - y / 2, -y - x / 2, 0]) for piece in wing]
    return pieces


def chair(random: Generator) -> list[Piece]:
    x, y, back = random.uniform(0.19, 0.3) * random.choice([1, 1, 1, 1, 2.5]), random.uniform(0.19, 0.27), 0.0
    thickness, radius, section = between(random, 0.008, 0.11), between(random, 0.009, 0.028), _section(random)
    back, lean, bow = random.uniform(0.28, 0.7), random.uniform(0, 0.3), random.choice([0, random.uniform(0, 0.14)])
    pieces, across, kind = _support(random, x, y, random.uniform(0.25, 0.55)), np.linspace(-1, 1, 11), random.random()
    if kind < 0.25:  # moulded in one piece
        spine = curve(np.array([[-y, 0], [0, 0], [0.8 * y, 0.03], [1.1 * y, back / 2], [y + lean * back, back]]))
        inwards = np.gradient(spine, axis=0)[:, ::-1] * [-1, 1]
        inwards *= random.uniform(0, 0.17) / np.linalg.norm(inwards, axis=1, keepdims=True)
        sides = spine[:, None] + inwards[:, None] * np.abs(across[:, None]) ** random.uniform(2, 4)
        widths = curve(random.uniform(0.75, 1.1, 4))[:, None, None] * x * across[:, None]
        pieces.append(shell(np.concatenate([widths, sides], axis=2), min(thickness, 0.05)))
    else:
        pieces.append(block((-x, -y, 0), (x, y, thickness), _softness(random, 0.5)))

        def panel(low: float, high: float, depth: float) -> Piece:
            u, z = np.meshgrid(across, np.linspace(low, high, 4))
            return shell(np.stack([u * x, y + lean * z + bow * (0.6 - u**2), z], axis=2), depth)

        if kind < 0.45:
            rest = block((-x, y - 0.03, random.choice([0, 0.1])), (x, y + thickness, back), _softness(random, 0.6))
            pieces.append(rest + rest[..., 2:] * [0, lean, 0])
        elif kind < 0.7:
            pieces.append(
                panel(random.choice([0, random.uniform(0.1, 0.6)]) * back, back, between(random, 0.006, 0.06))
            )
        else:
            rails, width = np.linspace(back, 0.12, random.integers(2, 6))[:-1], random.uniform(0.03, 0.08)
            pieces += [panel(z - width, z, 0.018) for z in (rails[:1] if kind < 0.87 else rails)]
            slat = SQUARE * [between(random, 0.6, 3), 0.6] if random.random() < 0.5 else 0.7 * outline(count=8)
            for u in np.linspace(-1, 1, random.integers(3, 9))[1:-1] if kind < 0.87 else ():
                v = y + bow * (0.6 - u**2)
                pieces.append(_rod((u * x, v, 0), (u * x, v + lean * back, back), 0.012, slat))
        u, v = x - radius, y - 0.4 * bow
        pieces += _mirrored([_rod((u, v, 0), (u, v + lean * back, back * 0.98), radius, section)])
    if random.random() < 0.45:
        z, front = random.uniform(0.16, 0.26), -y * random.uniform(0.3, 0.95)
        ends = np.array([[x, y + lean * z, z], [x, front, z], [x, front, 0]])
        bent = [tube(curve(np.insert(ends, 1, (x + 0.02, 0, z + 0.02), axis=0)), radius, section)]
        jointed = [tube(ends[:2], radius, SQUARE * [between(random, 1, 2.5), 0.8]), tube(ends[1:], radius, section)]
        pieces += _mirrored([bent, jointed, [block((x - thickness, front, 0), (x, y, z))]][random.integers(3)])
    return pieces


def sofa(random: Generator) -> list[Piece]:
    """Or an armchair, or a bed."""
    x, y, base = random.uniform(0.25, 0.7), random.uniform(0.2, 0.3), random.uniform(0.05, 0.2)
    bed, power, depth = random.random() < 0.35, _softness(random, 0.6), between(random, 0.02, 0.14)
    y = x * random.uniform(1, 1.6) if bed else y
    back = block((-x, y, 0), (x, y + depth, base + random.uniform(0.15, 0.4)), power)
    pieces = [
        block((-x, -y, 0), (x, y + depth / 2, base)),
        back + back[..., 2:] * [0, random.uniform(0, 0.2) * (not bed), 0],
    ]
    edges, soft = np.linspace(-x, x, 2 if bed else random.integers(2, 5)), random.uniform(4, 14)
    for left, right in pairwise(edges):
        pieces.append(block((left, -y, base - 0.03), (right, y, base + 0.08), soft))
        pieces += [block((left, y - 0.09, base), (right, y + 0.02, base + 0.3), soft)] * (not bed and soft > 8)
    if bed:
        pieces += _mirrored([block((0.05 * x, 0.6 * y, base + 0.05), (0.85 * x, y, base + 0.16), 3)])
        pieces += [block((-x, -y - depth, 0), (x, -y, base + 0.13), power)] * (random.random() < 0.5)
    elif random.random() < 0.85:
        arm = block((x - 0.01, -y, 0), (x + between(random, 0.03, 0.15), y + depth, base + 0.19), power)
        pieces += _mirrored([arm])
    return pieces + (_support(random, x, y, random.uniform(0.03, 0.15)) if random.random() < 0.6 else [])


def _shelves(random: Generator, x: float, y: float, height: float) -> list[Piece]:
    board = between(random, 0.005, 0.03)
    pieces = [
        block((-x, -y, z), (x, y, z + board)) for z in np.linspace(0, height, random.integers(2, int(3 + 5 * height)))
    ]
    pieces += [
        block((u - board / 2, -y, 0), (u + board / 2, y, height)) for u in np.linspace(-x, x, random.integers(2, 5))
    ]
    return pieces + [block((-x, y - board, 0), (x, y, height))] * (random.random() < 0.75)


def case(random: Generator) -> list[Piece]:
    """Shelves, a chest of drawers, or a screen on its stand."""
    x, y, height, kind = (
        random.uniform(0.2, 0.5),
        random.uniform(0.12, 0.28),
        random.uniform(0.25, 0.9),
        random.random(),
    )
    if kind < 0.25:
        screen = block((-x, 0, 0), (x, between(random, 0.01, 0.09), 1.3 * x), _softness(random, 0.2))
        neck = block((-between(random, 0.02, 0.1), 0.01, -0.3 * x), (0.04, 0.05, 0.5 * x))
        foot = lathe(outline(random.choice([2, 20])) * [0.5 * x, 0.35 * x], np.ones(2), np.array([0, 0.015]) - 0.3 * x)
        return [screen, neck, foot]
    if kind < 0.5:
        pieces = _shelves(random, x, y, height)
    else:
        lip, rows = random.uniform(0, 0.03), np.linspace(0.02, height, random.integers(2, 6))
        pieces = [block((-x, -y, 0), (x, y, height)), block((-x - lip, -y - lip, height), (x + lip, y, height + 0.02))]
        for low, high in pairwise(rows):
            pieces.append(block((0.02 - x, -y - 0.01, low), (x - 0.02, 0, high - 0.02)))
            pieces.append(block((-0.05, -y - 0.035, (low + high) / 2), (0.05, 0, (low + high) / 2 + 0.015)))
    return pieces + (_support(random, x, y, between(random, 0.03, 0.4)) if random.random() < 0.5 else [])
