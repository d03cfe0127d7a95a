"""An offline runtime reaches no platform, and leaves nothing for a later one to send."""

import pytest

from tests.rig import settle
from tests.simulation.support import as_session, new_user, offline, refused
from trilogue import McpServer
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.simulations import ONLINE_OPERATIONS


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("account_preview", {"name": "second", "platform": "memory"}),
        ("account_candidates", {"platform": "memory"}),
        ("manual_send", {"account": "shop", "conversation": "ann", "text": "Hello"}),
        ("transmit_message", {"alias": "shop", "contact_ref": "ann", "text": "Hello"}),
    ],
)
async def test_it_refuses_what_would_reach_a_platform(rig, operation, arguments):
    async with rig.run():
        await rig.say("Hello?")
    async with offline(rig) as runtime:
        with refused("UNSUPPORTED", "offline"):
            await runtime.call(operation, arguments)
    async with rig.run():
        assert rig.received() == ["re: Hello?"]


async def test_nor_can_a_free_session_in_it_write_to_anyone(rig):
    async with offline(rig) as runtime:
        with refused("UNSUPPORTED", "offline"):
            await as_session(runtime, await new_user(runtime), "transmit_message", text="Hello")


def test_each_refused_name_is_an_operation():
    assert OPERATIONS.keys() >= ONLINE_OPERATIONS


async def test_it_starts_no_server_that_no_preset_imports(rig):
    servers = {"chats": McpServer(command=["false"])}
    async with offline(rig, mcp_servers=servers) as runtime:
        await settle()
        assert (await runtime.mcp_imported_list()).items == []
