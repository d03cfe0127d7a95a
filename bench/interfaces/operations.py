"""The features that are operations."""

import base64
from typing import Any

from trilogue.stress.workload import check

from ..stores import history_file
from . import console
from .case import CALLERS, Case, calling
from .shop import ACCOUNTS, BINDINGS, CUSTOMERS, MESSAGES, SESSIONS, SIMULATIONS, TURNS, Shop, gist
from .texts import NEEDLE, chinese, markdown
from .ways import Arguments

_SHOP = {"account": "shop"}
_LONG, _TALK = _SHOP | {"conversation": "long"}, _SHOP | {"conversation": "talk"}
_PAGE = {"limit": 50}
_BUT_JSON = tuple(way for way in CALLERS if way != "CLI --json")


def _in_new(shop: Shop, **more: Any) -> Arguments:
    return _SHOP | {"conversation": shop.new("new"), **more}


def _count(wanted: int | None = None) -> Any:
    """A check of how many items there are: so many, or else the case's size."""
    return lambda answer, size: len(answer["items"]) == (wanted or size)


def _has(key: str, value: object) -> Any:
    return lambda answer, size: answer[key] == value


def _with_file(shop: Shop, kilobytes: int) -> Arguments:
    data = base64.b64encode(bytes(1000 * kilobytes)).decode()
    return _in_new(shop, attachments=[{"name": "menu.pdf", "data": data}])


async def _shared_file(shop: Shop, kilobytes: int) -> Arguments:
    name = shop.new("files")
    await shop.until_stored(
        shop.chat.share(name, "menu.pdf", bytes(1000 * kilobytes), kind="group")
    )
    return _SHOP | {"conversation": name, "seq": 1}


async def _prompt(shop: Shop, size: int) -> Arguments:
    return {"sessionId": await shop.new_session(), "prompt": chinese(size)}


async def _session_answers(shop: Shop, given: Arguments) -> None:
    said = await shop.runtime.agent_output(sessionId=given["sessionId"], waitMs=49_000)
    check("The session's answer", said.output, gist(given["prompt"]))


async def _injection(shop: Shop, size: int) -> Arguments:
    return {"id": await shop.new_simulation(), "text": chinese(size)}


async def _simulation_answers(shop: Shop, given: Arguments) -> None:
    lull = await shop.runtime.simulation_wait(id=given["id"], after=1)
    check("The simulated reply", [each.text for each in lull.messages], [gist(given["text"])])


async def _a_session(shop: Shop, size: int) -> Arguments:
    return {"sessionId": await shop.new_session()}


async def _a_simulation(shop: Shop, size: int) -> Arguments:
    return {"id": await shop.new_simulation()}


async def _mail(shop: Shop, size: int) -> Arguments:
    return {"to": await shop.new_session(), "text": chinese(size), "urgency": "fyi"}


def _contact(shop: Shop, **more: Any) -> Arguments:
    return {"alias": "shop", "contact_ref": shop.new("new"), "sessionId": shop.long_session, **more}


def _row(operation: str, about: str, usual: int, *call: Any, page: Any = None, **more: Any) -> Case:
    """What is "among" something does not grow with it. `page` times the same in the console."""
    timers = calling(operation, *call, **more) | ({"console": page} if page else {})
    return Case(f"{operation}, {about}", usual, timers, grows="among" not in about)


# fmt: off
CASES = [
    _row("account_list", "{} accounts", ACCOUNTS,
         lambda shop, n: {}, lambda answer, n: len(answer["items"]) > n, page=console.accounts),
    _row("runtime_status", "{} accounts", ACCOUNTS, lambda shop, n: {}, _has("problems", [])),
    _row("traffic_get", "{} accounts", ACCOUNTS,
         lambda shop, n: {}, lambda answer, n: answer["buckets"]),
    _row("route_create", "among {} accounts", ACCOUNTS,
         lambda shop, n: {"account": "branch-1", "kind": "direct", "target": shop.new("new"),
                          "preset": "support"}, _has("revision", 1)),
    _row("token_create", "among {} accounts", ACCOUNTS,
         lambda shop, n: {"name": shop.new("staff"), "role": "staff"}, _has("role", "staff")),
    _row("customer_list", "a page among {}", CUSTOMERS,
         lambda shop, n: _SHOP | _PAGE, _count(50)),
    _row("customer_list", "{} rows", 100, lambda shop, n: _SHOP | {"limit": n}, _count()),
    _row("customer_list", "a Chinese search of {}", CUSTOMERS,
         lambda shop, n: _SHOP | {"search": NEEDLE}, _count(1), page=console.search),
    _row("history_list", "a page among {}", MESSAGES,
         lambda shop, n: _LONG | _PAGE, _count(50), page=console.history),
    _row("history_list", "{} Chinese rows", 100, lambda shop, n: _LONG | {"limit": n}, _count()),
    _row("history_list", "a Chinese search of {}", MESSAGES,
         lambda shop, n: _LONG | {"search": NEEDLE}, _count(1)),
    _row("history_import", "{} lines", 500,
         lambda shop, n: _in_new(shop, lines=history_file(n)),
         lambda answer, n: answer["imported"] == n),
    _row("outbox_list", "{} rows", TURNS, lambda shop, n: _TALK | {"limit": n}, _count()),
    _row("session_log", "{} entries", 100,
         lambda shop, n: {"session": shop.chat_session, "limit": n}, _count()),
    _row("handling_set", "among {} customers", CUSTOMERS,
         lambda shop, n: _in_new(shop, paused=True), _has("paused", True), page=console.pause),
    _row("manual_send", "{} Chinese characters", 2000,
         lambda shop, n: _in_new(shop, text=chinese(n)), _has("state", "sent"), page=console.reply),
    _row("manual_send", "a file of {} KB", 100, _with_file, _has("state", "sent")),
    _row("media_get", "{} KB", 100,
         _shared_file, lambda answer, n: answer["name"] == "menu.pdf", ways=_BUT_JSON),
    _row("session_list", "{} rows", SESSIONS,
         lambda shop, n: {"limit": n}, _count(), page=console.sessions),
    _row("agent_start", "among {} sessions", SESSIONS,
         lambda shop, n: {"presetId": "helper"}, lambda answer, n: answer["sessionId"]),
    _row("agent_prompt", "{} characters, answered", 2000,
         _prompt, _has("delivery", "started"), then=_session_answers),
    _row("agent_export", "{} turns", TURNS,
         lambda shop, n: {"sessionId": shop.long_session},
         lambda answer, n: answer["markdown"].count(gist(chinese(100))) >= n, ways=_BUT_JSON),
    _row("agent_kill", "among {} sessions", SESSIONS, _a_session, _has("status", "killed")),
    _row("message_send", "{} characters", 500, _mail, _has("ok", True)),
    _row("binding_list", "{} rows", BINDINGS, lambda shop, n: {"limit": n}, _count()),
    _row("binding_create", "among {} bindings", BINDINGS,
         lambda shop, n: _contact(shop), _has("alias", "shop")),
    _row("transmit_message", "{} characters of Markdown", 2000,
         lambda shop, n: _contact(shop, text=markdown(n)), _has("bound", True)),
    _row("ask_person", "among {} bindings", BINDINGS,
         lambda shop, n: {"text": "Merge?"}, _has("sent", True)),
    _row("simulation_list", "{} rows", SIMULATIONS, lambda shop, n: {"limit": n}, _count()),
    _row("simulation_start", "among {}", SIMULATIONS,
         lambda shop, n: _SHOP | {"conversation": "ann"}, _has("state", "running")),
    _row("simulation_send", "{} characters, answered", 2000,
         _injection, lambda answer, n: answer["request_id"], then=_simulation_answers),
    _row("simulation_stop", "among {}", SIMULATIONS,
         _a_simulation, lambda answer, n: answer["state"] != "running",
         then=lambda shop, given: shop.runtime.simulation_wait_stopped(**given)),
]
# fmt: on
