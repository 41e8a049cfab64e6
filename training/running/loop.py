"""The training loop. Every schedule follows the clock, so a run ends on time with its schedule complete."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hyperflow.checkpoints.card import Card
from hyperflow.checkpoints.checkpoint import Model, save_model
from hyperflow.errors import HyperFlowError
from hyperflow.model.devices import has_bfloat16
from hyperflow.model.threads import only_torch_threads
from hyperflow.model.triangulation import triangulate
from hyperflow.results.parts import TURNED, are_convex
from hyperflow.shapes.drawing import random_shapes

from ..data.batches import Batch, Batches
from ..data.convex_batches import ConvexBatch, ConvexBatches
from ..data.dataset import Dataset
from ..evaluation.pictures import save_curves, thumbnail
from ..evaluation.validation import ERROR, LOG_LIKELIHOOD, validate
from ..objectives.losses import OBJECTIVES, POLISH_MINUTES, SETTLING, ConvexObjective, Objective, PartsObjective
from ..objectives.prior_fitting import example_latents, fit_prior, fit_sizes
from .optimiser import Optimiser
from .process_group import ProcessGroup
from .state import State, save_state
from .watcher import SAMPLE_FACES, SAMPLES, Watcher, try_to_show

STATE_FILE = "state.safetensors"
SAVE_SECONDS = 50
SAVES_PER_PREVIEW = 3
PREVIEW_PRIOR_SECONDS = 1.5
PRIOR_SHARE, MAX_PRIOR_SECONDS = 0.07, 170
WARM_UP_STEPS = 40
DECAY_SHARE = 0.7
DIVERGED_RATIO = 2.0
MAX_FAILED_STEPS = 30


class Trainer:
    def __init__(
        self, state: State, watcher: Watcher, output: Path, group: ProcessGroup, clock: Callable[[], float]
    ) -> None:
        self._now, self._watcher, folder = clock, watcher, watcher.folder
        self._state, self._folder, self._output, self._group = state, folder, output, group
        settings, network = state.settings, state.network.to(group.device).requires_grad_()
        self._random = np.random.default_rng([settings.seed, group.rank, state.steps])
        torch.manual_seed(self._random.integers(2**63))
        self._bfloat16 = has_bfloat16(group.device)
        self._dataset = Dataset(folder)
        parts, data = network.architecture.parts, self._dataset
        is_round = bool(parts) and parts[0].form == TURNED
        self._batches: Batches | ConvexBatches
        kind: type[Objective]
        if are_convex(parts):
            self._batches, kind = ConvexBatches(data, parts[0].mirrored, self._random, group.device), ConvexObjective
        else:
            self._batches = Batches(data.train, settings.frame, self._random, group.device, data.outward, is_round)
            kind = PartsObjective if parts else OBJECTIVES[settings.objective]
        self._objective = kind(network, self._bfloat16, settings.minutes >= POLISH_MINUTES)
        self._optimiser = Optimiser(network.named_parameters(), self._bfloat16)
        self._optimiser.restore(state.optimiser)
        self._losses: list[float] = []
        self._head_start = SETTLING if parts and settings.start_from else 0.0  # its parts have found their places
        total = settings.minutes * 60
        self._prior_seconds = 0 if self._objective.trains_prior else min(PRIOR_SHARE * total, MAX_PRIOR_SECONDS)
        self._main_seconds = total - self._prior_seconds

    @only_torch_threads()
    def run(self) -> None:
        state, group = self._state, self._group
        objective = group.sharing_gradients(self._objective)
        batches: Iterator[Batch | ConvexBatch] = self._batches.varied(
            state.settings.batch_size, self._objective.flawed_share
        )
        self._started = self._now() - state.seconds
        last_saved, first_step, failures = state.seconds, state.steps, 0
        total = 60 * state.settings.minutes
        while (seconds := group.led(self._clock)) < self._main_seconds or not state.steps:
            state.seconds, progress = seconds, min(seconds / self._main_seconds, 1)
            if seconds - last_saved > SAVE_SECONDS and state.steps > first_step:
                last_saved = seconds
                group.led(self._save_progress)
            rate = min((state.steps + 1) / WARM_UP_STEPS, (1 - progress) / DECAY_SHARE + 0.01, 1)
            loss = self._learn(objective, next(batches), max(progress, self._head_start), rate)
            state.steps += 1
            failures = 0 if math.isfinite(loss) else failures + 1
            if failures >= MAX_FAILED_STEPS:
                raise self._diverged()
            self._losses.append(loss)
            if not group.rank:
                self._watcher.progress(seconds, total, f"step {state.steps}, {self._latest_error()}")
        state.seconds = seconds
        group.led(self._finish)

    def _learn(self, objective: nn.Module, batch: Batch | ConvexBatch, progress: float, rate: float) -> float:
        """One step. Its loss, or NaN if the step was not taken."""
        loss = objective(batch, progress)
        loss.backward()
        return float(loss.detach()) if self._optimiser.step(rate) else math.nan

    def _clock(self) -> float:
        return self._now() - self._started

    def _latest_error(self) -> str:
        history = self._state.history
        return f"{ERROR} {history[-1][ERROR]:.4f}" if history else "warming up"

    def _save_progress(self) -> None:
        self._validate_and_save()
        if len(self._state.history) % SAVES_PER_PREVIEW == 1:
            try_to_show(lambda: self._write_model(self._folder / "preview.safetensors", PREVIEW_PRIOR_SECONDS))

    def _finish(self) -> None:
        if self._losses:
            self._validate_and_save()
        self._write_model(self._output, self._prior_seconds)
        self._state.finished = True
        save_state(self._state, self._folder / STATE_FILE)

    def _validate_and_save(self) -> None:
        state = self._state
        scores = validate(state.network, self._dataset.held_out, state.settings.frame)
        best = min((row[ERROR] for row in state.history), default=np.inf)
        if isinstance(self._batches, ConvexBatches):  # a new shape gets another's parts, so its error may jump
            best = np.inf
        if not scores[ERROR] < DIVERGED_RATIO * best:
            raise self._diverged()
        loss = float(torch.tensor(self._losses).nanmean())
        self._losses.clear()
        state.history.append({"minutes": state.seconds / 60, "training loss": loss, **scores})
        state.optimiser = self._optimiser.state()
        save_state(state, self._folder / STATE_FILE)
        try_to_show(lambda: save_curves(state.history, self._folder / "curves.png"))

    def _write_model(self, path: Path, prior_seconds: float) -> None:
        state, settings = self._state, self._state.settings
        latents, shapes = example_latents(state.network, self._batches, self._random, self._bfloat16)
        fit_sizes(state.network.sizes, latents, shapes, self._dataset.log_sizes)
        if not self._objective.trains_prior:
            fit_prior(state.network, latents, len(self._dataset.train), prior_seconds, self._bfloat16, self._now)
        shown = (ERROR, LOG_LIKELIHOOD) if self._objective.trains_prior else (ERROR,)
        card = Card(
            data=f"{settings.source or Path(settings.data).name} ({len(self._dataset.train)} shapes)",
            terms=settings.terms,
            commercial_use=settings.commercial_use,
            command=settings.command,
            minutes=round(self._clock() / 60, 1),
            scores={name: round(state.history[-1][name], 4) for name in shown},
            parts=list(dict.fromkeys(part.name for part in state.network.architecture.parts)),
            size=settings.size,
        )
        model = Model(path.stem, state.network, settings.frame, card)
        samples = [
            triangulate(shape, SAMPLE_FACES, device=str(self._group.device))
            for shape, _ in islice(random_shapes(model, 0), SAMPLES)
        ]
        save_model(replace(model, card=replace(card, thumbnail=thumbnail(samples[0]))), path)
        self._watcher.show(samples)

    def _diverged(self) -> HyperFlowError:
        return HyperFlowError(
            f"Training diverged, so {self._output.name} was not written: --resume goes on from the last good state."
        )
