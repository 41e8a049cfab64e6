"""The classes of lidar points, as the LAS format numbers them."""

import re
from collections.abc import Iterable
from numbers import Integral

from ..errors import HyperFlowError

CLASSES = {
    "unclassified": (0, 1),
    "ground": (2,),
    "vegetation": (3, 4, 5),
    "building": (6,),
    "water": (9,),
    "rail": (10,),
    "road": (11,),
    "wire": (13, 14, 15, 16),
    "bridge": (17,),
}
FINER = {"low_vegetation": (3,), "medium_vegetation": (4,), "high_vegetation": (5,), "buildings": (6,)}
GROUND = 2
LAND = (GROUND, 9, 10, 11)
"""What lies on the ground itself."""
PLACE = (*LAND, 6, 17)


def class_numbers(classes: str | int | Iterable[str | int]) -> tuple[int, ...]:
    """Of names and numbers, or of one text of them such as `ground, 6`."""
    words = (
        re.split(r"[,;]", classes)
        if isinstance(classes, str)
        else classes
        if isinstance(classes, Iterable)
        else [classes]
    )
    found: set[int] = set()
    for word in words:
        name = re.sub(r"[\s-]+", "_", word.strip().lower()) if isinstance(word, str) else word
        if isinstance(name, str) and name in CLASSES | FINER:
            found.update((CLASSES | FINER)[name])
        elif (isinstance(name, Integral) or str(name).isdecimal()) and 0 <= int(name) <= 255:
            found.add(int(name))
        elif name != "":
            raise HyperFlowError(
                f"'{word}' is not a class: use {', '.join(CLASSES)}, or a number up to 255, with commas between."
            )
    if not found:
        raise HyperFlowError("Name at least one class to keep.")
    return tuple(sorted(found))


def class_name(number: int) -> str:
    return next((name for name, numbers in CLASSES.items() if number in numbers), str(number))
