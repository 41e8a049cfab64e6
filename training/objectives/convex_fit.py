"""How well convex parts fit their shapes. Nothing is asked of faces that lie within, so parts overlap freely."""

import numpy as np
import torch
from torch import Tensor

from hyperflow.geometry.meshes.sphere import box_lattice
from hyperflow.geometry.points.neighbours import FEW_POINTS, nearest_indices, take_rows
from hyperflow.model.convex import DEPTHS, TIPS, TURN, Polytopes

from .convex_distances import padded, signed_distances

SLACK = 0.6  # beyond a box's corner, the height over its planes is about this much of the distance
FINE, SMALL_PART, MISSING_WEIGHT = 0.01, 0.1, 15.0
BOUND_WEIGHT, INVENTED = 2.5, 0.3
CUT_PRICE, TURN_PRICE, SIZE_PRICE, CROSSING = 8e-5, 4e-4, 5e-5, 0.02
PART_PRICE, PAIR_PRICE, POCKET_PRICE = 1e-3, 3e-4, 4e-4
ROUND_SHARE = 0.8  # of the price: a round part has few numbers, and a nearly round one looks dented
SEAM, SEAM_PRICE = 0.025, 0.02
ALONGSIDE = 0.7  # a cosine: parts that meet at an angle make a clean joint
CROWDING, MIXING, CROWD_POINTS = 0.1, 0.06, 1024


class ConvexFit:
    """`weights` has a row for each part that the (batch, parts) mask `present` has. Every cost is (batch,)."""

    def __init__(self, weights: Tensor, centred: Tensor, present: Tensor, mirrored: bool) -> None:
        self._weights, self._present, self._paired = weights, present, ~centred & mirrored
        self._mirrored, self._box = mirrored, Polytopes(weights, centred)

    def misses(self, points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The points and then the queries; how far each is left out or, if negative, buried; and by which part."""
        places = self._folded(torch.cat([points, queries[..., :3]], dim=1))
        found, parts, _ = signed_distances(self._box, self._present, places)
        on_surface, beside = found.split([points.shape[1], queries.shape[1]], dim=1)
        side = queries[..., 3].sign()
        return places, torch.cat([on_surface, -side * (side * (SLACK * queries[..., 3] - beside)).relu()], 1), parts

    def loss(self, points: Tensor, queries: Tensor) -> Tensor:
        """Steep near zero, so a plane takes one face and not the mean of two; and squared, so small parts count."""
        distances, count = self.misses(points, queries)[1].abs(), points.shape[1]
        costs = distances + distances.clamp(max=FINE) + MISSING_WEIGHT * distances.clamp(max=SMALL_PART).square()
        return costs[:, :count].mean(dim=1) + BOUND_WEIGHT * costs[:, count:].mean(dim=1) + self._plainness()

    def prices(self) -> Tensor:
        prices = (PART_PRICE + PAIR_PRICE * self._paired) * torch.where(self._box.round, ROUND_SHARE, 1)
        return self._summed(prices + POCKET_PRICE * self._box.hollow)

    @torch.no_grad()
    def flaws(self, points: Tensor, queries: Tensor, pieces: Tensor) -> Tensor:
        """What shows plainly, and the loss hardly sees."""
        points, pieces = points[:, :CROWD_POINTS], pieces[:, :CROWD_POINTS]
        _, parts, normals = signed_distances(self._box, self._present, self._folded(points))
        most, homes = self._votes(parts, pieces).max(dim=2)
        mixing = 1 - most.sum(dim=1) / points.shape[1]  # of the points, those whose part lies mostly on another piece
        crowding = self._crowding(points, normals, (homes[..., None] == pieces[:, None])[self._present])
        return SEAM_PRICE * self._slits() + CROWDING * crowding + MIXING * mixing + INVENTED * self._invented(queries)

    def _votes(self, parts: Tensor, pieces: Tensor) -> Tensor:
        """(batch, parts, pieces): how many points each part has on each of the mesh's loose pieces."""
        count = int(pieces.max()) + 1
        votes = self._weights.new_zeros(len(parts), self._present.shape[1] * count)
        votes.scatter_add_(1, parts * count + pieces, votes.new_ones(parts.shape))
        return votes.unflatten(1, (-1, count))

    def _slits(self) -> Tensor:
        """Between the two of a pair."""
        is_split = self._paired & (self._box.centres[:, 0] - self._box.half_sides[:, 0] < SEAM)
        return self._summed(is_split * self._box.half_sides[:, 1:].prod(dim=1).sqrt())

    def _crowding(self, points: Tensor, normals: Tensor, on_its_piece: Tensor) -> Tensor:
        """The share of a piece along which several of its parts' faces lie, with steps and cracks between them."""
        shapes = self._present.nonzero()[:, 0]
        own = signed_distances(self._box, self._present.new_ones(len(shapes), 1), self._folded(points)[shapes])
        along = (own.distances.abs() < SEAM) & ((own.normals * normals[:, shapes]).sum(dim=0).abs() > ALONGSIDE)
        return (self._summed((along & on_its_piece).float()) - 1).relu().mean(dim=1)

    def _invented(self, queries: Tensor) -> Tensor:
        """Area times clearance, of what stands in open air. A thin fin buries hardly any queries."""
        box, (lattice, quads) = self._box, box_lattice((4, 4, 4))
        cube = queries.new_tensor(lattice)
        corners = box.placed(cube / box.gauges(cube))[:, quads]
        (first, second, third, fourth), middles = corners.unbind(dim=2), corners.mean(dim=2)
        areas = torch.linalg.cross(third - first, fourth - second).norm(dim=2) / 2
        areas *= (box.heights(middles)[:, 1] > 0) | ~box.hollow[:, None]
        middles, known = (
            self._folded(padded(middles, self._present).flatten(1, 2)),
            self._folded(queries[:, :FEW_POINTS]),
        )
        near = take_rows(known, nearest_indices(middles, known[..., :3]))
        clearances = (near[..., 3] - (middles - near[..., :3]).norm(dim=2) / 2).relu()
        return (clearances * padded(areas, self._present).flatten(1)).sum(dim=1)

    def _plainness(self) -> Tensor:
        """Parts are square and uncut unless the shape says otherwise, and one of a pair keeps to its side."""
        weights, box = self._weights, self._box
        prices = weights.new_tensor(CUT_PRICE * (np.count_nonzero(TIPS, axis=1) - 1))
        reach = (box.turns[:, 0].abs() * box.half_sides).sum(dim=1)
        return self._summed(
            (weights[:, DEPTHS].relu() + 0.02).sqrt().sub(0.02**0.5) @ prices * ~box.round
            + TURN_PRICE * weights[:, TURN].abs().sum(dim=1)
            + SIZE_PRICE * box.half_sides.sum(dim=1)
            + CROSSING * self._paired * (reach - box.centres[:, 0]).relu()
        )

    def _summed(self, costs: Tensor) -> Tensor:
        return padded(costs, self._present).sum(dim=1)

    def _folded(self, places: Tensor) -> Tensor:
        return torch.cat([places[..., :1].abs(), places[..., 1:]], dim=-1) if self._mirrored else places
