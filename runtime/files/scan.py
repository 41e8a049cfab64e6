"""What a file holds, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..limits import MAX_POINTS
from .srgb import from_linear

POSITION, NORMAL, COLOUR = ("x", "y", "z"), ("nx", "ny", "nz"), ("red", "green", "blue")
Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
X_UP_TO_Z_UP = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
TO_Z_UP = {"x": X_UP_TO_Z_UP, "y": Y_UP_TO_Z_UP, "z": np.eye(3)}
TO_Z_UP |= {"-x": X_UP_TO_Z_UP.T, "-y": Y_UP_TO_Z_UP.T, "-z": np.diag([1, -1, -1])}
"""By the axis that points up in a file. Rows are where its X, Y and Z go."""
GREY = 128  # for a point with no colour, among others that have one
COUNT_DISAGREES = "it is cut short, or its header's count disagrees with its body"
# Other names that programs give these columns, in lower case with underscores between words.
ALIASES = {
    alias: name
    for index, axis in enumerate(POSITION)
    for name, aliases in {
        axis: (
            *("easting east e", "northing north n", "elevation elev height h altitude alt level rl")[index].split(),
            *(f"{word}_{axis}" for word in ("position", "pos", "point", "coord", "location")),
            *(f"points_{index}", f"{axis}_coord", f"{axis}_coordinate", f"p{axis}"),
        ),
        NORMAL[index]: (f"normal_{axis}", f"normal{axis}", f"n_{axis}", f"normals_{index}"),
        COLOUR[index]: (
            *(COLOUR[index][0] + end for end in ("", "f")),
            *(f"{word}_{COLOUR[index]}" for word in ("diffuse", "color")),
            *(f"{word}_{index}" for word in ("rgb", "rgba", "colors")),
        ),
    }.items()
    for alias in (name, *aliases)
}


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
    scanner: np.ndarray | None = None
    """(n, 3): from where each point was scanned, if the file says."""
    dropped: int = 0
    notes: tuple[str, ...] = ()
    """Sentences on what was dropped or changed."""
    classes: np.ndarray | None = None
    """(n,) uint8: LAS's classes, such as 2 for the ground, if any point has one."""
    ups: np.ndarray | None = None
    """(k, 3), if it was merged from passes whose tables were dropped: what was up in each."""
    intensities: np.ndarray | None = None
    """(n,): how strongly each point returned the beam, if a LAS file says."""

    def without(self, unwanted: np.ndarray, why: str) -> "Scan":
        """`why` completes the note "Left out 3 of the points, for ...". The scan must have no faces."""
        if not (count := int(np.count_nonzero(unwanted))):
            return self
        kept = {
            name: getattr(self, name) for name in ("points", "normals", "colours", "scanner", "classes", "intensities")
        }
        kept = {name: None if values is None else values[~unwanted] for name, values in kept.items()}
        note = f"Left out {count:,} of the points, for {why}."
        return replace(self, dropped=self.dropped + count, notes=(*self.notes, note), **kept)

    def turned(self, rotation: np.ndarray) -> "Scan":
        vectors = {name: getattr(self, name) for name in ("points", "normals", "scanner")}
        turn = rotation.astype(np.float32)  # exact, and it widens no float
        return replace(self, **{name: each @ turn for name, each in vectors.items() if each is not None})


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise BadFile(f"it declares {count:,} points, and the limit is {MAX_POINTS:,}")


def stacked(columns: Mapping[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray | None:
    return np.stack([columns[name] for name in names], axis=1) if set(names) <= columns.keys() else None


def scan_from_columns(named: Mapping[str, np.ndarray], faces: np.ndarray | None = None) -> Scan:
    lower = {name.lower(): values for name, values in named.items()}
    columns = {ALIASES[name]: values for name, values in lower.items() if name in ALIASES} | lower
    if (points := stacked(columns, POSITION)) is None:
        raise BadFile("it has no x, y and z")
    notes = []
    for kind, names in (("colours", COLOUR), ("normals", NORMAL)):
        missing = [name for name in names if name not in columns or np.isnan(columns[name]).all()]
        if 0 < len(missing) < 3 and sum(name in columns for name in names) > 1:
            notes.append(f"Its {kind} were left out, because it has no values for {' and '.join(missing)}.")
        columns = {name: values for name, values in columns.items() if name not in missing}
    given = stacked(columns, COLOUR)
    colours = None if given is None else colour_bytes(given)
    if given is not None and colours is not None and (blank := np.isnan(given).any(axis=1)).any():
        colours[blank] = GREY
        notes.append(f"Made {blank.sum():,} of the points grey, for an empty or error cell in their colour.")
    return Scan(points, stacked(columns, NORMAL), colours, faces, notes=tuple(notes))


def class_bytes(classes: np.ndarray) -> np.ndarray | None:
    """LAS's 0 and 1 both mean unclassified, and a number beyond a byte is no class of LAS."""
    classes = np.where((classes >= 0) & (classes <= 255), classes, 0).astype(np.uint8)
    return classes if (classes > 1).any() else None


def fans(polygons: list[list[int]] | np.ndarray) -> np.ndarray | None:
    """Polygons as triangles."""
    if isinstance(polygons, np.ndarray):
        triangles = [polygons[:, [0, corner, corner + 1]] for corner in range(1, polygons.shape[1] - 1)]
        return np.concatenate(triangles).astype(np.int64) if triangles and len(polygons) else None
    corners = [(each[0], each[at], each[at + 1]) for each in polygons for at in range(1, len(each) - 1)]
    return np.array(corners, dtype=np.int64) if corners else None


def linear_colours(colours: np.ndarray) -> np.ndarray | None:
    return colour_bytes(from_linear(colours))


def colour_bytes(colours: np.ndarray) -> np.ndarray | None:
    """Files scale colours to 1, 255 or 65,535. All black means that the scanner recorded none."""
    if colours.dtype != np.uint8:
        colours = np.nan_to_num(colours.astype(np.float32), posinf=0)
        sample = colours[:: len(colours) // 100_000 + 1]
        brightest = np.quantile(sample, 0.999) if len(sample) else 0  # a few may overshoot
        fractions = brightest <= 1 or (brightest < 4 and (sample % 1).any())
        colours = (colours * 255 if fractions else colours if brightest < 300 else colours // 256).round().clip(0, 255)
    return colours.astype(np.uint8, copy=False) if colours.any() else None
