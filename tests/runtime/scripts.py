"""Scripts for the model and the platform, and ways to read what the model was given."""

import trio
from msgspec.structs import replace

from tests.rig import settle
from trilogue import AssistantMessage
from trilogue.domain.entries import ToolResult, UserMessage


def in_order(*answers):
    """A model that gives these answers, or raises them. The last one repeats."""
    left = list(answers)

    def script(request):
        answer = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(answer, Exception):
            raise answer
        return answer(request) if callable(answer) else answer

    return script


def together(*answers):
    """One step that makes the calls of all these answers."""
    calls = [call for answer in answers for call in answer.calls]
    return AssistantMessage(
        calls=tuple(replace(call, id=f"call_{n}") for n, call in enumerate(calls, 1))
    )


async def hang(*_):
    await trio.sleep_forever()


class Gate:
    """Keeps whoever calls `wait` until the test opens it."""

    def __init__(self):
        self.waiting = 0
        self._opened = trio.Event()

    async def wait(self):
        self.waiting += 1
        try:
            await self._opened.wait()
        finally:
            self.waiting -= 1

    async def open(self):
        self._opened.set()
        await settle()


def ends_later(outcome, after=5):
    """A send that is authorized at once, and ends that many seconds later."""

    async def send(message, authorize):
        await authorize()
        await trio.sleep(after)
        return outcome

    return send


def stall_preparation(platform):
    """Make the next send wait at a gate before it asks for authorization."""
    gate = Gate()

    async def send(message, authorize):
        await gate.wait()
        return await platform.accept(message, authorize)

    platform.faults.append(send)
    return gate


def stall_receipt(platform):
    """Make the next send arrive, and its receipt wait at a gate."""
    gate = Gate()

    async def send(message, authorize):
        outcome = await platform.accept(message, authorize)
        await gate.wait()
        return outcome

    platform.faults.append(send)
    return gate


class SlowPolicy:
    """Allows everything, but admissions only once its gate is open."""

    def __init__(self):
        self.gate = Gate()

    async def may_admit(self, chat, messages):
        await self.gate.wait()
        return True

    async def may_send(self, chat, text):
        return True


class AtStep(trio.abc.Instrument):
    """For the length of a block, acts just before the scheduler's nth step."""

    def __init__(self, step, act):
        self._steps_left, self._act = step, act

    @property
    def reached(self):
        return self._steps_left <= 0

    def before_task_step(self, task):
        self._steps_left -= 1
        if self._steps_left == 0:
            self._act()

    def __enter__(self):
        trio.lowlevel.add_instrument(self)
        return self

    def __exit__(self, *_):
        trio.lowlevel.remove_instrument(self)


def inputs(request):
    return [message.text for message in request.messages if isinstance(message, UserMessage)]


def results(request):
    return [message for message in request.messages if isinstance(message, ToolResult)]


def tool_names(request):
    return {tool.name for tool in request.tools}


async def endings(rig, conversation="ann"):
    """How each turn of the conversation's latest session ended."""
    return [item.entry["result"] for item in await rig.log(conversation) if item.kind == "end"]


async def assistant_texts(rig):
    log = await rig.log()
    return [item.entry["text"] for item in log if item.kind == "assistant" and item.entry["text"]]
