"""The parts that a model builds its shapes from, and which of them each face of a mesh came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

FORMS = BOX, BALL, WHEEL, TURNED, CONVEX = "box", "ball", "wheel", "turned", "convex"
MIRROR = np.array([-1.0, 1.0, 1.0])
MAX_PARTS = 32
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Part:
    """Where a part usually is, in the unit ball. Each shape moves, resizes and bends it from there."""

    name: str
    centre: Triple
    size: Triple
    """Its three sides."""
    turn: Triple = (0.0, 0.0, 0.0)
    """Degrees about X, then Y, then Z."""
    form: str = BOX
    """A `BOX` may be rounded and bent. A `WHEEL` is a cylinder about X, and a `TURNED` part is round about Z.
    A `CONVEX` one is a box with flat cuts."""
    stiffness: float = 1.0
    """What bending it costs in training."""
    mirrored: bool = False
    """Whether the shape is its own mirror image in X. A part off that plane then comes as a pair."""
    optional: bool = False
    follows: bool = False
    """Whether it is there exactly when the part before it is. If that is optional, the two are joined."""
    stands: bool = False
    """Whether it is brought down to the floor when it ends near it."""

    @property
    def is_pair(self) -> bool:
        return self.mirrored and self.centre[0] != 0

    @property
    def is_centred(self) -> bool:
        return self.mirrored and self.centre[0] == 0


def parts_from(tables: Iterable[Mapping[str, Any]]) -> tuple[Part, ...]:
    """From stored or typed tables. Raises ValueError or TypeError, with the cause."""
    parts = tuple(_checked(Part(**table)) for table in tables)
    if len(parts) > MAX_PARTS:
        raise ValueError(f"there may be at most {MAX_PARTS} parts")
    if len(parts) > 1 and any(part.form == TURNED for part in parts):
        raise ValueError(f"a {TURNED} part must be the only one")
    if len({part.form == CONVEX for part in parts}) > 1:
        raise ValueError(f"either all parts are {CONVEX} or none is")
    if parts and (parts[0].follows or (parts[0].optional and not are_convex(parts))):
        raise ValueError("the first part can neither be optional nor follow another")
    return parts


def are_convex(parts: tuple[Part, ...]) -> bool:
    return bool(parts) and parts[0].form == CONVEX


def _checked(part: Part) -> Part:
    if not isinstance(part.name, str) or not part.name.strip():
        raise ValueError("each part needs a name")
    if part.form not in FORMS:
        raise ValueError(f"the form of {part.name} must be one of {', '.join(FORMS)}")
    if not all(isinstance(flag, bool) for flag in (part.mirrored, part.optional, part.follows, part.stands)):
        raise ValueError(f"{part.name} has a switch that is neither true nor false")
    if not isinstance(part.stiffness, int | float) or not 0 <= part.stiffness <= 100:
        raise ValueError(f"the stiffness of {part.name} must be a number from 0 to 100")
    triples: dict[str, Any] = {}
    for name, least, most in (("centre", -1, 1), ("size", 0.02, 2), ("turn", -90, 90)):
        values = getattr(part, name)
        numbers = isinstance(values, list | tuple) and all(isinstance(value, int | float) for value in values)
        if not (numbers and len(values) == 3 and all(least <= value <= most for value in values)):
            raise ValueError(f"the {name} of {part.name} must be three numbers from {least} to {most}")
        triples[name] = tuple(map(float, values))
    return replace(part, **triples)


@dataclass(frozen=True)
class PartMap:
    """A body is one closed image of the sphere: a part, or one of a pair."""

    body_names: tuple[str, ...]
    """For each body that the model has, whether this shape uses it or not."""
    bodies: np.ndarray
    """(m,): the body of each face."""
    directions: np.ndarray
    """(m, corners, 3): where on its body's sphere each corner started."""

    @property
    def names(self) -> tuple[str, ...]:
        """The same for all of a model's shapes. Parts that share a name count as one."""
        return tuple(dict.fromkeys(self.body_names))

    @property
    def of_faces(self) -> np.ndarray:
        """(m,) indices into `names`."""
        return np.array([self.names.index(name) for name in self.body_names])[self.bodies]

    def only(self, faces: np.ndarray) -> "PartMap":
        return PartMap(self.body_names, self.bodies[faces], self.directions[faces])


def bodies_of(parts: Iterable[Part]) -> list[tuple[int, bool]]:
    """Each body's part, and whether it is that part's mirror image."""
    return [(index, twin) for index, part in enumerate(parts) for twin in (False, True)[: 1 + part.is_pair]]


def body_names(parts: tuple[Part, ...]) -> tuple[str, ...]:
    return tuple(parts[part].name for part, _ in bodies_of(parts))


def leaders_of(parts: Iterable[Part]) -> list[int]:
    """For each part, the one that decides whether it is there."""
    return np.maximum.accumulate([index * (not part.follows) for index, part in enumerate(parts)]).tolist()
