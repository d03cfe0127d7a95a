"""Session messages, as an MCP client meets them."""

from tests.api.mcp_support import call, connect, start_session
from tests.api.support import TOKEN, bearer


async def test_a_child_reports_and_refusals_keep_their_names(site):
    parent, parent_token = await start_session(site)
    child, child_token = await start_session(site, parent)
    stranger, _ = await start_session(site)
    async with connect(site, child_token) as client:
        refused = await call(client, "message_send", to=stranger, text="Hello")
        forged = await call(client, "message_parent", message="Hello", **{"from": "human"})
        sent = await call(client, "message_parent", message="Done", urgency="fyi")
    assert (refused["error"], forged["error"]) == ("forbidden_recipient", "from_not_settable")
    async with connect(site, parent_token) as client:
        [message] = (await call(client, "inbox_wait", **{"from": "children"}))["messages"]
    assert (message["id"], message["from"]["sessionId"]) == (sent["messageId"], child)


async def test_a_person_posts_a_message_and_a_strange_session_cannot(site):
    (session, token), (_, stranger) = await start_session(site), await start_session(site)
    path, body = f"/sessions/{session}/messages", {"text": "Hello", "urgency": "fyi"}
    refused = await site.http.post(path, json=body, headers=bearer(stranger))
    assert refused.json()["error"] == "forbidden_recipient"
    await site.http.post(path, json=body, headers=bearer(TOKEN))
    async with connect(site, token) as client:
        [message] = (await call(client, "inbox_list"))["messages"]
    assert (message["text"], message["from"]) == ("Hello", {"relation": "human"})
