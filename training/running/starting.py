"""Starting a run: its data is prepared, and its network is chosen to suit."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hyperflow.checkpoints.card import UPRIGHT
from hyperflow.checkpoints.catalogue import model_path
from hyperflow.checkpoints.checkpoint import load_model
from hyperflow.errors import HyperFlowError
from hyperflow.geometry.placement import Placement
from hyperflow.model import Architecture, Network
from hyperflow.model.threads import one_thread
from hyperflow.model.triangulation import triangulate
from hyperflow.results.parts import TURNED, Part, are_convex
from hyperflow.results.shape import Mesh, Shape

from ..data.dataset import Dataset, Survey, prepare_dataset
from ..data.layouts import read_layout, write_layout
from ..objectives.decomposition import decomposed
from ..objectives.moves import Solution
from ..objectives.slots import slotted
from .settings import AUTO, ONE_PART, Settings
from .state import State
from .watcher import SAMPLE_FACES, SAMPLES, Watcher

LAYOUT_FILE = "parts.toml"
SEARCH_SHARE = 0.5  # of the time
PREVIEW_SECONDS = 40
ROUND_BODY = Part("body", (0, 0, 0), (0.4, 0.4, 0.4), form=TURNED)


def first_state(settings: Settings, watcher: Watcher, clock: Callable[[], float]) -> State:
    folder = watcher.folder
    torch.manual_seed(settings.seed)
    given = () if settings.parts.lower() in (AUTO, ONE_PART) else read_layout(Path(settings.parts))
    parent = load_model(model_path(settings.start_from)) if settings.start_from else None
    if parent:
        if given or (settings.parts == ONE_PART and parent.network.architecture.parts):
            raise HyperFlowError("With --from, the parts are that model's: leave out --parts.")
        given = parent.network.architecture.parts
        # The parent's data stays in the weights, and so do its terms.
        inherited = f"; fine-tuned from {parent.name}: {parent.card.terms}" * (parent.card.terms != settings.terms)
        settings = replace(
            settings,
            terms=settings.terms + inherited,
            commercial_use=settings.commercial_use and parent.card.commercial_use,
        )
    one_part = settings.frame != UPRIGHT or settings.objective == "likelihood"
    if given and one_part:
        raise HyperFlowError("--any-pose and the likelihood objective need a model of one part.")
    search = not (parent or given or one_part or settings.parts == ONE_PART)
    survey = prepare_dataset(settings, folder, search, bool(given) and given[0].form == TURNED, watcher.warn)
    settings = replace(settings, size=settings.size or survey.size)
    parts = given if parent else tuple(_suited(part, survey) for part in given)
    state = State(settings, parent.network if parent else Network(Architecture()))
    if search and survey.is_round:
        parts = (ROUND_BODY,)
    elif search or are_convex(parts):
        start = clock()
        parts = _found(parts, parts[0].mirrored if parts else survey.mirrored, watcher, settings, clock)
        state.seconds = min(clock() - start, SEARCH_SHARE * 60 * settings.minutes)
    if parts and not parent:
        write_layout(parts, folder / LAYOUT_FILE)
        state.network = Network(Architecture.with_parts(parts))
    return state


def _suited(part: Part, survey: Survey) -> Part:
    x, y, z = part.centre
    return replace(part, mirrored=True, centre=(abs(x), y, z)) if survey.mirrored and part.form != TURNED else part


@one_thread()
def _found(
    given: tuple[Part, ...], mirrored: bool, watcher: Watcher, settings: Settings, clock: Callable[[], float]
) -> tuple[Part, ...]:
    """The layout of convex parts. Each shape's own are kept with the data."""
    data, start, total, next_preview = Dataset(watcher.folder), clock(), 60 * settings.minutes, PREVIEW_SECONDS / 4

    def progress(so_far: list[Solution]) -> float:
        nonlocal next_preview
        watcher.progress(seconds := clock() - start, total, "finding parts")
        if seconds > next_preview:
            next_preview = seconds + PREVIEW_SECONDS
            watcher.show([_built(each, mirrored) for each in so_far[:: -(-len(so_far) // SAMPLES)]])
        return seconds / (SEARCH_SHARE * total)

    solutions, sources = decomposed(data, mirrored, np.random.default_rng(settings.seed), progress)
    parts, weights = slotted(solutions, sources, mirrored, given)
    data.keep_weights(weights)
    return parts


def _built(solution: Solution, mirrored: bool) -> Mesh:
    parts, (weights,) = slotted([solution], np.zeros(1, int), mirrored, ())
    nothing = np.zeros(0, np.float32)
    return triangulate(Shape("", "", nothing, weights, nothing, 0, Placement.identity(), parts), SAMPLE_FACES)
