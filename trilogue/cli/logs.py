"""The daemon's log: readable on a terminal, JSON lines anywhere else."""

import contextlib
import logging
import os
import textwrap
from typing import TextIO

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from .terminal import escaped

_TRACEBACKS = ("exception", "stack")


class _Lines:
    """A log that cannot be written, as to a full disk or a closed pipe, must not stop the chats."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def msg(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(f"{line}\n")
            self._stream.flush()

    debug = info = warning = error = critical = msg


def configure_logging(stream: TextIO, level: int = logging.INFO) -> None:
    """Send structlog's events, the standard library's records and warnings to `stream`."""
    terminal = stream.isatty()
    renderer: list[Processor] = [structlog.processors.JSONRenderer()]
    if terminal:
        colors = not os.environ.get("NO_COLOR")
        plain = structlog.dev.plain_traceback
        renderer = [
            _defuse,
            structlog.dev.ConsoleRenderer(colors=colors, exception_formatter=plain),
        ]
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S" if terminal else "iso", not terminal),
        structlog.processors.format_exc_info,  # As plain text, which has no local variables.
    ]
    structlog.configure(
        processors=[*common, *renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(stream),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stream)
    handler.setLevel(logging.WARNING)  # Below this, HTTP clients log URLs and request bodies.
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *common],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderer],
        )
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)


def _defuse(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """Keep text from starting a line of its own, or from steering the terminal."""
    for key, value in event.items():
        if isinstance(value, str) and key in _TRACEBACKS:
            lines = "\n".join(map(escaped, value.splitlines()))
            event[key] = textwrap.indent(lines, "  | ", lambda line: True)
        elif isinstance(value, str):
            event[key] = escaped(value)
    return event
