"""What bpy lacks of a window."""

from types import SimpleNamespace

import bpy

TIMER, ESCAPE = SimpleNamespace(type="TIMER"), SimpleNamespace(type="ESC", value="PRESS")


class WindowedContext:
    def __init__(self):
        self.timers, self.window = [], SimpleNamespace(parent=None, modal_operators=[])
        self.window_manager = SimpleNamespace(
            event_timer_add=lambda *_, **__: self.timers.append(TIMER) or TIMER,
            event_timer_remove=self.timers.remove,
            modal_handler_add=lambda operator: None,
        )

    def temp_override(self, window=None, **others):
        return bpy.context.temp_override(**others)

    def __getattr__(self, name):
        return getattr(bpy.context, name)
