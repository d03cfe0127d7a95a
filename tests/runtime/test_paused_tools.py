"""No tool call starts after a pause or under a hold, whichever way it comes."""

import pytest
import trio

from tests.runtime.importing import PROGRAM, Bench, agentpush
from tests.runtime.probes import outcome_of
from tests.runtime.scripts import Gate
from tests.transports.support import until
from trilogue import Account, McpServer, Preset, Route

ANN = {"account": "desk", "conversation": "ann"}
ECHO = {"alias": "shop", "toolName": "echo"}
SETTINGS = {
    "accounts": {"desk": Account("memory")},
    "routes": [Route(account="desk", kind="direct", preset="support")],
    "mcp_servers": {"shop": McpServer(command=PROGRAM)},
}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


class Caller:
    """An agent function that calls an imported tool once the test lets it."""

    def __init__(self, alias="shop", name="echo"):
        self.tool = {"alias": alias, "toolName": name}
        self.gate, self.session, self.outcome = Gate(), None, None
        self.presets = {"support": Preset(agent=self.run, imports=[f"{alias}.{name}"])}

    async def run(self, turn):
        self.session = turn.session
        await self.gate.wait()
        self.outcome = await outcome_of(turn.call("mcp_imported_call", **self.tool))


@pytest.mark.parametrize("resumes", [False, True])
async def test_an_agent_function_calls_nothing_after_a_pause(bench, resumes):
    agent = Caller()
    async with bench.run(presets=agent.presets, **SETTINGS) as runtime:
        bench.platform.say("ann", "Hi")
        await until(lambda: agent.session)
        await runtime.handling_set(**ANN, paused=True)
        await runtime.handling_set(**ANN, paused=not resumes)
        await agent.gate.open()
        assert await until(lambda: agent.outcome) == "IM_FORBIDDEN"


async def test_an_agent_function_calls_nothing_after_its_account_is_paused(bench):
    agent = Caller()
    async with bench.run(presets=agent.presets, **SETTINGS) as runtime:
        bench.platform.say("ann", "Hi")
        await until(lambda: agent.session)
        await runtime.account_set(account="desk", paused=True)
        await agent.gate.open()
        assert await until(lambda: agent.outcome) == "IM_FORBIDDEN"


async def test_an_agent_functions_call_waits_out_a_hold(bench):
    agent = Caller()
    async with bench.run(presets=agent.presets, **SETTINGS) as runtime:
        await runtime.mcp_imported_call(**ECHO)
        bench.platform.say("ann", "Hi")
        await until(lambda: agent.session)
        hold = runtime.holds.place("desk", "ann")
        await agent.gate.open()
        await runtime.mcp_imported_call(**ECHO)  # The server answers in order.
        await trio.testing.wait_all_tasks_blocked()
        assert agent.outcome is None
        hold.clear()
        assert await until(lambda: agent.outcome) == "applied"


async def test_private_work_goes_on_through_a_pause(bench):
    agent = Caller()
    async with bench.run(presets=agent.presets, **SETTINGS) as runtime:
        await runtime.session_prompt(**ANN, text="Look it up")
        await until(lambda: agent.session)
        await runtime.handling_set(**ANN, paused=True)
        await agent.gate.open()
        assert await until(lambda: agent.outcome) == "applied"


async def test_a_sessions_token_calls_nothing_during_a_pause_or_a_hold(bench):
    agent = Caller()
    async with bench.run(presets=agent.presets, **SETTINGS) as runtime:
        bench.platform.say("ann", "Hi")
        await until(lambda: agent.session)
        await agent.gate.open()
        await until(lambda: agent.outcome)
        caller = runtime.authenticate(runtime.gateway.token(agent.session))

        def attempt():
            return outcome_of(runtime.call("mcp_imported_call", ECHO, caller=caller))

        hold = runtime.holds.place("desk", "ann")
        assert await attempt() == "IM_FORBIDDEN"
        hold.clear()
        await runtime.handling_set(**ANN, paused=True)
        assert await attempt() == "IM_FORBIDDEN"
        await runtime.handling_set(**ANN, paused=False)
        assert await attempt() == "applied"


async def test_a_call_over_http_is_refused_too_and_the_server_goes_on(bench):
    agent = Caller("push", "check_delivery")
    async with agentpush() as fake:
        servers = {"mcp_servers": {"push": McpServer(url=fake.access["url"], token_env="TOKEN")}}
        settings = SETTINGS | servers | {"environ": {"TOKEN": fake.access["token"]}}
        async with bench.run(presets=agent.presets, **settings) as runtime:
            bench.platform.say("ann", "Hi")
            await until(lambda: agent.session)
            await runtime.handling_set(**ANN, paused=True)
            await agent.gate.open()
            assert await until(lambda: agent.outcome) == "IM_FORBIDDEN"
            assert await outcome_of(runtime.mcp_imported_call(**agent.tool)) == "applied"
