"""What SIGTERM and SIGINT do to the daemon. It loads before trio does, to cover start-up too."""

import os
import signal
from collections.abc import Callable


def on_stop_signal(action: Callable[[], object]) -> None:
    # A plain handler runs even while the event loop is stuck.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def exit_on_signal(status: int) -> None:
    """From now on, exit without draining. The store treats that like any crash."""
    on_stop_signal(lambda: os._exit(status))
