"""`POST /inbound`."""

from tests.api.support import TOKEN, bearer

BODY = {"alias": "shop", "source": "memory", "contact_ref": "ann", "text": "Hi"}


async def push(site, token=TOKEN, **changes):
    body = {key: value for key, value in (BODY | changes).items() if value is not None}
    response = await site.http.post("/inbound", json=body, headers=bearer(token))
    return response.status_code, response.json()


async def test_a_push_goes_where_its_mode_and_its_binding_say(site):
    session = (await site.client.agent_start(presetId="support")).sessionId
    assert await push(site, mode="route") == (200, {"action": "skipped"})
    assert await push(site) == (200, {"action": "spawned"})
    await site.client.binding_create(alias="shop", contact_ref="ann", sessionId=session)
    assert await push(site, message_id="m1") == (200, {"action": "routed", "sessionId": session})
    assert await push(site, message_id="m1") == (200, {"action": "duplicate"})
    assert await push(site, mode="spawn") == (200, {"action": "spawned"})
    assert (await site.client.agent_output(sessionId=session, waitMs=9000)).output == "re: Hi"
    await site.client.agent_kill(sessionId=session)
    assert await push(site) == (200, {"action": "restarted-routed", "sessionId": session})
    await site.client.account_set(account="shop", paused=True)
    assert await push(site) == (200, {"action": "skipped", "reason": "paused"})


async def test_a_push_to_an_unknown_alias_is_kept(site):
    assert await push(site, alias="sms") == (200, {"action": "skipped"})
    [message] = (await site.client.history_list(account="sms", conversation="memory:ann")).items
    assert message.text == "Hi"


async def test_a_bad_push_is_refused_and_stores_nothing(site):
    for changes, error in (
        ({"alias": None}, "missing_alias"),
        ({"alias": "/sessions"}, "invalid_alias"),
        ({"source": None}, "missing_source"),
        ({"contact_ref": None}, "missing_contact_ref"),
        ({"text": " ", "alias": "new"}, "missing_text"),
        ({"mode": "both"}, "invalid_mode"),
        ({"mode": ["route"]}, "invalid_mode"),
    ):
        assert await push(site, **changes) == (400, {"error": error})
    assert (await push(site, "wrong"))[0] == 401
    assert (await push(site, await site.token("messenger")))[0] == 403
    assert (await push(site, await site.token("admin", "shop"), alias="new"))[0] == 403
    await site.runtime.remove_transport("native")
    assert await push(site) == (501, {"error": "inbound_routing_not_configured"})
    assert [account.name for account in (await site.client.account_list()).items] == ["shop"]
    assert (await site.client.customer_list(account="shop")).items == []
