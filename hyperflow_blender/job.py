"""A job: tasks for a helper process, done one after another, whose results wait until all have ended."""

import queue
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..runtime.bridge.protocol import Message
from ..runtime.errors import HyperFlowError
from .client import Process


@dataclass
class Task:
    request: Message
    deliver: Callable[[Any, list[Message]], list[Any]]
    """Given the context and the results, changes the scene and returns the objects to select."""
    subject: str = ""
    """The name that this task's messages start with."""
    location: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Where its preview belongs."""
    results: list[Message] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str = ""

    def about(self, text: str) -> str:
        return f"{self.subject}: {text}" if self.subject else text


class Job:
    def __init__(self, label: str, tasks: list[Task], connect: Callable[[], Process]) -> None:
        self.label, self.tasks, self.cancelled = label, tasks, False
        self.device = ""
        self.previews: list[tuple[Task, Message]] = []
        self._connect, self._index, self._share = connect, 0, 0.0
        self._process = connect()
        self._process.ask(tasks[0].request)

    @property
    def finished(self) -> bool:
        return self._index == len(self.tasks)

    @property
    def progress(self) -> float:
        return (self._index + self._share) / len(self.tasks)

    def advance(self, wait: bool) -> None:
        """Take in the replies so far or, with `wait`, all of them."""
        while not self.finished:
            try:
                self._take(self._process.replies.get(block=wait))
            except queue.Empty:
                return

    def _take(self, reply: Message) -> None:
        task = self.tasks[self._index]
        if reply.kind == "progress":
            self._share = reply.values["share"]
        elif reply.kind == "device":
            self.device = reply.values["name"]
        elif reply.kind == "preview":
            self.previews.append((task, reply))
        elif reply.kind == "notice":
            task.notices.append(reply.values["text"])
        elif reply.kind == "result":
            task.results.append(reply)
        else:
            task.error = reply.values.get("text", "")
            self._next()

    def _next(self) -> None:
        self._index, self._share = self._index + 1, 0.0
        if not self.finished:
            try:
                self._process = self._connect()
                self._process.ask(self.tasks[self._index].request)
            except HyperFlowError as error:
                self._take(Message("error", {"text": str(error)}))
