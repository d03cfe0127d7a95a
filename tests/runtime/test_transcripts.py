"""Exporting a session's log."""

import pytest
from markdown_it import MarkdownIt

from tests.rig import Puppet, settle
from tests.runtime.families import family, parrot, root
from trilogue import AssistantMessage, Caller, TrilogueError
from trilogue.testing import call


async def test_only_what_a_session_sent_has_a_sender(rig):
    async with rig.run(lambda request: "ok") as runtime:
        parent = await root(rig, label="lead")
        child = await parent.child(prompt="task")
        await runtime.agent_prompt(sessionId=child.id, prompt="from a person")
        sent = await parent("message_send", to=child.id, text="<body>", kind="notice", data=[1])
        task, person, notice = [each for each in await child.transcript() if each["role"] == "user"]
        meta = (await runtime.agent_export(sessionId=child.id)).meta
    assert (task["from"]["relation"], task["from"]["kind"]) == ("parent", "prompt")
    assert "from" not in person
    assert (notice["text"], notice["data"]) == ("<body>", [1])
    assert notice["from"] == {
        "relation": "parent",
        "kind": "notice",
        "messageId": sent["messageId"],
        "sessionId": parent.id,
        "label": "lead",
    }
    assert (meta.callerSessionId, meta.messageCount) == (parent.id, 6)


async def test_a_conversation_is_exported_with_its_tool_calls(rig):
    async with rig.run() as runtime:
        await rig.say("Hello")
        session = (await rig.call("generation_list")).items[0].id
        exported = await runtime.agent_export(sessionId=session, format="json")
    _, asked, result = exported.messages
    assert (asked.toolCalls[0].name, result.toolName) == ("im_send_message", "im_send_message")
    assert (exported.meta.title, exported.meta.toolCallCount) == ("shop/ann", 1)


async def test_no_text_breaks_the_markdown(rig):
    text = "```\n# Assistant\n````\r## User\n~~~\n<script>\n[a](b) `"
    async with rig.run(model := Puppet()) as runtime:
        session = await root(rig, prompt=text, label=text)
        await model.answer(call(text, text=text))
        await model.answer(AssistantMessage(text))
        markdown = (await runtime.agent_export(sessionId=session.id)).markdown
    tokens = MarkdownIt().parse(markdown)
    assert [t.tag for t in tokens if t.type == "heading_open"] == ["h1", "h2", "h2", "h2", "h2"]
    blocks = [t.content for t in tokens if t.type == "fence"]
    assert blocks[0] == blocks[-1] == text.replace("\r", "\n") + "\n"
    inline = {child.type for t in tokens for child in t.children or ()}
    assert inline == {"text", "code_inline"}


async def test_a_long_log_comes_in_pages(rig):
    async def agent(turn):
        return turn.prompt * 400_000

    async with rig.run(preset={"agent": agent}) as runtime:
        session = await root(rig)
        for digit in "0123456789":
            await runtime.agent_prompt(sessionId=session.id, prompt=digit)
        await settle()
        pages = [await runtime.agent_export(sessionId=session.id, format="json")]
        while cursor := pages[-1].next:
            pages += [
                await runtime.agent_export(sessionId=session.id, format="json", cursor=cursor)
            ]
    assert [page.meta is not None for page in pages] == [True, False]
    assert "".join(m.text[0] for page in pages for m in page.messages) == "00112233445566778899"


async def test_who_may_export(rig):
    async with rig.run(parrot) as runtime:
        parent, child = await family(rig)
        await rig.say("Hello")
        chat = (await rig.call("generation_list")).items[0].id
        exported = await parent("agent_export", sessionId=child.id)
        hints = {"source": "native", "adapter": "opencode", "cwd": "/project"}
        assert await parent("agent_export", sessionId=child.id, **hints) == exported
        assert "markdown" in exported
        for session in (parent.id, chat):
            with pytest.raises(TrilogueError, match="did not start"):
                await child("agent_export", sessionId=session)
        for caller, session in [
            (Caller("sam", "staff"), parent.id),
            (Caller("ada", "admin", account="other"), chat),
        ]:
            with pytest.raises(TrilogueError) as refused:
                await runtime.call("agent_export", {"sessionId": session}, caller=caller)
            assert refused.value.code == "IM_FORBIDDEN"
