"""Exporting a session's log."""

from trilogue.domain import transcripts
from trilogue.domain.entries import UserMessage
from trilogue.domain.requests.sessions import AgentExport
from trilogue.domain.scopes import Scope
from trilogue.domain.transcripts import Meta, Tokens, Transcript
from trilogue.storage import free_sessions, mail, sessions
from trilogue.storage.transaction import Reader

from .call import Call
from .paging import position

_PAGE = 2 * 2**20  # Bytes of stored entries.


async def agent_export(call: Call, request: AgentExport) -> Transcript:
    session, store = request.sessionId, call.services.store
    if call.caller.session:
        call.free_session(session)
    scope = call.scope_of(session)
    start = position(request.cursor) if request.cursor else 0
    models = {preset.name: preset.model for preset in call.services.roster.summaries()}

    def read(db: Reader) -> Transcript:
        log, following = sessions.page(db, session, start, _PAGE)
        ids = (entry.message_id for _, entry in log if isinstance(entry, UserMessage))
        found = (mail.get(db, message_id) for message_id in ids if message_id)
        messages = list(transcripts.said(log, {each.id: each for each in found if each}))
        meta = None if start else _meta(db, session, scope, models)
        cursor = None if following is None else str(following)
        if request.format == "json":
            return Transcript(meta, messages, next=cursor)
        return Transcript(meta, markdown=transcripts.markdown(meta, messages), next=cursor)

    await store.flush()  # A turn's end may be in the queue.
    return await store.scan(read)


def _meta(db: Reader, session: str, scope: Scope, models: dict[str, str | None]) -> Meta:
    free, generation = free_sessions.get(db, session), sessions.generation(db, session)
    model = models.get(generation.preset or "") if generation else None
    first_at, messages, calls, usage = sessions.totals(db, session)
    return Meta(
        title=(free.label or session) if free else "/".join(filter(None, scope.name)),
        origin="free" if free else "conversation",
        source="daemon",
        messageCount=messages,
        toolCallCount=calls,
        tokens=Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens),
        model=(free and free.spawn.model) or model,
        startedAt=free.started_at if free else first_at,
        endedAt=free.ended_at if free else None,
        callerSessionId=free.parent if free else None,
    )
