"""The occupancy network's training run, which can be stopped and carried on."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import write_bytes
from hyperflow.model.devices import has_bfloat16
from hyperflow.model.occupancy import OccupancyNetwork

from ..running.optimiser import Optimiser
from .library import read_labelled
from .scans import Sample, sample

STATE_FILE, STATE_VERSION = "occupancy-state.safetensors", 1
BATCH = 4
RATE = 0.6  # of the optimiser's full rates
WARM_STEPS = 60
AVERAGED_STEPS = 150
SAVE_SECONDS = 240
HELD_OUT_SAMPLES = 64


class Run:
    def __init__(self, folder: Path, device: torch.device, start: OccupancyNetwork | None = None) -> None:
        self._folder, self._device = folder, device
        self._bfloat16 = has_bfloat16(device)
        self._network = OccupancyNetwork().moved_to(device)
        if start:
            self._network.load_state_dict(start.state_dict())
        self._optimiser = Optimiser(self._network.named_parameters(), self._bfloat16)
        self.averaged: OccupancyNetwork = deepcopy(self._network).requires_grad_(False)
        self.seconds, self.steps = 0.0, 0
        if (folder / STATE_FILE).exists():
            self._restore()

    def train(self, seconds: float, clock: Callable[[], float]) -> None:
        samples, saved = self._samples("train", self.steps), self.seconds
        while self.seconds < seconds:
            start = clock()
            for each in islice(samples, BATCH):
                # The root keeps missing sides, whose loss is large and mostly luck, from drowning the rest.
                ((self._loss(self._network, each) + 0.01).sqrt() / BATCH).backward()
            self.steps += 1
            rate = RATE * min(self.steps / WARM_STEPS, 1, 1.25 * (1 - self.seconds / seconds) + 0.01)
            self._optimiser.step(rate)
            for mean, weight in zip(self.averaged.parameters(), self._network.parameters(), strict=True):
                mean.lerp_(weight.detach(), max(1 / AVERAGED_STEPS, 10 / (self.steps + 9)))
            self.seconds += clock() - start
            if self.seconds >= min(saved + SAVE_SECONDS, seconds):
                self._save()
                saved, loss = self.seconds, self.held_out_loss()
                print(f"{saved / 60:.0f} minutes, {self.steps * BATCH:,} clouds: held-out loss {loss:.4f}", flush=True)

    def held_out_loss(self) -> float:
        samples = islice(self._samples("held", 0), HELD_OUT_SAMPLES)
        return float(np.mean([float(self._loss(self.averaged, each)) for each in samples]))

    def _samples(self, split: str, seed: int) -> Iterator[Sample]:
        paths, random = sorted((self._folder / split).glob("*.npz")), np.random.default_rng(seed)
        if not paths:
            raise HyperFlowError("There are too few shapes to train on and hold some out: raise --made-up.")
        while True:
            if made := sample(read_labelled(paths[random.integers(len(paths))]), random):
                yield made

    def _loss(self, network: OccupancyNetwork, taught: Sample) -> Tensor:
        """Cross-entropy, less the least that it could be."""
        voxels, places, wanted = (torch.from_numpy(each).to(self._device) for each in vars(taught).values())
        with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
            codes = network(voxels[None])[0]
        loss = functional.binary_cross_entropy_with_logits(network.logits(codes, places), wanted)
        return loss - functional.binary_cross_entropy(wanted, wanted)

    def _save(self) -> None:
        groups = {
            "network": self._network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "optimiser": self._optimiser.state(),
            "run": {"progress": torch.tensor([STATE_VERSION, self.seconds, self.steps], dtype=torch.float64)},
        }
        tensors = {f"{group}:{name}": value for group, values in groups.items() for name, value in values.items()}
        content = safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
        write_bytes(self._folder / STATE_FILE, content)

    def _restore(self) -> None:
        path, groups = self._folder / STATE_FILE, dict[str, dict[str, Tensor]]()
        try:
            for key, value in safetensors.torch.load(path.read_bytes()).items():
                group, name = key.split(":")
                groups.setdefault(group, {})[name] = value
            version, self.seconds, steps = groups["run"]["progress"].tolist()
            if version > STATE_VERSION:
                raise HyperFlowError(f"{path} comes from a newer HyperFlow (format {version:g}): please update.")
            self._network.load_state_dict(groups["network"])
            self.averaged.load_state_dict(groups["averaged"])
            self._optimiser.restore(groups["optimiser"])
        except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
            raise HyperFlowError(f"{path} is damaged, so the run cannot go on: delete it to start again.") from error
        self.steps = int(steps)
