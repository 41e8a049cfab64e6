"""The one worker, kept warm between jobs."""

from .client import Process
from .installation import log_path, worker_python

_worker: Process | None = None


def running() -> Process:
    global _worker
    python = worker_python()
    if _worker is None or not _worker.alive or _worker.python != python:
        stop()
        _worker = Process(python, "hyperflow.bridge.worker", log_path())
    return _worker


def stop() -> None:
    global _worker
    if _worker is not None:
        _worker.kill()
    _worker = None
