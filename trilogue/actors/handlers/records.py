"""Operations that read what happened. They need no agent and no running account."""

from trilogue.domain.messages import Message
from trilogue.domain.outbox import Delivery
from trilogue.domain.requests.conversations import GenerationList, HistoryList, MediaGet, SessionLog
from trilogue.domain.requests.replies import OutboxList
from trilogue.domain.views import FileContent, Listing, LogEntry, SessionStatus
from trilogue.storage import customers, messages, replies, sessions, setups

from .call import Call
from .paging import page, position


async def history_list(call: Call, request: HistoryList) -> Listing[Message]:
    if (scope := call.find(request)) is None:
        return Listing([])
    arguments = scope.id, position(request.cursor), request.limit + 1, request.search, False
    store = call.services.store
    if request.search:
        found = await store.scan(messages.latest, *arguments)
    else:
        found = store.read(messages.latest, *arguments)
    return page(found, request.limit, lambda message: message.seq)


async def media_get(call: Call, request: MediaGet) -> FileContent:
    scope = call.find(request)
    found = call.services.store.read(messages.by_seq, scope.id, [request.seq]) if scope else []
    connection = call.accounts.connection(request.account)
    return await call.services.files.fetch(
        request.account, connection, found[0].media if found else None
    )


async def outbox_list(call: Call, request: OutboxList) -> Listing[Delivery]:
    if (scope := call.find(request)) is None:
        return Listing([])
    arguments = scope.id, position(request.cursor), request.limit + 1
    found = call.services.store.read(replies.latest, *arguments)
    rows = page(found, request.limit, lambda reply: reply.id)
    return Listing([reply.delivery() for reply in rows.items], rows.next)


async def generation_list(call: Call, request: GenerationList) -> Listing[SessionStatus]:
    store = call.services.store
    if (scope := call.find(request)) is None:
        return Listing([])
    setup = store.read(setups.load, scope.account)
    title, size = store.read(customers.title_and_size, scope.id)
    account_status = await call.accounts.status(setup.account) if setup else None
    return Listing(
        [
            SessionStatus(
                id=record.session,
                generation=number,
                current=record.session == scope.session,
                workspace=record.workspace,
                preset=record.preset,
                route_id=record.route,
                account=scope.account,
                kind=scope.kind,
                conversation=scope.conversation,
                thread=scope.thread,
                title=title,
                size=size,
                account_status=account_status,
            )
            for number, record in enumerate(store.read(sessions.generations, scope.id), 1)
        ]
    )


async def session_log(call: Call, request: SessionLog) -> Listing[LogEntry]:
    call.scope_of(request.session)
    arguments = request.session, position(request.cursor), request.limit + 1
    found = call.services.store.read(sessions.latest, *arguments)
    return page(found, request.limit, lambda entry: entry.position)
