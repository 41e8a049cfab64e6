"""Who sees how a run is going. This one is a terminal, with pictures in the run's folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hyperflow.errors import HyperFlowError
from hyperflow.results.shape import Mesh

from ..evaluation.pictures import draw, save_sheet

SAMPLES, SAMPLE_FACES = 8, 4000
BAR = "{percentage:3.0f}%|{bar}| {desc}"


def try_to_show(write: Callable[[], None]) -> None:
    """On Windows a viewer may lock the file, which is no reason to end a run."""
    try:
        write()
    except HyperFlowError as error:
        tqdm.write(f"{error} Training goes on.")


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._bar: tqdm[Any] | None = None

    def progress(self, seconds: float, total: float, doing: str) -> None:
        if self._bar is None:
            self._bar = tqdm(total=total, bar_format=BAR, mininterval=1, leave=False)
        self._bar.set_description_str(f"{tqdm.format_interval(max(total - seconds, 0))} left, {doing}", refresh=False)
        self._bar.update(min(seconds, total) - self._bar.n)

    def show(self, samples: Sequence[Mesh]) -> None:
        pictures = [draw(each.vertices, each.faces) for each in samples]
        try_to_show(lambda: save_sheet(pictures, SAMPLES // 2, self.folder / "samples.png"))

    def tell(self, text: str) -> None:
        self.close()
        print(text)

    def warn(self, text: str) -> None:
        tqdm.write(text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
