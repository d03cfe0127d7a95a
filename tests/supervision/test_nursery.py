import pytest
import trio

from tests.supervision.support import fails, fails_when_stopped
from trilogue.supervision import open_plain_nursery, open_supervisor


@pytest.mark.parametrize("opener", [open_plain_nursery, lambda: open_supervisor("root")])
@pytest.mark.parametrize("make", [KeyError, lambda: ExceptionGroup("mine", [KeyError()])])
async def test_an_error_of_the_body_comes_out_untouched(opener, make):
    error = make()
    error.__context__ = context = OSError()
    with pytest.raises(type(error)) as caught:
        async with opener():
            raise error
    assert repr(caught.value) == repr(error)  # trio copies groups
    assert caught.value.__context__ is context


async def run_tasks(*tasks):
    async with open_plain_nursery() as nursery:
        for task in tasks:
            nursery.start_soon(task)
        await trio.sleep_forever()


async def test_a_lone_error_of_a_task_comes_out_bare(autojump_clock):
    with pytest.raises(KeyError):
        await run_tasks(fails(), trio.sleep_forever)


async def test_several_errors_stay_a_group(autojump_clock):
    with pytest.RaisesGroup(KeyError, OSError):
        await run_tasks(fails(), fails_when_stopped)


async def test_an_error_during_outside_cancellation_comes_out_bare(autojump_clock):
    with pytest.raises(OSError, match=r"^$"), trio.move_on_after(1):
        await run_tasks(fails_when_stopped, run_tasks)


async def test_outside_cancellation_reaches_its_scope(autojump_clock):
    with trio.move_on_after(1) as scope:
        await run_tasks(trio.sleep_forever)
    assert scope.cancelled_caught
