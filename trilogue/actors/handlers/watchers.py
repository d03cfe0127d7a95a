"""Operations on watchers."""

from typing import Any

from trilogue.domain.requests import imports as requests
from trilogue.domain.spawn_choices import SpawnChoices
from trilogue.domain.views import Listing
from trilogue.domain.watchers import Watcher, WatcherRecord, check_template
from trilogue.storage import watchers
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.transmitter import watching
from trilogue.transports.generic.addresses import address

from ..inbound.watchers import check_agent
from .call import Call


async def inbound_watcher_start(call: Call, request: requests.InboundWatcherStart) -> Any:
    call.caller.check_account(None)
    record = None if call.is_repeat(request.operation_id) else await _checked(call, request)

    def start(tx: Tx) -> Watcher:
        assert record, "A repeat is answered from its receipt"
        watching.start(tx, record)
        return call.watchers.describe(tx, record)

    started = await call.change(request.operation_id, start)
    await call.watchers.follow(started.watcherId)
    return started


async def inbound_watcher_stop(call: Call, request: requests.InboundWatcherStop) -> Any:
    call.caller.check_account(None)
    stopped = await call.change(request.operation_id, watching.stop, request.watcherId)
    await call.watchers.follow(request.watcherId)
    return stopped


async def inbound_watcher_list(
    call: Call, request: requests.InboundWatcherList
) -> Listing[Watcher]:
    store = call.services.store
    visible = (each for each in store.read(watchers.listed) if call.caller.sees(each.alias))
    return Listing([store.read(call.watchers.describe, each) for each in visible])


async def _checked(call: Call, request: requests.InboundWatcherStart) -> WatcherRecord:
    services, adapter = call.services, request.adapter
    services.servers.check_known(request.alias)
    check_template(request.promptTemplate)
    is_harness = adapter in services.roster.harnesses
    choices = SpawnChoices(
        harness=adapter if is_harness else None,
        presetId=None if is_harness else adapter,
        cwd=request.cwd,
        role="executor",  # A stranger's words must not be able to start further sessions.
        servers=tuple(server.ref or server.name for server in request.mcpServersForChild),
    )
    record = WatcherRecord(
        id=services.world.new_id("watcher"),
        alias=request.alias,
        source=request.source,
        adapter=adapter,
        label=request.label or f"{request.alias}:{request.source}",
        template=request.promptTemplate,
        interval_ms=request.pollIntervalMs,
        prefix=address(request.source, "").conversation,
        mode=request.mode,
        allow_from=request.allow_from,
        spawn=await call.spawner.settle(choices),
    )
    check_agent(services, record)
    return record
