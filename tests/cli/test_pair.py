"""`trilogue pair` and `trilogue push`, as a new user runs them."""

import json

import httpx2
import trio
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.cli.support import in_a_process, until
from tests.fakes.daemon import COMMAND, DEADLINE, environment
from tests.fakes.telegram import ANN


async def pair(shop):
    """Press Start on the link that the command prints. Gives the rest of what it prints."""
    words = [*COMMAND, "pair", "--config", str(shop.config)]
    process = await trio.lowlevel.open_process(words, env=environment(), stdout=-1)
    try:
        printed = b""
        while b"\n" not in printed:
            printed += await process.stdout.receive_some()
        link = printed.decode().splitlines()[0].split()[-1]
        assert link.startswith("https://t.me/")
        shop.telegram.say(ANN, f"/start {link.partition('?start=')[2]}")
        printed += b"".join([chunk async for chunk in process.stdout])
        assert await process.wait() == 0
    finally:
        process.kill()
        await process.stdout.aclose()
    return printed.decode()


async def test_the_printed_config_lets_an_mcp_client_ask_its_owner_across_a_restart(shop):
    with trio.fail_after(4 * DEADLINE):
        async with shop.run() as daemon:
            printed = await pair(shop)
            await until(lambda: shop.telegram.texts(ANN["id"]))
            await daemon.terminate()
        config, _ = json.JSONDecoder().raw_decode(printed[printed.index("{") :])
        # A client starts it in a project, whose files may have the names of modules.
        (shop.config.parent / "attrs.py").write_text("raise SystemExit(1)")
        server = StdioServerParameters(**config["mcpServers"]["trilogue"], cwd=shop.config.parent)
        async with (
            shop.run(),
            stdio_client(server) as streams,
            ClientSession(*streams) as client,
        ):
            await client.initialize()
            asked = await client.call_tool("ask_person", {"text": "Ship it?"})
            shop.telegram.say(ANN, "Yes")
            ask = {"id": json.loads(asked.content[0].text)["id"]}
            answered = await client.call_tool("ask_wait", ask)
    assert json.loads(answered.content[0].text)["answer"] == "Yes"
    assert shop.telegram.texts(ANN["id"])[1:] == ["Ship it?"]


async def test_the_printed_http_config_reaches_the_owner_and_nothing_else(shop):
    with trio.fail_after(4 * DEADLINE):
        async with shop.run():
            printed = (await pair(shop)).partition("Over HTTP")[2]
            config, _ = json.JSONDecoder().raw_decode(printed[printed.index("{") :])
            server = config["mcpServers"]["trilogue"]
            async with (
                httpx2.AsyncClient(headers=server["headers"], trust_env=False) as http,
                streamable_http_client(server["url"], http_client=http) as streams,
                ClientSession(*streams) as client,
            ):
                await client.initialize()
                sent = await client.call_tool("transmit_message", {"text": "Done."})
                refused = await client.call_tool("account_list", {})
    assert sent.structured_content.keys() == {"sent", "bound", "message_id", "request_id"}
    assert shop.telegram.texts(ANN["id"])[1:] == ["Done."]
    assert refused.is_error


async def test_push_shows_what_the_session_received():
    run = await in_a_process("push", "--text", "Héllo", env={"TRILOGUE_PUSH_SESSION_ID": "s1"})
    assert (run.status, run.err) == (0, "")
    assert run.out.splitlines()[:3] == [
        "status: 200",
        'reply: {"action":"routed","sessionId":"s1"}',
        'received: ["Héllo"]',
    ]


async def test_push_fails_if_the_session_gets_nothing():
    run = await in_a_process("push", "--text", " ")
    assert (run.status, run.out.splitlines()[0]) == (1, "status: 400")


async def test_the_operations_have_commands(cli, desk, tmp_path):
    (tmp_path / "notes.txt").write_text("fine")
    session = (await desk.runtime.agent_start(presetId="support")).sessionId
    to = "transmit message --alias shop --contact-ref ann --attach notes.txt --session-id"
    assert (await cli(to, session)).status == 0
    assert [file.data for file in desk.platform.files("ann")] == [b"fine"]
    assert session in (await cli("binding list")).out
    await desk.runtime.account_set(account="shop", paused=True)
    refused = await cli(to, session)
    assert (refused.status, "account-paused" in refused.out) == (1, True)
    unset = await cli("telegram bot-token-set --secret-env NOT_SET")
    assert (unset.status, "NOT_SET is not set" in unset.err) == (1, True)
