"""Candidates, logins and conversations, on any platform that has them."""

import pytest
import trio

from tests.rig import Platform, settle
from trilogue.domain.access import Caller
from trilogue.domain.accounts import Authorization
from trilogue.domain.discovery import Candidate, Conversation, LoginPrompt
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.views import Listing

PROMPT = LoginPrompt(url="https://login.example.org", code="ABCD")
TEAM = Conversation(conversation="team", kind="group", title="The team")
MEMORY = {"platform": "memory"}


class Discoverable(Platform):
    def __init__(self):
        super().__init__()
        self.logged_in = trio.Event()
        self.logins_open = 0
        self.fault = None

    async def candidates(self, options):
        ready = Authorization("ready")
        return [Candidate(id="lin", name="Lin", authorization=ready, options=dict(options))]

    async def log_in(self, options, prompt):
        self.logins_open += 1
        try:
            prompt(PROMPT)
            await self.logged_in.wait()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(1)
            self.logins_open -= 1
        if self.fault:
            raise self.fault

    async def conversations(self, cursor):
        if self.fault:
            raise self.fault
        if cursor == "slow":
            await trio.sleep_forever()
        return Listing([TEAM], f"after {cursor}")

    async def conversation(self, conversation):
        return TEAM if conversation == "team" else None


@pytest.fixture
def platform(rig):
    rig.platform = Discoverable()
    return rig.platform


async def refusal(call):
    with pytest.raises(TrilogueError) as raised:
        await call
    return raised.value


async def test_candidates_are_listed(rig, platform):
    async with rig.run() as runtime:
        [candidate] = (await runtime.account_candidates(**MEMORY, options={"a": 1})).items
    assert (candidate.id, candidate.options) == ("lin", {"a": 1})


@pytest.mark.parametrize(
    ("fault", "state", "reason"),
    [
        (None, "succeeded", None),
        (KeyError("raw output"), "failed", "The transport failed (KeyError)"),
    ],
)
async def test_a_login_shows_its_prompt_and_then_its_end(rig, platform, fault, state, reason):
    async with rig.run() as runtime:
        login = await runtime.login_start(**MEMORY)
        assert (login.state, login.prompt) == ("waiting", PROMPT)
        platform.fault = fault
        platform.logged_in.set()
        await trio.sleep(2)
        ended = await runtime.login_status(login_id=login.login_id)
        assert (ended.state, ended.prompt, ended.reason) == (state, None, reason)
        assert await runtime.login_cancel(login_id=login.login_id) == ended


async def test_logins_are_few_and_a_cancel_waits_for_the_end(rig, platform):
    async with rig.run() as runtime:
        logins = [await runtime.login_start(**MEMORY) for _ in range(4)]
        assert (await refusal(runtime.login_start(**MEMORY))).code == Code.TOO_MANY
        assert (await runtime.login_cancel(login_id=logins[0].login_id)).state == "cancelled"
        assert platform.logins_open == 3
        assert (await runtime.login_start(**MEMORY)).state == "waiting"


async def test_a_forgotten_login_ends_by_itself(rig, platform):
    async with rig.run() as runtime:
        login = await runtime.login_start(**MEMORY)
        await trio.sleep(16 * 60)
        ended = await runtime.login_status(login_id=login.login_id)
        assert (ended.state, platform.logins_open) == ("failed", 0)
        assert "15 minutes" in ended.reason


async def test_a_login_ends_with_the_runtime_and_is_not_stored(rig, platform):
    async with rig.run() as runtime:
        login = await runtime.login_start(**MEMORY)
    assert platform.logins_open == 0
    async with rig.run() as runtime:
        missing = await refusal(runtime.login_status(login_id=login.login_id))
    assert missing.code == Code.LOGIN_NOT_FOUND


async def test_conversations_and_titles(rig, platform):
    async with rig.run() as runtime:
        page = await runtime.conversation_list(account="shop", cursor="1")
        assert page == Listing([TEAM], "after 1")
        assert await runtime.conversation_get(account="shop", conversation="team") == TEAM
        missing = await refusal(runtime.conversation_get(account="shop", conversation="other"))
        assert missing.code == Code.CONVERSATION_NOT_FOUND
        nobody = await refusal(runtime.conversation_list(account="nobody"))
        assert nobody.code == Code.ACCOUNT_NOT_FOUND


async def test_a_platform_that_cannot_be_asked(rig, platform):
    async with rig.run() as runtime:
        slow = await refusal(runtime.conversation_list(account="shop", cursor="slow"))
        platform.fault = KeyError("raw output")
        broken = await refusal(runtime.conversation_list(account="shop"))
        await runtime.account_set(account="shop", connected=False)
        await settle()
        off = await refusal(runtime.conversation_list(account="shop"))
    assert {slow.code, broken.code, off.code} == {Code.ACCOUNT_UNAVAILABLE}
    assert "in time" in slow.message
    assert "raw output" not in broken.message
    assert "disconnected" in off.message


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("account_candidates", MEMORY),
        ("login_start", MEMORY),
        ("conversation_list", {"account": "shop"}),
        ("conversation_get", {"account": "shop", "conversation": "team"}),
    ],
)
async def test_a_platform_without_the_capability(rig, operation, arguments):
    async with rig.run() as runtime:
        assert (await refusal(runtime.call(operation, arguments))).code == Code.UNSUPPORTED


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("account_candidates", MEMORY),
        ("login_start", MEMORY),
        ("login_status", {"login_id": "any"}),
        ("login_cancel", {"login_id": "any"}),
        ("conversation_list", {"account": "shop"}),
        ("conversation_get", {"account": "shop", "conversation": "team"}),
    ],
)
async def test_a_caller_limited_to_another_account_is_refused(rig, platform, operation, arguments):
    async with rig.run() as runtime:
        call = runtime.call(operation, arguments, caller=Caller("ann", "admin", "other"))
        assert (await refusal(call)).code == Code.FORBIDDEN
