"""Making one sound thing of a shape's parts: each meets the rest, and the feet stand on one floor."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components

from ..errors import HyperFlowError
from ..geometry.meshes.sphere import cube_sphere
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import length, unit
from ..results.parts import BALL, BOX, WHEEL, leaders_of
from .parts import PartsField

DIRECTIONS = cube_sphere(384)[0]
ENDS = np.r_[DIRECTIONS.argmax(axis=0), DIRECTIONS.argmin(axis=0)]  # the middles of a part's six sides
ALONG = np.arange(-0.2, 0.09, 0.004)  # where, from a part's end, another part is looked for
OVERLAP = 0.015  # how far a part is put into another
POKING = 0.05
FLOOR_REACH, FOOTING = 0.12, 0.04
OVERFLOW = "The model's flow overflows, so it gives no surface: train the model again."


class Assembly:
    """Of one shape. On top of its flow each part gets an affine map, which is near the identity.

    `present` lists the parts that the shape has. Inside, parts are numbered by their place in that list.
    """

    @torch.no_grad()
    def __init__(self, field: PartsField) -> None:
        self.field, self.present = field, np.flatnonzero(field.present[0].numpy()).tolist()
        self._field = field.only(self.present)
        self._parts, self.maps = self._field.parts, np.tile(np.eye(4), (len(self.present), 1, 1))
        # Each probe has a partner a little way inside its part.
        placed = [self._field.place(field.weights.new_tensor(DIRECTIONS), radius).points[0] for radius in (1, 0.8)]
        self._probes, self._inner = (each.numpy().astype(float) for each in placed)
        if not np.isfinite(self._probes).all():
            raise HyperFlowError(OVERFLOW)
        self.fault = 0.0
        """How far it is from sound as it came: the widest gap between its parts, or how far it overhangs its feet."""
        self.buried = np.zeros(self._probes.shape[:2], bool)
        """For each part, which of its `DIRECTIONS` lie in another."""
        if len(self._parts) > 1:
            self._join_followers()
            for part in range(len(self._parts)):
                self._seat_ends(part)
            self._bring_out_wheels()
            owners = np.arange(len(self._parts)).repeat(len(DIRECTIONS))
            held = self._holders(self._probes.reshape(-1, 3), owners).reshape(-1, *self.buried.shape)
            self.buried, touching = held.any(axis=0), held.any(axis=2)
            self._bridge(touching := touching | touching.T)
            self._stand(touching)

    @torch.no_grad()
    def carry(self, part: int, directions: np.ndarray, radius: float = 1.0, stages: int | None = None) -> np.ndarray:
        """Unit directions on one of the model's parts. One that this shape lacks is drawn into a point inside it."""
        alone = self.field.only([part])
        if part not in self.present:
            inner = self._inner.reshape(-1, 3)
            return np.tile(inner[length(inner - alone.centres[0].numpy()).argmin()], (len(directions), 1))
        points = alone.place(alone.weights.new_tensor(directions), radius, stages).points[0, 0].numpy()
        return _mapped(points, self.maps[self.present.index(part)])

    def rejoin(self, loose: np.ndarray) -> None:
        """Put these of the model's parts deeper into the rest. A contact may be too slight for a mesh to have it."""
        is_loose = np.isin(self.present, loose)
        self._bridge(is_loose[:, None] == is_loose)

    def _holders(self, points: np.ndarray, own: np.ndarray | int) -> np.ndarray:
        """(parts, count): whether each part but its own holds each point. Of a pair, only the stored one is asked."""
        lows, highs = self._probes.min(axis=1, keepdims=True) - POKING, self._probes.max(axis=1, keepdims=True) + POKING
        held = ((points > lows) & (points < highs)).all(axis=2) & (np.arange(len(lows))[:, None] != own)
        if held.any():  # only those in a part's box go through its flow
            asked = np.argsort(~held, axis=1, kind="stable")[:, : held.sum(axis=1).max()]
            unmapped = self._field.weights.new_tensor(_mapped(points[asked], np.linalg.inv(self.maps))[None])
            held[np.arange(len(held))[:, None], asked] &= self._field.contains(unmapped)[0].numpy()
        return held

    def _join_followers(self) -> None:
        """What comes and goes with an optional part, as a post does with its arm, is lengthened to reach it."""
        for part, leader in enumerate(leaders_of(self._parts)):
            if part != leader and self._parts[leader].optional:
                longest = int(self._field.half_sides[0, part].argmax())
                ends = ENDS[[longest, longest + 3]]
                moves = self._inner[leader] - self._probes[part, ends, None]
                end, goal = np.unravel_index(length(moves).argmin(), moves.shape[:2])
                outwards = self._probes[part, ends[end]] - self._probes[part].mean(axis=0)
                self._stretch(part, ends[end], outwards, moves[end, goal], is_rod=True)

    def _seat_ends(self, part: int) -> None:
        """An end or an edge that falls just short of another part, or just pokes through it, is put inside."""
        sides = np.tile(self._field.half_sides[0, part].numpy(), 2)
        free = (sides > 2 * sides.min()) & ~(self._parts[part].is_centred & (np.arange(6) % 3 == 0))
        if self._parts[part].form != BOX or not free.any():
            return
        ends = ENDS[free]
        outwards = unit(self._probes[part, ends] - self._inner[part, ends])
        rays = self._probes[part, ends, None] + outwards[:, None] * ALONG[:, None]
        hits = self._holders(rays.reshape(-1, 3), part).any(axis=0).reshape(len(ends), -1)
        for end, direction, side, inside in zip(ends, outwards, sides[free], hits, strict=True):
            # A run that begins beyond the part's far end is what the part grows from, and nothing that it pierces.
            runs = ALONG[np.flatnonzero(np.diff(np.r_[False, inside[:-1], False]))].reshape(-1, 2)
            runs = runs[(runs[:, 0] > max(ALONG[0], -1.5 * side)) & (runs[:, 1] > -POKING)]
            if len(runs) and not inside[np.abs(ALONG) < OVERLAP / 2].all():
                depths = np.minimum(np.diff(runs)[:, 0] / 2, OVERLAP)
                move = min(np.clip(0, runs[:, 0] + depths, runs[:, 1] - depths), key=abs)
                self._stretch(part, end, direction, move * direction)

    def _bring_out_wheels(self) -> None:
        """A wheel flush with its body fits a cloud as well as one that shows, and looks much worse."""
        is_wheel = np.array([part.form == WHEEL for part in self._parts])
        body = self._probes[~is_wheel].reshape(-1, 3)
        for part in np.flatnonzero(is_wheel):
            points = self._probes[part]
            outwards = np.array([np.sign(points[:, 0].mean()), 0, 0])
            beside = length((body - points.mean(axis=0))[:, 1:]) < 0.6 * np.ptp(points[:, 2])
            hidden = (body[beside] @ outwards).max(initial=-1) + OVERLAP - (points @ outwards).max()
            self._stretch(part, int((points @ outwards).argmax()), outwards, max(hidden, 0) * outwards)

    def _bridge(self, touching: np.ndarray) -> None:
        """Close the narrowest gap round the first part's piece, until there is no other piece."""
        while (pieces := connected_components(touching)[1]).any():
            held, loose = np.flatnonzero(pieces == pieces[0]), np.flatnonzero(pieces != pieces[0])
            distances, near = KDTree(self._probes[held].reshape(-1, 3)).nearest(self._probes[loose].reshape(-1, 3))
            nearest = int(distances.argmin())
            (one, end), (other, its_end) = (divmod(int(at), len(DIRECTIONS)) for at in (nearest, near[nearest, 0]))
            sides = [(int(loose[one]), end), (int(held[other]), its_end)]
            across = unit(self._probes[sides[0]] - self._probes[sides[1]])
            # Of a leg and a seat, the leg is stretched: it is the one that points at the other.
            sides.sort(
                key=lambda side: -np.ptp(self._probes[side[0]] @ across) / np.ptp(self._probes[side[0]], 0).max()
            )
            (mover, end), target = sides
            inwards = self._inner[target] - self._probes[target]
            goal = self._probes[target] + inwards * min(1, 2.5 * OVERLAP / float(length(inwards)))
            outwards = self._probes[mover, end] - self._probes[mover].mean(axis=0)
            self._stretch(mover, end, outwards, goal - self._probes[mover, end])
            touching[mover, target[0]] = touching[target[0], mover] = True
            self.fault = max(self.fault, float(distances[nearest, 0]))

    def _stand(self, touching: np.ndarray) -> None:
        lowest, down = self._probes[..., 2].min(axis=1), np.array([0, 0, -1.0])
        floor = lowest.min()
        for part in np.flatnonzero([part.stands for part in self._parts] & (lowest - floor < FLOOR_REACH)):
            rests_on_another = (touching[part] & (lowest < lowest[part] - OVERLAP)).any()
            if self._parts[part].form == WHEEL or not rests_on_another:
                self._stretch(part, int(self._probes[part, :, 2].argmin()), down, (lowest[part] - floor) * down)
        if any(part.stands for part in self.field.parts):
            feet, middle = self._probes[self._probes[..., 2] < floor + FOOTING][:, 1], self._probes[0, :, 1].mean()
            self.fault = max(self.fault, feet.min() - middle, middle - feet.max())

    def _stretch(self, part: int, end: int, outwards: np.ndarray, move: np.ndarray, is_rod: bool = False) -> None:
        """Move one end of a part, and leave the other where it is. What must stay round or thin moves whole."""
        affine, aside = np.eye(4), self._probes[part, end, 0]
        if self._parts[part].is_centred:
            affine[0, 0] += move[0] / aside if abs(aside) > 2 * abs(move[0]) else 0
            outwards, move = outwards * [0, 1, 1], move * [0, 1, 1]
        heights = self._probes[part] @ outwards
        span = heights[end] - heights.min()
        too_thin = span <= 1.5 * (-move @ outwards if is_rod else length(move) * length(outwards))
        if (self._parts[part].form in (BALL, WHEEL) and move[1:].any()) or too_thin:
            affine[3, :3] = move
        else:
            affine[:, :3] += np.outer(np.r_[outwards, -heights.min()] / span, move)
        self._probes[part], self._inner[part] = _mapped(self._probes[part], affine), _mapped(self._inner[part], affine)
        self.maps[part] = self.maps[part] @ affine


def _mapped(points: np.ndarray, affine: np.ndarray) -> np.ndarray:
    return points @ affine[..., :3, :3] + affine[..., 3:, :3]
