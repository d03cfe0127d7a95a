"""Any order of creating, injecting, replying, pausing, editing, stopping and restarting."""

import itertools
import queue
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

import attrs
import trio
import trio.testing
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.rig import Rig, echo, settle

from .support import Rehearsal, as_session, create, new_user, offline, refused, set_target, verify


async def slow_echo(request):
    await trio.sleep(1)
    return echo(request)


class Host:
    """Runs the runtime in a thread of its own, which stands still between two jobs."""

    def __init__(self, folder):
        self.rig, self._jobs, self._ended = Rig(folder), queue.SimpleQueue(), Future()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def do(self, job):
        self._jobs.put((job, result := Future()))
        return result.result(timeout=60)

    def restart(self):
        self._jobs.put("restart")

    def close(self):
        self._jobs.put("close")
        self._ended.result(timeout=60)

    def _run(self):
        try:
            trio.run(self._serve, clock=trio.testing.MockClock(autojump_threshold=0))
            self._ended.set_result(None)
        except BaseException as error:
            self._ended.set_exception(error)

    async def _serve(self):
        await verify(self.rig)
        order = "restart"
        while order == "restart":
            async with offline(self.rig, slow_echo, routes=[]):
                while not isinstance(order := self._jobs.get(), str):
                    job, result = order
                    try:
                        result.set_result(await job())
                    except BaseException as error:
                        result.set_exception(error)


@attrs.define
class Expected:
    rehearsal: Rehearsal
    said: list[str] = attrs.field(factory=list)
    owed: str | None = None
    """The last message, if nothing has excused the agent from answering it."""
    frozen: list[str] | None = None
    """Its replies when it was paused or stopped."""
    stopped: bool = False

    @property
    def user(self):
        return self.rehearsal.record.user.session

    async def replies(self):
        return [text for text in await self.rehearsal.texts() if text.startswith("re: ")]


class Simulations(RuleBasedStateMachine):
    instances = Bundle("instances")

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.host, self.all, self.numbers = Host(Path(self.folder.name)), [], itertools.count()
        self.do, self.rig = self.host.do, self.host.rig

    def teardown(self):
        try:
            self.let_agents_reply()
        finally:
            self.host.close()
            self.folder.cleanup()

    @initialize(target=instances)
    def begin(self):
        self.do(self._add_route)
        return self.create()

    async def _add_route(self, revision=None):
        await self.rig.runtime.route_create(account="shop", kind="direct", preset="support")
        await set_target(self.rig.runtime, revision=revision, time_limit="1d", message_limit=1000)

    @rule(target=instances)
    def create(self):
        async def job():
            return await create(self.rig, await new_user(self.rig.runtime))

        self.all.append(Expected(self.do(job)))
        return self.all[-1]

    @rule(one=instances, by_user=st.booleans())
    def inject(self, one, by_user):
        text = f"message {next(self.numbers)}"

        async def job():
            if by_user:
                await as_session(self.rig.runtime, one.user, "im_sim_send_as_member", text=text)
            else:
                await one.rehearsal.do("send", text=text)

        if one.stopped:
            with refused("FORBIDDEN" if by_user else "SIMULATION_INSTANCE_NOT_RUNNING"):
                self.do(job)
        else:
            self.do(job)
            one.said.append(text)
            one.owed = text if one.frozen is None else None

    @rule()
    def let_agents_reply(self):
        async def job():
            for one in self.all:
                lull = await one.rehearsal.do("wait")
                assert (lull.quiet, lull.state) == (True, "stopped" if one.stopped else "running")
                replies = await one.replies()
                assert one.owed is None or replies[-1] == f"re: {one.owed}"
                assert one.stopped or await one.rehearsal.heard() == replies

        self.do(job)

    @rule(one=instances, paused=st.booleans())
    def pause(self, one, paused):
        async def job():
            await one.rehearsal.call("handling_set", paused=paused)
            return await one.replies() if paused else None

        if not one.stopped:
            one.frozen = self.do(job)
            one.owed = None if paused else one.owed

    @rule(edit=st.sampled_from(["disable", "approve", "replace", "pause the account"]))
    def edit_the_real_route(self, edit):
        async def job():
            runtime = self.rig.runtime
            [route] = (await runtime.route_list()).items
            [target] = (await runtime.simulation_target_list()).items
            if edit == "pause the account":
                await runtime.account_set(account="shop", paused=True)
            elif edit == "disable":
                await runtime.route_save(id=route.id, revision=route.revision, enabled=False)
            else:
                if edit == "approve":
                    route = await runtime.route_save(
                        id=route.id, revision=route.revision, approve=True, preset="user"
                    )
                await runtime.route_delete(
                    id=route.id, revision=route.revision, workspace="default"
                )
                await self._add_route(target.revision)

        self.do(job)

    @rule(one=instances, by_user=st.booleans(), crash=st.booleans())
    def stop(self, one, by_user, crash):
        async def job():
            if by_user and not one.stopped:
                record = await as_session(self.rig.runtime, one.user, "im_sim_stop")
            else:
                record = await one.rehearsal.do("stop")
            assert record.state == "stopping" or one.stopped
            if crash:
                self.rig.crash()
            return await one.replies()

        one.frozen, one.owed, one.stopped = self.do(job), None, True
        if crash:
            self.host.restart()

    @rule(crash=st.booleans())
    def restart(self, crash):
        async def job():
            await settle()
            if crash:
                self.rig.crash()

        self.do(job)
        self.host.restart()

    @invariant()
    def each_instance_has_its_own_words_once(self):
        async def job():
            for one in self.all:
                texts, replies = await one.rehearsal.texts(), await one.replies()
                assert [text for text in texts if text not in replies] == one.said
                assert len(set(replies)) == len(replies)
                assert {text.removeprefix("re: ") for text in replies} <= set(one.said)
                assert one.frozen in (None, replies)
                heard = await one.rehearsal.heard()
                assert heard == replies[: len(heard)]
                assert (await one.rehearsal.do("get")).route == one.rehearsal.record.route
            assert (await self.rig.runtime.customer_list(account="shop")).items == []

        self.do(job)


def test_simulations_keep_their_promises(logs):
    chosen = settings(
        max_examples=10, stateful_step_count=20, derandomize=True, deadline=None, database=None
    )
    run_state_machine_as_test(Simulations, settings=chosen)
    assert [entry for entry in logs if entry["event"] == "actor crashed"] == []
