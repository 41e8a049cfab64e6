"""What each quality spends."""

from dataclasses import dataclass

SLANT = 1.5  # how many cells a surface crosses for each of its area, on average


@dataclass(frozen=True)
class Effort:
    means: int
    """How many cells the points are averaged in, at most."""
    cells: int
    """How many cells the surface may cross. Each gives two faces."""
    fineness: float
    """How much finer than usual the cells are, for a given spacing and noise."""
    network_fineness: float
    """Likewise for the occupancy network's cells, beside those that it was trained on."""
    mirrors: int
    """How many mirror images of the cloud the occupancy network looks at, if the first two disagree."""
    rounds: int
    """Of drawing the network's surface onto the points."""
    fit_steps: int
    """Of a flow that is the whole answer."""


QUALITIES = {
    "preview": Effort(15_000, 15_000, 0.6, 0.75, 1, 2, 15),
    "standard": Effort(330_000, 290_000, 1.0, 1.15, 6, 6, 300),
    "high": Effort(1_400_000, 1_200_000, 2.0, 1.5, 8, 10, 1000),
}
