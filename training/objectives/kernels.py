"""Triton kernels for the two costly parts of a step: the flow, and the search for nearest neighbours.

Each keeps in registers what plain torch writes to the card's memory. `accelerator.py` decides on their use.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from hyperflow.model import VelocityField, field

INPUT_GAIN, OUTPUT_GAIN, MAX_RATE = map(tl.constexpr, (field.INPUT_GAIN, field.OUTPUT_GAIN, field.MAX_RATE))
POINT_BLOCK, FLOW_WARPS, QUERY_BLOCK, LANES = 32, 1, 128, 16


class FusedField(VelocityField):
    """`flow` takes (count, 3) points, which get no gradient."""

    def flow(self, points: Tensor) -> tuple[Tensor, Tensor]:
        carried = _Flow.apply(self.weights.contiguous(), self.frames.contiguous(), points.contiguous(), self.width)
        return carried[..., :3], carried[..., 3]


def nearest_indices(queries: Tensor, points: Tensor) -> Tensor:
    batch, count, _ = queries.shape
    found = torch.empty(batch, count, dtype=torch.int64, device=queries.device)
    grid = (triton.cdiv(count, QUERY_BLOCK), batch)
    _nearest[grid](queries.contiguous(), points.contiguous(), found, count, points.shape[1], QUERY_BLOCK, LANES)
    return found


class _Flow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, frames: Tensor, points: Tensor, width: int) -> Tensor:
        (batch, stages, size), count = weights.shape, len(points)
        entries, carried = weights.new_empty(batch, stages, count, 4), weights.new_empty(batch, count, 4)
        context.grid = (triton.cdiv(count, POINT_BLOCK), batch)
        context.sizes = (count, stages, size, width, POINT_BLOCK)
        context.save_for_backward(weights, frames, entries)
        _forward[context.grid](weights, frames, points, entries, carried, *context.sizes, num_warps=FLOW_WARPS)
        return carried

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        weights, frames, entries = context.saved_tensors
        total = torch.zeros_like(weights)
        _backward[context.grid](
            weights, frames, entries, gradients[0].contiguous(), total, *context.sizes, num_warps=FLOW_WARPS
        )
        return total, None, None, None


@triton.jit
def _vector(place: tl.tensor, present: tl.tensor) -> tuple:
    return tl.load(place, present, 0.0), tl.load(place + 1, present, 0.0), tl.load(place + 2, present, 0.0)


@triton.jit
def _along(row: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    return tl.load(row) * x + tl.load(row + 1) * y + tl.load(row + 2) * z


@triton.jit
def _offsets(width: tl.constexpr) -> tuple:
    """Where each of `field.layer_shapes` lies among a stage's weights."""
    units = tl.arange(0, width)
    middle = 3 * width + units[:, None] * width + units[None, :]
    after = (3 + width) * width
    return 2 * units, 2 * width + units, middle, after + units, after + width + units, after + 3 * width


@triton.jit
def _network(weights: tl.tensor, u: tl.tensor, v: tl.tensor, width: tl.constexpr) -> tuple:
    """The two hidden layers before their SiLU, the rate and the drift."""
    weight_in, bias_in, weight_mid, bias_mid, weight_out, bias_out = _offsets(width)
    first = u[:, None] * tl.load(weights + weight_in)[None, :] + v[:, None] * tl.load(weights + weight_in + 1)[None, :]
    first = first * INPUT_GAIN + tl.load(weights + bias_in)[None, :]
    # Half precision rounds evenly. TF32 would cut towards zero, and the model would learn that bias.
    middle = tl.trans(tl.load(weights + weight_mid).to(tl.float16))
    second = tl.dot((first * tl.sigmoid(first)).to(tl.float16), middle) + tl.load(weights + bias_mid)[None, :]
    hidden = second * tl.sigmoid(second)
    rate = tl.sum(hidden * tl.load(weights + weight_out)[None, :], 1) + tl.load(weights + bias_out)
    drift = tl.sum(hidden * tl.load(weights + weight_out + width)[None, :], 1) + tl.load(weights + bias_out + 1)
    return first, second, (2 * tl.sigmoid(2 * rate * OUTPUT_GAIN) - 1) * MAX_RATE, drift * OUTPUT_GAIN


@triton.jit
def _silu_slope(value: tl.tensor) -> tl.tensor:
    gate = tl.sigmoid(value)
    return gate * (1 + value * (1 - gate))


@triton.jit(do_not_specialize=["count"])
def _forward(
    all_weights: tl.tensor,
    frames: tl.tensor,
    points: tl.tensor,
    entries: tl.tensor,
    carried: tl.tensor,
    count: tl.tensor,
    stages: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    shape, index = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    present = index < count
    x, y, z = _vector(points + 3 * index, present)
    log_det = tl.zeros_like(x)
    for stage in range(stages):
        frame, row = frames + 9 * stage, shape * stages + stage
        s, u, v = _along(frame, x, y, z), _along(frame + 3, x, y, z), _along(frame + 6, x, y, z)
        entry = entries + 4 * (row * count + index)
        tl.store(entry, s, present)
        tl.store(entry + 1, u, present)
        tl.store(entry + 2, v, present)
        _first, _second, rate, drift = _network(all_weights + row * size, u, v, width)
        slide = s * (tl.exp(rate) - 1) + drift
        x, y, z = x + slide * tl.load(frame), y + slide * tl.load(frame + 1), z + slide * tl.load(frame + 2)
        log_det += rate
    result = carried + 4 * (shape * count + index)
    tl.store(result, x, present)
    tl.store(result + 1, y, present)
    tl.store(result + 2, z, present)
    tl.store(result + 3, log_det, present)


@triton.jit(do_not_specialize=["count"])
def _backward(
    all_weights: tl.tensor,
    frames: tl.tensor,
    entries: tl.tensor,
    gradients: tl.tensor,
    totals: tl.tensor,
    count: tl.tensor,
    stages: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """`d_name` is the loss's gradient with respect to `name`."""
    shape, index = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    present, incoming = index < count, gradients + 4 * (shape * count + index)
    d_x, d_y, d_z = _vector(incoming, present)
    d_log_det = tl.load(incoming + 3, present, 0.0)
    weight_in, bias_in, weight_mid, bias_mid, weight_out, bias_out = _offsets(width)
    for done in range(stages):
        stage = stages - 1 - done
        frame, row = frames + 9 * stage, shape * stages + stage
        weights, total = all_weights + row * size, totals + row * size
        s, u, v = _vector(entries + 4 * (row * count + index), present)
        first, second, rate, _drift = _network(weights, u, v, width)

        d_slide = _along(frame, d_x, d_y, d_z)
        d_rate = (d_slide * s * tl.exp(rate) + d_log_det) * (-rate * rate / MAX_RATE + MAX_RATE) * OUTPUT_GAIN
        d_drift = d_slide * OUTPUT_GAIN
        hidden = second * tl.sigmoid(second)
        tl.atomic_add(total + bias_out, tl.sum(d_rate), sem="relaxed")
        tl.atomic_add(total + bias_out + 1, tl.sum(d_drift), sem="relaxed")
        tl.atomic_add(total + weight_out, tl.sum(hidden * d_rate[:, None], 0), sem="relaxed")
        tl.atomic_add(total + weight_out + width, tl.sum(hidden * d_drift[:, None], 0), sem="relaxed")

        d_second = d_rate[:, None] * tl.load(weights + weight_out)[None, :]
        d_second = (d_second + d_drift[:, None] * tl.load(weights + weight_out + width)[None, :]) * _silu_slope(second)
        tl.atomic_add(total + bias_mid, tl.sum(d_second, 0), sem="relaxed")
        tl.atomic_add(total + weight_mid, tl.dot(tl.trans(d_second), first * tl.sigmoid(first)), sem="relaxed")

        d_first = tl.dot(d_second, tl.load(weights + weight_mid)) * _silu_slope(first)
        tl.atomic_add(total + bias_in, tl.sum(d_first, 0), sem="relaxed")
        tl.atomic_add(total + weight_in, tl.sum(d_first * u[:, None], 0) * INPUT_GAIN, sem="relaxed")
        tl.atomic_add(total + weight_in + 1, tl.sum(d_first * v[:, None], 0) * INPUT_GAIN, sem="relaxed")

        d_s = d_slide * (tl.exp(rate) - 1)
        d_u = tl.sum(d_first * tl.load(weights + weight_in)[None, :], 1) * INPUT_GAIN
        d_v = tl.sum(d_first * tl.load(weights + weight_in + 1)[None, :], 1) * INPUT_GAIN
        d_x += d_s * tl.load(frame) + d_u * tl.load(frame + 3) + d_v * tl.load(frame + 6)
        d_y += d_s * tl.load(frame + 1) + d_u * tl.load(frame + 4) + d_v * tl.load(frame + 7)
        d_z += d_s * tl.load(frame + 2) + d_u * tl.load(frame + 5) + d_v * tl.load(frame + 8)


@triton.jit(do_not_specialize=["query_count", "point_count"])
def _nearest(
    queries: tl.tensor,
    points: tl.tensor,
    found: tl.tensor,
    query_count: tl.tensor,
    point_count: tl.tensor,
    block: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    shape, index = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    present, lane = index < query_count, tl.arange(0, lanes)
    x, y, z = _vector(queries + 3 * (shape * query_count + index[None, :]), present[None, :])
    least, starts = tl.full((lanes, block), float("inf"), tl.float32), tl.zeros((lanes, block), tl.int32)
    for start in range(0, point_count, lanes):
        point = points + 3 * (shape * point_count + tl.minimum(start + lane[:, None], point_count - 1))
        gap_x, gap_y, gap_z = x - tl.load(point), y - tl.load(point + 1), z - tl.load(point + 2)
        squared = gap_x * gap_x + gap_y * gap_y + gap_z * gap_z
        starts, least = tl.where(squared < least, start, starts), tl.minimum(squared, least)
    winners = tl.where(least == tl.min(least, 0)[None, :], starts + lane[:, None], 0)
    tl.store(found + shape * query_count + index, tl.minimum(tl.max(winners, 0), point_count - 1), present)
