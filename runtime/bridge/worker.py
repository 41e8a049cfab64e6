"""The process that does Blender's jobs, so that Blender never imports torch."""

import os
import queue
import sys
import threading
import traceback
from functools import partial
from importlib import import_module
from typing import IO

from ..errors import HyperFlowError, as_sentence
from .protocol import Message, claim_standard_streams, receive, send


def serve(module: str) -> None:
    """Answer each request with that module's `run`."""
    requests, replies = claim_standard_streams()
    waiting: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    while True:
        send(replies, _answer(module, waiting.get(), replies))


def _listen(requests: IO[bytes], waiting: queue.SimpleQueue[Message]) -> None:
    """Reads even during a job, because the end of the input is the only sign that Blender has gone."""
    try:
        while True:
            waiting.put(receive(requests))
    except EOFError:
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)


def _answer(module: str, request: Message, replies: IO[bytes]) -> Message:
    try:
        # Imported here, so that a missing library gets an answer too.
        import_module(module).run(request, partial(send, replies))
    except ImportError as error:
        traceback.print_exc()
        text = f"The HyperFlow runtime cannot load {error.name or 'a library'}: install it in the add-on's preferences."
        return Message("error", {"text": text})
    except Exception as error:
        if not isinstance(error, HyperFlowError):
            traceback.print_exc()
        return Message("error", {"text": as_sentence(error)})
    return Message("done")


if __name__ == "__main__":
    serve("hyperflow.bridge.jobs")
