"""Tracing over OpenTelemetry, none of which is imported unless it is configured."""

from collections.abc import Callable
from typing import Protocol

from trilogue.agents.preset import Preset
from trilogue.domain.entries import Entry
from trilogue.domain.errors import misconfigured
from trilogue.domain.messages import Chat
from trilogue.domain.scopes import GenerationRecord
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.domain.spawning import Spawn
from trilogue.domain.tracing import Tracing


class Tracer(Protocol):
    def observer(
        self, generation: GenerationRecord, chat: Chat, preset: Preset, spawn: Spawn | None
    ) -> Callable[[Entry], None] | None:
        """What to tell of a session's new entries, if it is traced."""

    async def run(self) -> None:
        """Export spans as they end."""

    async def aclose(self) -> None:
        """End the open spans, and export what is left within a deadline."""


def make_tracer(settings: Tracing | None, secrets: Secrets, world: World) -> Tracer | None:
    if settings is None or settings == Tracing():
        return None
    if (settings.endpoint is None) == (settings.provider is None):
        raise misconfigured("Give either an endpoint or, in Python, a provider.")
    if settings.provider is not None and settings.headers_env:
        raise misconfigured("headers_env goes with an endpoint, not with a provider.")
    try:
        from .tracer import SessionTracer

        return SessionTracer(settings, secrets, world)
    except ImportError:
        raise misconfigured(
            "It needs more packages: run pip install 'trilogue[tracing]'."
        ) from None
