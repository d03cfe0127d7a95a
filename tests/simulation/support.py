"""An offline runtime whose platform fails the test on any call, and a handle on one simulation."""

import contextlib

import pytest

import trilogue
from tests.rig import echo, settle
from trilogue.testing import MemoryTransport, ScriptedModel


class Untouchable(MemoryTransport):
    """It can cut a reply into parts. Anything that would reach a platform is noted, and fails."""

    def __init__(self, **options):
        super().__init__(**options)
        self.touched = []

    async def _fail(self, *arguments):
        self.touched.append(arguments)
        raise AssertionError("A simulation reached the platform")

    identify = listen = send = fetch = show_typing = conversation = look_up = _fail


@contextlib.asynccontextmanager
async def offline(rig, script=echo, *, preset=None, user=None, platform=None, **settings):
    """`user` is the preset of that name. By default its agent does nothing."""
    platform = platform or Untouchable()

    def recording(request):
        rig.requests.append(request)
        return script(request)

    async def idle(turn):
        pass

    preset = preset or {}
    if "agent" not in preset:
        preset = {"model": ScriptedModel(recording)} | preset
    presets = {"support": trilogue.Preset(**preset), "user": user or trilogue.Preset(agent=idle)}
    async with rig.run(presets=presets, transports=[platform], offline=True, **settings) as runtime:
        yield runtime
    assert platform.touched == []


async def verify(rig):
    """An account takes routes through the API only once its platform has vouched for it."""
    async with rig.run(routes=[]):
        pass


class Rehearsal:
    """It outlives a restart."""

    def __init__(self, rig, record):
        self._rig, self.record, self.id = rig, record, record.id

    async def do(self, operation, **arguments):
        return await self._rig.runtime.call(f"simulation_{operation}", {"id": self.id, **arguments})

    async def call(self, operation, **arguments):
        """Run an operation on its conversation."""
        record = self.record
        return await self._rig.call(
            operation, record.conversation, account=record.account, **arguments
        )

    async def say(self, text, **arguments):
        injection = await self.do("send", text=text, **arguments)
        await settle()
        return injection

    async def state(self):
        return (await self.do("get")).state

    async def texts(self):
        return [message.text for message in (await self.call("history_list")).items]

    async def outbox(self):
        return [(reply.text, reply.state) for reply in (await self.call("outbox_list")).items]

    async def stop(self):
        await self.do("stop")
        return await self.do("wait_stopped")

    async def log(self, session=None):
        listing = await self._rig.runtime.session_log(session=session or self.record.session)
        return listing.items

    async def heard(self):
        """The replies that its user's session has been given."""
        log = await self.log(self.record.user.session)
        inputs = [each.entry for each in log if each.kind == "user"]
        return [each["text"].split("] ", 1)[1] for each in inputs if each["source"] == "contact"]


async def start(rig, **arguments):
    arguments = {"account": "shop", "conversation": "ann"} | arguments
    return Rehearsal(rig, await rig.runtime.simulation_start(**arguments))


async def set_target(runtime, **arguments):
    route = (await runtime.route_list()).items[0]
    return await runtime.simulation_target_save(workspace="default", route_id=route.id, **arguments)


async def new_user(runtime, **arguments):
    return (await runtime.agent_start(presetId="user", **arguments)).sessionId


async def as_session(runtime, session, operation, **arguments):
    caller = runtime.authenticate(runtime.gateway.token(session))
    return await runtime.call(operation, arguments, caller=caller)


async def create(rig, session, conversation="ann", **arguments):
    arguments["conversationId"] = conversation
    return Rehearsal(rig, await as_session(rig.runtime, session, "im_sim_create", **arguments))


async def tools_of(runtime, session):
    return {tool.spec.name for tool in await runtime.gateway.tools(session)}


@contextlib.contextmanager
def refused(code, match=None):
    with pytest.raises(trilogue.TrilogueError, match=match) as caught:
        yield
    assert caught.value.code == f"IM_{code}"
