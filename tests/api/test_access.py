"""Every kind of caller that must be refused, on every surface."""

import time

import pytest
import trio_websocket

from tests.api.support import TOKEN, bearer
from trilogue.api import gate, signin
from trilogue.domain.operations import OPERATIONS

SURFACES = [("POST", f"/api/{name}") for name in (*OPERATIONS, "ticket")] + [
    ("GET", path) for path in ("/metrics", "/openapi.json", "/events.schema.json")
]


async def handshake(site, headers, query=""):
    try:
        async with site.events(headers, query):
            return 101
    except trio_websocket.ConnectionRejected as rejection:
        return rejection.status_code


async def statuses(site, headers):
    answers = [await site.http.request(*surface, headers=headers) for surface in SURFACES]
    return {answer.status_code for answer in answers} | {await handshake(site, headers)}


async def ticket(site, token):
    return "ticket=" + (await site.http.post("/api/ticket", headers=bearer(token))).json()["ticket"]


async def test_bad_credentials_and_foreign_origins_are_refused_everywhere(site):
    revoked = await site.token("staff")
    await site.client.token_revoke(name="a-staff")
    for token in (
        "wrong",
        revoked,
        signin.issue("code", TOKEN, time.time()),
        signin.issue("console", TOKEN, time.time() - 7 * 86400),
        signin.issue("console", "the admin token before this one", time.time()),
    ):
        assert await statuses(site, bearer(token)) == {401}
    assert await statuses(site, {}) == {401}
    assert await statuses(site, bearer(TOKEN) | {"origin": "https://other.example"}) == {403}
    assert await handshake(site, bearer(TOKEN) | {"origin": site.url}) == 101


@pytest.mark.parametrize(("role", "metrics"), [("staff", 403), ("read-only", 200)])
async def test_a_role_is_refused_exactly_the_operations_that_are_not_its_own(site, role, metrics):
    headers = bearer(await site.token(role))
    for name, operation in OPERATIONS.items():
        status = (await site.http.post(f"/api/{name}", headers=headers)).status_code
        assert (status == 403) == (role not in operation.roles), name
    assert (await site.http.get("/metrics", headers=headers)).status_code == metrics


async def test_a_token_limited_to_another_account_learns_nothing_of_this_one(site, chat):
    chat.say("ann", "Hello")
    await chat.reply("ann")
    await site.runtime.add_transport(type(chat)("other"))
    setup = await site.client.account_preview(name="other", platform="other")
    await site.client.account_confirm(setup_id=setup.setup_id)
    headers = bearer(await site.token("admin", "other"))
    schemas = (await site.http.get("/openapi.json", headers=headers)).json()["components"]
    values = {"account": "shop", "kind": "direct", "revision": 1, "role": "staff", "secrets": {}}
    values |= {"paused": True, "arrived": True}
    for name, operation in OPERATIONS.items():
        schema = schemas["schemas"][operation.request.__name__]
        if "account" in schema["properties"]:
            body = {key: values.get(key, "ann") for key in ("account", *schema["required"])}
            answer = await site.http.post(f"/api/{name}", json=body, headers=headers)
            assert answer.status_code == 403, name
    assert await handshake(site, headers, "account=shop") == 403
    metrics = (await site.http.get("/metrics", headers=headers)).text
    assert 'account="other"' in metrics
    assert "shop" not in metrics
    assert "trilogue_commits" not in metrics


async def test_a_ticket_works_once_and_not_past_its_token_or_its_time(site, monkeypatch):
    once, orphan = await ticket(site, TOKEN), await ticket(site, await site.token("staff"))
    await site.client.token_revoke(name="a-staff")
    monkeypatch.setattr(gate, "TICKET_LIFETIME", 0)
    assert [await handshake(site, {}, each) for each in (once, once, orphan)] == [101, 401, 401]
    assert await handshake(site, {}, await ticket(site, TOKEN)) == 401


async def test_unspent_tickets_are_limited(site, monkeypatch):
    monkeypatch.setattr(gate, "MAX_TICKETS", 1)
    await ticket(site, TOKEN)
    assert (await site.http.post("/api/ticket", headers=bearer(TOKEN))).status_code == 429


async def test_a_sign_in_link_gives_a_token_of_the_consoles_own(site):
    link = signin.sign_in_link(site.url, TOKEN)
    answer = await site.http.post("/api/sign_in", json={"code": link.partition("#code=")[2]})
    token = answer.json()["token"]
    assert TOKEN not in link + token
    assert (await site.http.post("/api/caller_get", headers=bearer(token))).json()[
        "role"
    ] == "admin"
    for code in (signin.issue("code", TOKEN, time.time() - 600), token, TOKEN, "é"):
        assert (await site.http.post("/api/sign_in", json={"code": code})).status_code == 401


async def test_the_large_body_of_an_import_is_for_admins_alone(site):
    body, staff = b" " * 3 * 2**20, await site.token("staff")
    calls = [("history_import", TOKEN), ("history_import", staff), ("manual_send", TOKEN)]
    answers = [
        await site.http.post(f"/api/{name}", content=body, headers=bearer(token))
        for name, token in calls
    ]
    assert [answer.status_code for answer in answers] == [400, 403, 413]


async def test_a_mistyped_operation_is_told_the_nearest_one(site):
    response = await site.http.post("/api/acount_list", headers=bearer(TOKEN))
    assert (response.status_code, response.json()["error"]["code"]) == (
        404,
        "IM_OPERATION_NOT_FOUND",
    )
    assert "Did you mean 'account_list'?" in response.text


async def test_a_token_that_is_revoked_while_its_body_arrives_does_nothing(site):
    token = await site.token("admin")

    async def slowly():
        yield b'{"name": "spare",'
        await site.client.token_list()  # By now the server has the first half.
        await site.client.token_revoke(name="a-admin")
        yield b'"role": "admin"}'

    answer = await site.http.post("/api/token_create", headers=bearer(token), content=slowly())
    assert answer.status_code == 401
    assert (await site.client.token_list()).items == []
