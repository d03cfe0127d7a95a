"""A harness beside the watcher, the transmitter and imported servers."""

from tests.harnesses.support import until
from tests.runtime.importing import PROGRAM, agentpush
from trilogue import Account, McpServer


async def test_a_watcher_starts_one(stage):
    async with agentpush() as fake, stage.run() as runtime:
        await runtime.mcp_import(**fake.access)
        fake.events.append({"timestamp": 17, "contact_ref": "ann", "text": "Hello"})
        await runtime.inbound_watcher_start(
            alias="push",
            source="sms",
            adapter="fake",
            allow_from=["ann"],
            mcpServersForChild=[{"name": "push"}],
            promptTemplate='!call push__send_message {"to": {}, "content": {"text": "{{count}}"}}',
        )
        assert await until(lambda: fake.texts) == ["1"]


async def test_it_attaches_from_the_folder_that_it_was_given_and_from_no_other(stage):
    async with stage.run(accounts={"shop": Account("memory", owners=["ann"])}) as runtime:
        mine, other = [await stage.start("!say hello") for _ in range(2)]
        for session in (mine, other):
            await stage.finished(session)
            (stage.data / "harnesses" / "fake" / session / "notes.txt").write_text(session)
        for path in (f"../{other}/notes.txt", "../../../receipts.key", "notes.txt"):
            await stage.tell(
                mine, f'!call transmit_message {{"attachments": [{{"path": "{path}"}}]}}'
            )
        assert len((await runtime.binding_list()).items) == 1
    assert [file.data for file in stage.platform.files("ann")] == [mine.encode()]


async def test_its_calls_carry_the_verified_sender(stage):
    servers = {"shop": McpServer(command=PROGRAM, pass_context=True)}
    async with stage.run(mcp_servers=servers, preset={"imports": ("shop.echo",)}) as runtime:

        async def sender():
            session = (await runtime.generation_list(account="shop", conversation="ann")).items[0]
            arguments = {"alias": "shop", "toolName": "echo"}
            reply = await runtime.gateway.call(session.id, "mcp_imported_call", arguments)
            return reply.text

        stage.platform.say("ann", "!wait")
        await until(stage.prompts)
        assert '"sender": {"kind": "external", "id": "ann"' in await sender()
        await runtime.handling_set(account="shop", conversation="ann", paused=True)
        await stage.ends()
        await runtime.handling_set(account="shop", conversation="ann", paused=False)
        assert '"sender": null' in await sender()
