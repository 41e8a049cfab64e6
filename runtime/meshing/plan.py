"""Choosing how a cloud gets its surface. This looks at measurements only, and builds nothing."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

METHODS = ("sheets", "site", "terrain", "block", "normals", "network", "volume", "tubes", "walls")
SHEETS, SITE, TERRAIN, BLOCK, NORMALS, NETWORK, VOLUME, TUBES, WALLS = METHODS
LANDS, THIN, BASED = (SITE, TERRAIN, BLOCK), (TUBES, WALLS), (NORMALS, NETWORK)
FLOW = "flow"
FEW, MANY = 2000, 60_000  # points. Normals of fewer are not tried; with more, they hold more than the network sees
# The shares of the area that may be rough, and have no body behind them: among fewer points, and among MANY.
MOST_ROUGH, MOST_UNBACKED = (0.12, 0.6), (0.01, 0.15)
MOST_OUTLIERS = 0.004  # among few points, outliers may be a thinly scanned part, which only the network can tell
ONE_SIDED = 0.3
WITHIN = 0.3
SURELY = 0.8  # in doubt it is an object: a thin solid keeps all that was scanned, and an open object is of less use


class Measured(Protocol):
    """Each is asked for only if the plan turns on it."""

    @property
    def classed(self) -> bool:
        """Whether the file classes some points as ground, buildings or the like."""

    @property
    def bare(self) -> bool:
        """Whether only the ground's points were kept."""

    @property
    def land(self) -> bool:
        """Whether it is a place that mostly faces one way."""

    @property
    def built_up(self) -> bool:
        """Whether it shows buildings from the air, which sees few of their walls."""

    @property
    def inwardness(self) -> float:
        """How much more walled in the side is that the file calls air than the other: 1 in a room, -1 on a ball."""

    @property
    def place(self) -> float:
        """The classifier's chance that it is a place."""

    @property
    def floor_removed(self) -> bool: ...

    @property
    def count(self) -> int: ...

    @property
    def fills_a_volume(self) -> bool: ...

    @property
    def stranded(self) -> float:
        """The share of the points that lie on twigs, wires and the like."""

    @property
    def wall(self) -> float:
        """If most of the points form two layers, their gap over the least that normals resolve. Otherwise 0."""

    @property
    def rough(self) -> float:
        """The share of the area at which the points do not resolve the surface."""

    @property
    def outliers(self) -> float:
        """Their share of the points."""

    @property
    def one_sidedness(self) -> float:
        """The length of the mean normal, or 0 if a flat base accounts for it."""

    @property
    def has_base(self) -> bool:
        """Whether its walls end on a plane. One layer cannot tell such a block from an open box."""

    @property
    def unbacked(self) -> float:
        """The share of the points that have no body behind them."""


@dataclass(frozen=True)
class Plan:
    method: str
    reason: str
    """A few words that follow "because"."""
    fallback: "Plan | None" = None
    """What is tried if the surface misses its points."""

    @property
    def surface(self) -> str:
        return "open" if self.method in (SHEETS, SITE, TERRAIN) else "solid"


def plan_for(cloud: Measured, surface: str = "auto", method: str = "auto") -> Plan:
    """What the caller asks for outranks what the file says, and that outranks the classifier."""
    if method != "auto":
        return Plan(method, "it was asked for")
    if surface == "solid" and cloud.land:
        return Plan(BLOCK, "a solid was asked for, and it is land")
    if cloud.bare:
        return Plan(TERRAIN, "only its ground was kept")
    if surface == "open":
        return _opening(cloud, "an open surface was asked for")
    if surface == "solid" or cloud.floor_removed:
        return _closing(cloud, "a solid was asked for" if surface == "solid" else "its ground was removed")
    if cloud.classed:
        return _opening(cloud, "the file classes it as land or buildings")
    if cloud.inwardness > WITHIN:
        return Plan(SHEETS, "the file says that it was scanned from within")
    if cloud.place > SURELY and not (cloud.fills_a_volume or cloud.wall):
        return _opening(cloud, "it looks like a place")
    return _closing(cloud, "it looks like an object")


def _opening(cloud: Measured, why: str) -> Plan:
    return Plan(SITE, f"{why}, and shows roofs from the air") if cloud.built_up else Plan(SHEETS, why)


def may_lack_a_side(plan: Plan, cloud: Measured) -> bool:
    """Many points that enclose a body need no help."""
    return plan.method == NETWORK or (plan.method == NORMALS and cloud.count < MANY / 2 and not cloud.wall)


def _closing(cloud: Measured, why: str) -> Plan:
    """The points' own normals serve if they resolve the whole surface and enclose it."""
    rough, unbacked = (np.interp(cloud.count, [MANY / 2, MANY], most) for most in (MOST_ROUGH, MOST_UNBACKED))
    if cloud.stranded > 0.5:
        return Plan(TUBES, f"{why}, and is mostly twigs, wires or bars")
    if cloud.wall:
        return Plan(
            NORMALS if cloud.wall > 1 and cloud.rough < MOST_ROUGH[0] else WALLS,
            "it has thin walls, scanned on both sides",
        )
    if cloud.fills_a_volume:
        return Plan(VOLUME, "the points fill a body")
    if cloud.count < FEW:
        return Plan(NETWORK, f"{why}, and has few points")
    if cloud.one_sidedness > ONE_SIDED:
        return Plan(NETWORK, f"{why}, and was seen from one side")
    # The network closes small flaws better, but it cannot see what is finer than its cells.
    usable = cloud.rough < MOST_ROUGH[1] and cloud.unbacked < MOST_UNBACKED[1]
    fallback = Plan(NORMALS, f"{why}, and is too intricate for the network") if usable else None
    if cloud.rough > rough or (cloud.count < MANY and cloud.outliers > MOST_OUTLIERS):
        return Plan(NETWORK, f"{why}, and is noisy or has thin parts", fallback)
    if cloud.unbacked > unbacked:
        return Plan(NETWORK, f"{why}, and was not scanned all round", fallback)
    return Plan(NORMALS, f"{why}, and was scanned all round" + " but for a flat base" * cloud.has_base)
