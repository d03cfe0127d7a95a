"""Chooses the sessions to trace, and decides what of their text may leave."""

from collections.abc import Callable

import structlog
from opentelemetry.trace import TracerProvider

from trilogue.agents.preset import Preset
from trilogue.domain.entries import Entry, TurnEnd
from trilogue.domain.messages import Chat
from trilogue.domain.redaction import redact
from trilogue.domain.scopes import GenerationRecord
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.domain.spawning import Spawn
from trilogue.domain.tracing import Tracing

from .turns import Subject, TurnSpans

_log = structlog.get_logger("trilogue")

_LONGEST_TEXT = 16_000
_LOOKAHEAD = 4000  # Past the cut, so that a secret that straddles it is still recognised.


class SessionTracer:
    def __init__(self, settings: Tracing, secrets: Secrets, world: World) -> None:
        self._settings, self._secrets, self._world = settings, secrets, world
        self._open: dict[str, TurnSpans] = {}
        self._exporter = None
        provider: TracerProvider = settings.provider
        if settings.endpoint is not None:
            from .exporter import Exporter  # A host with a provider needs only the API package.

            self._exporter = Exporter(settings.endpoint, settings.headers_env, secrets)
            provider = self._exporter.provider(settings.service_name)
        self._tracer = provider.get_tracer("trilogue")

    def observer(
        self, generation: GenerationRecord, chat: Chat, preset: Preset, spawn: Spawn | None
    ) -> Callable[[Entry], None] | None:
        chosen = spawn.trace if spawn else None
        if not (self._settings.by_default if chosen is None else chosen):
            return None
        session, subject = generation.session, Subject.of(generation, chat, preset, spawn)
        self._cut_off(session)  # Its actor crashed in mid-turn.
        shown = self._shown if self._settings.content else None

        def observe(entry: Entry) -> None:
            try:
                now = self._now()
                turn = self._open.get(session) or TurnSpans(self._tracer, subject, shown, now)
                self._open[session] = turn
                turn.note(entry, now)
            except Exception as error:  # A host's provider or redactor must not fail the turn.
                _log.warning("tracing failed", error=type(error).__name__, session=session)
            if isinstance(entry, TurnEnd):
                self._open.pop(session, None)

        return observe

    async def run(self) -> None:
        if self._exporter:
            await self._exporter.run()

    async def aclose(self) -> None:
        for session in list(self._open):
            self._cut_off(session)
        if self._exporter:
            await self._exporter.aclose()

    def _cut_off(self, session: str) -> None:
        if turn := self._open.pop(session, None):
            turn.end("cut-off", self._now())

    def _now(self) -> int:
        return int(self._world.now() * 1e9)

    def _shown(self, text: str) -> str:
        text = self._secrets.redact(text)
        try:
            safe = (self._settings.redact or redact)(text[: _LONGEST_TEXT + _LOOKAHEAD])
        except Exception as error:
            _log.warning("the redactor failed", error=type(error).__name__)
            return "[withheld]"
        if len(text) <= _LONGEST_TEXT + _LOOKAHEAD:
            return safe
        return f"{safe[:-_LOOKAHEAD]} [cut]"
