"""Operations that speak in a simulation or stop it. A session's own take no id."""

from collections.abc import Callable
from typing import TypeVarTuple

import trio

from trilogue.actors.handlers import Call
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import simulations as requests
from trilogue.domain.simulations import BY_LIMIT, Injection, Simulation
from trilogue.storage import replies, simulations
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import injecting, simulating

Ts = TypeVarTuple("Ts")

_SEND_WAIT = 10.0


async def simulation_send(call: Call, request: requests.SimulationSend) -> Injection:
    call.caller.check_account(None)
    if not request.as_operator:
        return await _as_member(call, request.id, request, request.member)
    if request.member or request.mention:
        raise TrilogueError(Code.INVALID, "The operator is no member, and mentions nobody.")
    return await _as_operator(call, request.id, request)


async def im_sim_send_as_member(call: Call, request: requests.SimSendAsMember) -> Injection:
    return await _as_member(call, _own(call), request, request.actorId)


async def im_sim_send_as_managed_human(
    call: Call, request: requests.SimSendAsManagedHuman
) -> Injection:
    return await _as_operator(call, _own(call), request)


async def simulation_stop(call: Call, request: requests.SimulationStop) -> Simulation:
    call.caller.check_account(None)
    return await _stop(call, request.id, request)


async def im_sim_stop(call: Call, request: requests.SimStop) -> Simulation:
    return await _stop(call, _own(call), request)


def _own(call: Call) -> str:
    record = call.services.store.read(simulations.played_by, call.caller.name)
    if record is None:
        raise TrilogueError(Code.SIMULATION_INSTANCE_NOT_FOUND, "This session has no simulation.")
    return record.id


async def _stop(
    call: Call, simulation_id: str, request: requests.SimulationStop | requests.SimStop
) -> Simulation:
    arguments = simulation_id, call.caller.name, request.reason
    record: Simulation = await call.change(
        request.operation_id, simulating.begin_stop, *arguments, urgent=True
    )
    return record


async def _as_member(
    call: Call,
    simulation_id: str,
    request: requests.SimulationSend | requests.SimSendAsMember,
    member: str | None,
) -> Injection:
    arguments = member, request.text, request.mention
    return await _inject(call, simulation_id, request.operation_id, injecting.as_member, *arguments)


async def _as_operator(
    call: Call,
    simulation_id: str,
    request: requests.SimulationSend | requests.SimSendAsManagedHuman,
) -> Injection:
    """Returns once the message is in the history, so that the next one comes after it."""
    store, arguments = call.services.store, (call.caller.name, request.text)
    injection = await _inject(
        call, simulation_id, request.operation_id, injecting.as_operator, *arguments
    )
    _, record = store.read(simulations.require, simulation_id)
    name = record.account, record.conversation, ""
    with trio.move_on_after(_SEND_WAIT):
        await call.services.outcomes.wait(store.read(replies.require, name, injection.request_id))
    return injection


async def _inject(
    call: Call,
    simulation_id: str,
    operation_id: str | None,
    write: Callable[[Tx, str, str, *Ts], Injection],
    *args: *Ts,
) -> Injection:
    operation_id = operation_id or call.services.world.new_id("op")
    request_id = call.receipt_id(operation_id)
    try:
        injection: Injection = await call.change(
            operation_id, lambda tx: write(tx, simulation_id, request_id, *args)
        )
    except TrilogueError as error:
        if error.code == Code.TOO_MANY:
            stop = simulation_id, BY_LIMIT, error.message
            await call.services.store.write(simulating.begin_stop, *stop)
        raise
    return injection
