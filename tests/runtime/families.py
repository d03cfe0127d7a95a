"""Free sessions for a test to act as."""

import msgspec

from tests.rig import settle
from trilogue.domain.spawning import SessionSettings


def parrot(request):
    return f"re: {request.messages[-1].text}"


def settings(**values):
    return {"sessions": SessionSettings(**values)}


class Member:
    """Calls operations with a session's own token. Answers are plain JSON."""

    def __init__(self, rig, session):
        self.id, self._rig = session, rig

    async def __call__(self, operation, **arguments):
        runtime = self._rig.runtime
        caller = runtime.authenticate(runtime.gateway.token(self.id))
        return msgspec.to_builtins(await runtime.call(operation, arguments, caller=caller))

    async def child(self, **arguments):
        started = await self("agent_start", **{"presetId": "support"} | arguments)
        await settle()
        return Member(self._rig, started["sessionId"])

    async def report(self, text, **arguments):
        answer = await self("message_send", to="parent", text=text, **arguments)
        await settle()
        return answer

    async def inbox(self, **arguments):
        return [each["text"] for each in (await self("inbox_list", **arguments))["messages"]]

    async def transcript(self):
        await settle()
        exported = await self._rig.runtime.agent_export(sessionId=self.id, format="json")
        return msgspec.to_builtins(exported)["messages"]

    async def inputs(self):
        return [each["text"] for each in await self.transcript() if each["role"] == "user"]


async def root(rig, **arguments):
    started = await rig.runtime.agent_start(**{"presetId": "support"} | arguments)
    await settle()
    return Member(rig, started.sessionId)


async def family(rig, **arguments):
    """A parent, and its idle child."""
    parent = await root(rig, **arguments)
    return parent, await parent.child(label="w 1")
