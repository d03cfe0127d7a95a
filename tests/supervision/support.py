"""Small actors that the supervision tests share."""

import trio

from trilogue.supervision import Backoff, Mailbox, RestartPolicy

AT_ONCE = Backoff(first=0)
NO_RESTARTS = RestartPolicy(budget=0)


def fails(after=0, error=KeyError):
    async def run():
        await trio.sleep(after)
        raise error("hunter2")

    return run


def lingers(name, log, seconds=1):
    """An actor that takes `seconds` to stop, and logs both ends of that."""

    async def run():
        try:
            await trio.sleep_forever()
        finally:
            log.append(f"{name} stopping")
            with trio.CancelScope(shield=True):
                await trio.sleep(seconds)
            log.append(f"{name} stopped")

    return run


def one_by_one(*names):
    return [f"{name} {step}" for name in names for step in ("stopping", "stopped")]


async def fails_when_stopped():
    try:
        await trio.sleep_forever()
    finally:
        raise OSError


async def fails_beside_cancelled():
    """Ends with a group that holds both Cancelled and an ordinary error."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(fails_when_stopped)
        await trio.sleep_forever()


async def swallows_cancelled():
    try:
        await trio.sleep_forever()
    except trio.Cancelled:
        return


BAD_STOPPERS = [fails_when_stopped, fails_beside_cancelled, swallows_cancelled]


class Worker:
    """A registry actor that runs the jobs in its mailbox. The job None makes it return."""

    def __init__(self, key):
        self.key = key
        self.jobs = Mailbox(100)
        self.busy = False

    @property
    def idle(self):
        return not (self.busy or self.jobs)

    async def run(self):
        while job := await self.jobs.receive():
            self.busy = True
            await job()
            self.busy = False


def outline(node):
    return {child.name: outline(child) for child in node.children}
