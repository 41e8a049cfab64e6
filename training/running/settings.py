"""What defines a training run. It is stored with the run's state, so that resuming needs no options."""

from dataclasses import dataclass

from hyperflow.checkpoints.card import UPRIGHT

AUTO, ONE_PART = "auto", "1"


@dataclass(frozen=True)
class Settings:
    data: str
    minutes: float = 10.0
    objective: str = "surface"
    parts: str = AUTO
    frame: str = UPRIGHT
    up: str | None = None
    keep_headings: bool = False
    outer_only: bool = False
    batch_size: int = 24
    seed: int = 0
    start_from: str | None = None
    size: float = 0.0
    source: str = ""
    terms: str = "not stated"
    commercial_use: bool = False
    command: str = ""
