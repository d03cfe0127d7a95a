"""Sending through Agentpush's MCP server, which needs no set-up but its import."""

import mcp_types
import pytest

from tests.runtime.importing import Bench, agentpush
from trilogue.domain.imports import ToolReply
from trilogue.domain.sends import Refused, Sent, Unknown
from trilogue.transports.agentpush.sending import outcome_of

TO = {"alias": "push", "source": "sms", "contact_ref": "+1:555"}
SCOPE = {"account": "push", "conversation": "sms:+1:555"}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


async def transmit(runtime, **message):
    session = (await runtime.agent_start(presetId="support")).sessionId
    return await runtime.transmit_message(**TO | {"sessionId": session, "text": "Hi"} | message)


async def test_an_import_is_all_that_it_takes(bench, tmp_path):
    (photo := tmp_path / "cat.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    async with agentpush() as fake, bench.run() as runtime:
        await runtime.mcp_import(**fake.access)
        result = await transmit(runtime)
        assert (result.sent, result.bound, result.message_id) == (True, True, "ap-1")
        attachment = {"type": "photo", "path": str(photo), "caption": "Cat"}
        assert (await transmit(runtime, text="", attachments=[attachment])).sent
    text, picture = fake.sent
    assert text == {"to": {"channel": "sms", "address": "+1:555"}, "content": {"text": "Hi"}}
    described = {"type": "image", "filename": "cat.png", "mimeType": "image/png"}
    assert picture["content"]["media"] == [
        described | {"providerMediaId": "media-0", "caption": "Cat"}
    ]
    assert fake.uploads["media-0"] == described | {"channel": "sms", "data": "iVBORw0KGgo="}


async def test_an_account_that_an_endpoint_made_sends_once_its_server_is_there(bench):
    async with agentpush() as fake, bench.run() as runtime:
        await runtime.inbound_endpoint_create(slug="in", provider="agentpush", alias="push")
        assert not (await transmit(runtime)).sent
        await runtime.mcp_import(**fake.access)
        assert (await transmit(runtime)).sent


@pytest.mark.parametrize(
    "answer",
    [
        {"status": "blocked", "blocked_reason": "opted_out", "suggestion": "Ask first"},
        {"status": "failed", "error": "Their words"},
        {"status": "pondering", "id": "x"},
        {"messageId": "x"},
        mcp_types.CallToolResult(content=[], is_error=True),
    ],
)
async def test_only_a_known_success_is_sent_and_binds(bench, answer):
    async with agentpush() as fake, bench.run() as runtime:
        await runtime.mcp_import(**fake.access)
        fake.answers["send_message"].append(answer)
        result = await transmit(runtime)
    assert (result.sent, result.bound, fake.answers["send_message"]) == (False, False, [])
    assert fake.sent == []
    assert "Their words" not in repr(result)
    if "suggestion" in repr(answer):
        assert (result.blocked_reason, result.suggestion) == ("opted_out", "Ask first")


async def test_a_failed_upload_sends_nothing(bench, tmp_path):
    (path := tmp_path / "a.txt").write_text("a")
    async with agentpush() as fake, bench.run() as runtime:
        await runtime.mcp_import(**fake.access)
        fake.answers["upload_media"].append({})
        attachments = [{"type": "document", "path": str(path)}]
        result = await transmit(runtime, text="", attachments=attachments)
    assert (result.sent, fake.sent) == (False, [])
    assert "upload_media_failed" in result.error


@pytest.mark.parametrize(
    ("status", "state"),
    [("delivered", "sent"), ("failed", "confirmed-failed"), ("queued", "result-unknown")],
)
async def test_a_lookup_settles_only_what_it_proves(bench, status, state):
    async with agentpush() as fake, bench.run() as runtime:
        await runtime.mcp_import(**fake.access)
        fake.answers["send_message"].append({"status": "pondering", "id": "x"})
        await transmit(runtime)
        fake.answers["check_delivery"].append({"status": status})
        [reply] = (await runtime.outbox_list(**SCOPE)).items
        assert (await runtime.manual_confirm(**SCOPE, request_id=reply.request_id)).state == state


@pytest.mark.parametrize(
    ("structured", "text", "outcome"),
    [
        ({"status": "queued", "result": {"message_id": 7}}, "", Sent("7")),
        ({"result": '{"status": "sent"}'}, '{"status": "sent"}', Sent("key")),
        ({"status": "failed"}, '{"status": "sent"}', Refused),
        (None, "sent", Unknown),
    ],
)
def test_an_answer_is_read_wherever_it_stands(structured, text, outcome):
    reply = ToolReply(content=[{"type": "text", "text": text}], structuredContent=structured)
    found = outcome_of(reply, "key")
    assert outcome in (found, type(found))
