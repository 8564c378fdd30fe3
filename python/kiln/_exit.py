"""Lets the interpreter exit while daemon threads are in Kiln.

Python ends such a thread when it next asks for the GIL, by unwinding its stack. That aborts the
process if C++ code is asking, be it Kiln's or the PyTorch code that Kiln calls. So at the last
moment those threads are brought to a place where they can sleep, and never ask again.
"""

import atexit
import sys
import threading
import time
from types import FrameType

from kiln import _native

# A compile cannot be cut short, and a collective may never end.
_MOST_SECONDS = 5.0


def guard() -> None:
    atexit.register(_AfterExitHandlers())


class _AfterExitHandlers:
    """`atexit` drops its handlers when all have run. Until then, one may still join a thread."""

    exiting = False  # A forked process may drop them without running them.

    def __call__(self) -> None:
        self.exiting = True

    def __del__(self) -> None:
        if self.exiting:
            _native.hold_other_threads()
            deadline = time.monotonic() + _MOST_SECONDS
            while _other_threads_in_kiln() > _native.held_threads() and time.monotonic() < deadline:
                time.sleep(0.001)


def _other_threads_in_kiln() -> int:
    stacks = sys._current_frames()
    del stacks[threading.get_ident()]
    return sum(map(_is_in_kiln, stacks.values()))


def _is_in_kiln(frame: FrameType | None) -> bool:
    while frame and not str(frame.f_globals.get("__name__")).startswith("kiln."):
        frame = frame.f_back
    return frame is not None
