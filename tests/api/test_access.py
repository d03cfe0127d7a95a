"""Every kind of caller that must be refused, on every surface."""

import re
import time
from pathlib import Path

import pytest
import trio_websocket

from tests.api.support import TOKEN, bearer
from tests.runtime.importing import PROGRAM
from tests.simulation.support import set_target
from trilogue.api import gate, signin
from trilogue.domain.operations import OPERATIONS

SURFACES = [("POST", f"/api/{name}") for name in (*OPERATIONS, "ticket")] + [
    ("GET", path) for path in ("/metrics", "/openapi.json", "/events.schema.json")
]
SURFACES += [("POST", "/mcp"), ("POST", "/inbound"), ("GET", "/sessions/any/stream")]
SURFACES += [("POST", "/sessions/any/messages")]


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


async def new_session(site, **choices):
    session = await site.client.agent_start(presetId="support", **choices)
    return (await site.client.session_token(sessionId=session.sessionId)).token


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


def documented_for(*callers):
    """The reference page is the rule, so that no right can be granted without saying so."""
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.+?) \|", page, re.MULTILINE)
    return {
        name
        for name, who in rows
        if set(callers) & set(who.replace("all", "admin, staff, read-only").split(", "))
    }


async def open_to(site, token):
    """The unknown key keeps an operation from running for a caller whom it admits."""
    statuses = {}
    for name in OPERATIONS:
        answer = await site.http.post(f"/api/{name}", json={"unknown": 1}, headers=bearer(token))
        statuses[name] = answer.status_code
    assert set(statuses.values()) <= {400, 403}
    return {name for name, status in statuses.items() if status == 400}


@pytest.mark.parametrize(
    ("role", "metrics"), [("admin", 200), ("staff", 403), ("read-only", 200), ("messenger", 403)]
)
async def test_a_role_is_refused_exactly_the_operations_that_are_not_its_own(site, role, metrics):
    token = await site.token(role)
    assert await open_to(site, token) == documented_for(role)
    assert (await site.http.get("/metrics", headers=bearer(token))).status_code == metrics


@pytest.mark.parametrize(
    ("choices", "callers"),
    [
        ({"role": "executor"}, ["session"]),
        ({"role": "executor", "servers": ["orders"]}, ["session", "importer"]),
        ({"role": "supervisor"}, ["session", "supervisor"]),
    ],
)
async def test_a_session_has_only_the_operations_that_it_was_started_with(site, choices, callers):
    if "servers" in choices:
        await site.client.mcp_import(alias="orders", command=PROGRAM)
    token = await new_session(site, **choices)
    assert await open_to(site, token) == documented_for(*callers)
    assert (await site.http.get("/metrics", headers=bearer(token))).status_code == 403
    assert await handshake(site, bearer(token)) == 403


async def test_a_session_that_begins_to_simulate_loses_its_other_operations(site):
    await set_target(site.runtime)
    token = await new_session(site)
    assert await open_to(site, token) == documented_for("session", "supervisor", "rehearser")
    await site.http.post("/api/im_sim_create", json={"conversationId": "a"}, headers=bearer(token))
    assert await open_to(site, token) == documented_for("rehearser", "simulated user")


async def test_a_conversations_agent_has_no_operation(site, chat):
    chat.say("ann", "Hello")
    await chat.reply("ann")
    [session] = (await site.client.generation_list(account="shop", conversation="ann")).items
    assert await open_to(site, site.runtime.gateway.token(session.id)) == set()


async def test_a_token_limited_to_another_account_learns_nothing_of_this_one(site, chat):
    chat.say("ann", "Hello")
    await chat.reply("ann")
    await site.runtime.add_transport(type(chat)("other"))
    setup = await site.client.account_preview(name="other", platform="other")
    await site.client.account_confirm(setup_id=setup.setup_id)
    headers = bearer(await site.token("admin", "other"))
    schemas = (await site.http.get("/openapi.json", headers=headers)).json()["components"]
    values = {"account": "shop", "kind": "direct", "revision": 1, "role": "staff", "secrets": {}}
    values |= {"paused": True, "arrived": True, "seq": 1}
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
    calls = [("history_import", TOKEN), ("history_import", staff), ("handling_set", TOKEN)]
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


@pytest.mark.parametrize("path", ["/inbound", "/inbound/desk"])
async def test_a_token_that_is_revoked_while_its_push_arrives_stores_nothing(site, path):
    await site.client.inbound_endpoint_create(slug="desk", provider="native", alias="shop")
    token = await site.token("admin")

    async def slowly():
        yield b'{"alias": "shop", "source": "memory",'
        await site.client.token_list()  # By now the server has the first half.
        await site.client.token_revoke(name="a-admin")
        yield b'"contact_ref": "ann", "text": "Hi"}'

    assert (await site.http.post(path, headers=bearer(token), content=slowly())).status_code == 401
    assert (await site.client.customer_list(account="shop")).items == []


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
