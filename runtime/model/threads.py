"""Keeping thread pools from fighting.

torch and numpy each keep their own threads spinning after a call. Our calls are short and take
turns, so together the pools are slower than one thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from threadpoolctl import ThreadpoolController


@contextmanager
def only_torch_threads() -> Iterator[None]:
    """For training, whose tensors are large enough to share out."""
    pools, torch_folder = ThreadpoolController(), str(Path(torch.__file__).resolve().parent)
    others = [pool["filepath"] for pool in pools.info() if not pool["filepath"].startswith(torch_folder)]
    with pools.select(filepath=others).limit(limits=1):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with only_torch_threads():
            yield
    finally:
        torch.set_num_threads(before)
