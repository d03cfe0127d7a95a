"""Where traces go, and what is in them."""

from collections.abc import Callable
from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class TracingOptions:
    """The part of `Tracing` that is plain data."""

    endpoint: str | None = None
    """A collector's OTLP/HTTP URL. `/v1/traces` is added if it is not there."""
    headers_env: str | None = None
    """The variable that holds the collector's headers, as "Name=value,Other=value"."""
    service_name: str = "trilogue"
    by_default: bool = False
    """Trace conversations' agents, and every free session that does not say otherwise."""
    content: bool = True
    """Include what was said, and tools' arguments and results."""


@attrs.frozen(kw_only=True)
class Tracing(TracingOptions):
    """Give an `endpoint`, or your own OpenTelemetry `TracerProvider` as `provider`."""

    provider: Any = None
    redact: Callable[[str], str] | None = None
    """In place of redaction by key and shape. Secrets that Trilogue holds are removed anyway."""
