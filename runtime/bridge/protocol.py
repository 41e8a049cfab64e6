"""The messages between Blender and its helper processes.

A message is an 8-byte length, that much JSON, then the raw bytes of the arrays that the JSON lists.
A request is answered by any number of `device`, `progress`, `notice`, `preview` and `result` messages,
then by `done` or `error`.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from ..errors import HyperFlowError

PROTOCOL_VERSION = 1
MAX_HEADER_BYTES = 2**20


@dataclass
class Message:
    kind: str
    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def send(stream: IO[bytes], message: Message) -> None:
    layout = [[name, array.dtype.str, array.shape] for name, array in message.arrays.items()]
    header = {"version": PROTOCOL_VERSION, "kind": message.kind, "values": message.values, "arrays": layout}
    text = json.dumps(header).encode()
    stream.write(len(text).to_bytes(8, "little") + text)
    for array in message.arrays.values():
        stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: IO[bytes]) -> Message:
    """The next message. Raises EOFError once the other side has gone."""
    size = int.from_bytes(_read(stream, 8), "little")
    header = json.loads(_read(stream, size)) if size <= MAX_HEADER_BYTES else {}
    if header.get("version") != PROTOCOL_VERSION:
        raise HyperFlowError("Blender and the HyperFlow worker do not understand each other: restart Blender.")
    arrays = {
        name: np.frombuffer(_read(stream, int(np.prod(shape)) * np.dtype(kind).itemsize), kind).reshape(shape)
        for name, kind, shape in header["arrays"]
    }
    return Message(header["kind"], header["values"], arrays)


def claim_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Take standard input and output for messages alone. Whatever is printed from now on goes to the log."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def _read(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content
