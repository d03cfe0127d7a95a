"""The real runtime on a DingTalk account, from the login to a confirmed reply."""

import contextlib
import functools

import apsw
import pytest

import trilogue
from tests.fakes import dws as fake
from tests.fakes.dws import AT, GROUP
from tests.transports.support import until
from tests.transports.test_dws_processes import is_alive
from trilogue.domain.discovery import LoginPrompt

ANN = {"account": "lin", "conversation": "cidAnn=="}
TEAM = {"account": "lin", "conversation": "cidTeam=="}


@pytest.fixture
async def dws(tmp_path):
    async with fake.installed(tmp_path) as installed:
        yield installed


@pytest.fixture
def platform(dws):
    return {"platform": "dingtalk", "options": {"command": dws.command}}


@pytest.fixture
def run(dws, tmp_path):
    async def echo(turn):
        return f"re: {turn.messages[-1].text}"

    route = functools.partial(trilogue.Route, account="lin", preset="echo")
    return functools.partial(
        trilogue.open_runtime,
        tmp_path / "data",
        accounts={"lin": trilogue.Account("dingtalk", **dws.options)},
        routes=[route(kind="direct"), route(kind="group", mention=True)],
        presets={"echo": trilogue.Preset(agent=echo)},
    )


async def login_end(runtime, login):
    async def ended():
        status = await runtime.login_status(login_id=login.login_id)
        return status.state not in ("starting", "waiting") and status

    return await until(ended)


async def reply_in(runtime, scope, state):
    async def found():
        return [r for r in (await runtime.outbox_list(**scope)).items if r.state == state]

    await until(lambda: _has_customer(runtime, scope))
    return (await until(found))[0]


async def _has_customer(runtime, scope):
    return (await runtime.customer_list(account="lin", search=scope["conversation"])).items


async def test_log_in_pick_a_profile_and_add_the_account(dws, platform, tmp_path):
    dws.profiles += [fake.profile("corp1", "gone", status="revoked"), {"profile": "corp9"}]
    async with trilogue.open_runtime(tmp_path / "data") as runtime:
        login = await runtime.login_start(**platform)
        assert login.prompt == LoginPrompt(url=fake.LOGIN_URL, code=fake.LOGIN_CODE)
        dws.finish_login(0)
        assert (await login_end(runtime, login)).state == "succeeded"

        candidates = (await runtime.account_candidates(**platform)).items
        states = {each.id: each.authorization.state for each in candidates}
        assert states == {"corp1:user1": "ready", "corp1:gone": "required", "corp2:user2": "ready"}
        with pytest.raises(trilogue.TrilogueError, match="'profile' is missing"):
            await runtime.account_preview(name="lin", secrets={}, **platform)

        picked = platform | {"options": candidates[-1].options}
        setup = await runtime.account_preview(name="lin", secrets={}, **picked)
        assert (await runtime.account_confirm(setup_id=setup.setup_id)).identity.id == "corp2:user2"


async def test_cancelling_and_teardown_end_the_login_process(dws, platform, tmp_path):
    async with trilogue.open_runtime(tmp_path / "data") as runtime:
        first, _ = [await runtime.login_start(**platform) for _ in range(2)]
        await runtime.login_cancel(login_id=first.login_id)
        assert [is_alive(each.pid) for each in dws.ran("auth login")] == [False, True]
    assert not any(is_alive(each.pid) for each in dws.runs)


async def test_a_login_shows_nothing_but_dingtalks_address_and_the_code(dws, platform, tmp_path):
    async def boxed(run):
        await run.print("See https://example.org/help\n", "err")
        await run.print(f"│  链接: {fake.LOGIN_URL}  │\n│  授权码: AB12-CD34  │\n", "err")
        await run.asked_to_stop()

    dws.scripts["auth login"] = [boxed]
    dws.next_run("auth login", fake.NOISE, 2)
    async with trilogue.open_runtime(tmp_path / "data") as runtime:
        login = await runtime.login_start(**platform)
        assert login.prompt == LoginPrompt(url=fake.LOGIN_URL, code="AB12-CD34")
        failed = await login_end(runtime, await runtime.login_start(**platform))
    assert failed.state == "failed"
    assert "status 2" in failed.reason
    assert fake.NOISE not in repr(failed)


@pytest.mark.parametrize("keys", [(GROUP, AT), (AT, GROUP)])
@pytest.mark.parametrize("together", [False, True])
async def test_a_mention_on_two_streams_is_one_row_and_one_answer(dws, run, keys, together):
    first, second = (dws.event("@Lin hi", key, message_id="twin") for key in keys)
    async with run() as runtime:
        await until(lambda: dws.listeners)
        if together:
            await dws.emit(first, second)
        else:
            await dws.emit(first)
            await until(lambda: _has_customer(runtime, TEAM))
            await dws.emit(second)
        await dws.emit(dws.event("later"))
        for scope in TEAM, ANN:
            await reply_in(runtime, scope, "sent")
        history = (await runtime.history_list(**TEAM)).items
    assert [(m.text, m.mentioned) for m in history] == [("@Lin hi", True), ("re: @Lin hi", False)]
    targets = [each.get("conversation-id") or each["open-dingtalk-id"] for each in dws.sent]
    assert sorted(targets) == ["DAnn", "cidTeam=="]


async def test_a_send_in_doubt_is_confirmed_after_a_restart(dws, run, monkeypatch):
    monkeypatch.setattr("trilogue.transports.dingtalk.sending._CONFIRM_DELAYS", [0])
    dws.send_status = "SENDING"
    async with run() as runtime:
        await until(lambda: dws.listeners)
        await dws.emit(dws.event("hi"))
        reply = await reply_in(runtime, ANN, "result-unknown")
    dws.send_status = "SUCCESS"
    async with run() as runtime:
        assert (await runtime.manual_confirm(**ANN, request_id=reply.request_id)).state == "sent"
    assert dws.texts == ["re: hi"]


async def test_what_dws_prints_at_shutdown_is_answered_after_the_restart(dws, run):
    async with run():
        await until(lambda: dws.listeners)
        dws.parting = [dws.event("wait!")]
    dws.parting = []
    async with run() as runtime:
        await reply_in(runtime, ANN, "sent")
    assert dws.texts == ["re: wait!"]


async def test_a_task_id_outlives_a_kill_during_its_confirmation(dws, run, tmp_path):
    dws.send_status = "SENDING"
    async with run() as runtime:
        await until(lambda: dws.listeners)
        await dws.emit(dws.event("hi"))
        await until(lambda: any("query-send-status" in each.action for each in dws.runs))
        await runtime.handling_set(account="lin", conversation="other", paused=True)  # A commit.
        (tmp_path / "killed").mkdir()
        with contextlib.closing(apsw.Connection(str(tmp_path / "data/trilogue.sqlite"))) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "killed/trilogue.sqlite")])
        dws.send_status = "SUCCESS"
    async with trilogue.open_runtime(tmp_path / "killed", **run.keywords) as runtime:
        reply = await reply_in(runtime, ANN, "result-unknown")
        assert (await runtime.manual_confirm(**ANN, request_id=reply.request_id)).state == "sent"
    assert dws.texts == ["re: hi"]
