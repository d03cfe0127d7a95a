"""Shorthands for tests in which sessions and people reach each other."""

import trilogue
from tests.rig import settle

OWNED = {"accounts": {"shop": trilogue.Account("memory", owners=["ann"])}}


def noted(request):
    """A free session says "ok". A conversation's agent, which has the chat's tools, is silent."""
    if any(tool.name == "im_stay_silent" for tool in request.tools):
        return trilogue.testing.call("im_stay_silent", reason="noted")
    return "ok"


async def start(runtime, **arguments):
    return (await runtime.agent_start(presetId="support", **arguments)).sessionId


def caller_of(runtime, session):
    return runtime.authenticate(runtime.gateway.token(session))


async def transmit(runtime, caller=None, **arguments):
    arguments = {"alias": "shop", "contact_ref": "ann", "text": "Done."} | arguments
    as_whom = {"caller": caller} if caller else {}
    result = await runtime.call("transmit_message", arguments, **as_whom)
    await settle()
    return result


async def bind(runtime, session, contact="ann", **arguments):
    await runtime.binding_create(alias="shop", contact_ref=contact, sessionId=session, **arguments)
    await settle()


async def bound(runtime):
    return {each.conversation: each.sessionId for each in (await runtime.binding_list()).items}


async def inputs(runtime, session):
    """The source and text of everything that a session has been given."""
    await settle()
    log = (await runtime.session_log(session=session, limit=1000)).items
    return [(each.entry["source"], each.entry["text"]) for each in log if each.kind == "user"]


async def texts(runtime, session):
    return [text for _, text in await inputs(runtime, session)]
