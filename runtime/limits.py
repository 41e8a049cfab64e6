"""What HyperFlow accepts. Anything beyond is refused before work starts."""

from numbers import Integral, Real

from .errors import HyperFlowError

MIN_POINTS, MAX_POINTS = 32, 100_000_000
MIN_FACES, MAX_FACES = 100, 2_000_000
DEFAULT_FACES, DETAILED_FACES = 20_000, 120_000  # of a flow alone, and of an animation between scans
ASSET_FACES, ASSET_TEXTURE = 5000, 2048
MAX_CELLS, MAX_TILED_CELLS = 6_000_000, 30_000_000  # that a surface may cross. A place's sheets are made in tiles
MAX_COUNT = 1000
MAX_SCANS = 200
MAX_LIKE_MESHES, MAX_LIKE_FACES = 500, 500_000  # to generate like, and the triangles of each
MIN_TRAINING_SHAPES = 5
MAX_KEYS = 256
MAX_RESAMPLED = 5_000_000
MAX_TEXTURE_SIZE = 8192
MAX_SEED = 2**63 - 1
MAX_VARIETY = 2.0
MAX_SMOOTHING = 10.0
SIZES = (1e-9, 1e9)


def check_range(name: str, value: float, least: float, most: float) -> None:
    whole = isinstance(least, int) and isinstance(most, int) and most > 1
    if not isinstance(value, Integral if whole else Real):
        raise HyperFlowError(f"The {name} must be a {'whole ' * whole}number, not {value!r}.")
    if not least <= value <= most:
        raise HyperFlowError(f"The {name} must be from {least:,} to {most:,}, not {value:,}.")


def check_texture_size(size: int) -> None:
    check_range("texture's size", size, 16, MAX_TEXTURE_SIZE)


def check_faces(faces: int) -> None:
    check_range("number of faces", faces, MIN_FACES, MAX_FACES)
