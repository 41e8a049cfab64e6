"""What a file holds, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..limits import MAX_POINTS

POSITION_NAMES = (("x", "y", "z"), ("easting", "northing", "elevation"), ("easting", "northing", "height"))
NORMAL_NAMES = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"), ("normalx", "normaly", "normalz"))
COLOUR_NAMES = (("red", "green", "blue"), ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
SPLAT_NAMES = (("f_dc_0", "f_dc_1", "f_dc_2"),)
SPLAT_SCALE = 0.28209479177387814  # the constant spherical harmonic


class BadFile(Exception):
    """Why a file cannot be read, as a clause that follows its name."""


@dataclass(frozen=True)
class Scan:
    points: np.ndarray
    """(n, 3), in the file's own precision."""
    normals: np.ndarray | None = None
    colours: np.ndarray | None = None
    """(n, 3) uint8, sRGB."""
    faces: np.ndarray | None = None
    """(m, 3), if the file is a mesh."""


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise BadFile(f"it declares {count:,} points, and the limit is {MAX_POINTS:,}")


def scan_from_columns(named: Mapping[str, np.ndarray], faces: np.ndarray | None = None) -> Scan:
    columns = {name.lower(): values for name, values in named.items()}

    def triple(choices: tuple[tuple[str, str, str], ...]) -> np.ndarray | None:
        names = next((names for names in choices if set(names) <= columns.keys()), None)
        return None if names is None else np.stack([columns[name] for name in names], axis=1)

    points, colours, splat = triple(POSITION_NAMES), triple(COLOUR_NAMES), triple(SPLAT_NAMES)
    if points is None:
        raise BadFile("it has no x, y and z")
    colours = colour_bytes(colours) if colours is not None else None if splat is None else splat_colours(splat)
    return Scan(points, triple(NORMAL_NAMES), colours, faces)


def linear_colours(colours: np.ndarray) -> np.ndarray | None:
    linear = colours.clip(0, 1)
    return colour_bytes(np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055).clip(0, 1))


def splat_colours(coefficients: np.ndarray) -> np.ndarray | None:
    return colour_bytes((0.5 + SPLAT_SCALE * coefficients).clip(0, 1))


def colour_bytes(colours: np.ndarray) -> np.ndarray | None:
    """Files scale colours to 1, 255 or 65,535. All black means that the scanner recorded none."""
    if colours.dtype != np.uint8:
        colours = np.nan_to_num(colours.astype(np.float32), posinf=0)
        brightest = colours.max(initial=0)
        colours = (colours * (255 if brightest <= 1 else 1 if brightest <= 255 else 1 / 257)).round().clip(0, 255)
    return colours.astype(np.uint8, copy=False) if colours.any() else None
