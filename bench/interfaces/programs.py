"""The features that run another program. The tests' fakes stand in, and answer at once."""

import json
import sys

from tests.fakes import dws, mcp_program
from trilogue.domain.free_sessions import SessionSummary
from trilogue.stress.workload import check

from .case import Case, calling
from .flows import followed
from .shop import SESSIONS, Shop, gist
from .texts import chinese
from .ways import Arguments


def _to_the_harness(shop: Shop, length: int) -> dict[str, str]:
    """It replies as a real one does, by calling a tool on `/mcp`."""
    reply = shop.new(gist(text := chinese(length)))
    shop.chat.say("dev", f"!call im_send_message {json.dumps({'text': reply})}\n{text}")
    return {"dev": reply}


async def _newest(shop: Shop) -> SessionSummary:
    return (await shop.runtime.session_list(limit=1)).items[0]


async def _new_harness(shop: Shop, size: int) -> Arguments:
    if (earlier := await _newest(shop)).harness:  # Or their processes would pile up.
        await shop.runtime.agent_kill(sessionId=earlier.sessionId)
    return {"presetId": "coder", "prompt": "!say Ready"}


async def _in_pieces(shop: Shop, pieces: int) -> Arguments:
    """The harness is running, and writes each `!say` as two pieces."""
    start = await _new_harness(shop, 1)
    session = (await shop.runtime.call("agent_start", start)).sessionId
    await _harness_answers(shop, start)
    return {"sessionId": session, "prompt": "!say word\n" * (pieces // 2)}


async def _harness_answers(shop: Shop, given: Arguments) -> None:
    session = given.get("sessionId") or (await _newest(shop)).sessionId
    said = await shop.runtime.agent_output(sessionId=session, waitMs=49_000)
    word = given["prompt"].split()[-1]
    check("How often the harness said it", said.output.count(word), given["prompt"].count(word))


async def _echo(shop: Shop, length: int) -> Arguments:
    if not (await shop.runtime.mcp_imported_list()).items:
        command = [sys.executable, "-IS", mcp_program.__file__]
        await shop.runtime.mcp_import(alias="fake", command=command)
        await shop.runtime.mcp_imported_tool_list(alias="fake")
    return {"alias": "fake", "toolName": "echo", "args": {"text": chinese(length)}}


def _is_echoed(answer: Arguments, length: int) -> bool:
    return json.loads(answer["content"][0]["text"])["arguments"] == {"text": chinese(length)}


def _login(shop: Shop, size: int) -> Arguments:
    shop.dingtalk.finish_login(0)  # Each then succeeds as soon as it has shown its prompt.
    return {"platform": "dingtalk", "options": {"command": shop.dingtalk.command}}


def _shows_the_code(answer: Arguments, size: int) -> bool:
    return answer["prompt"]["code"] == dws.LOGIN_CODE


# fmt: off
CASES = [
    Case("a harness's turn, {} Chinese characters", 2000, followed(_to_the_harness)),
    Case("agent_start, a harness that answers, among {} sessions", SESSIONS,
         calling("agent_start", _new_harness, lambda answer, n: answer["sessionId"],
                 then=_harness_answers), grows=False),
    Case("agent_prompt, a harness's answer in {} pieces", 200,
         calling("agent_prompt", _in_pieces, lambda answer, n: answer["delivery"] == "started",
                 then=_harness_answers)),
    Case("mcp_imported_call, {} Chinese characters", 2000,
         calling("mcp_imported_call", _echo, _is_echoed)),
    Case("login_start, until its prompt", 1,
         calling("login_start", _login, _shows_the_code), grows=False),
]
# fmt: on
