"""Session messages to a harness, which reaches its inbox over MCP."""

import json


async def test_it_gets_one_message_through_a_wait_and_the_next_as_a_turn(stage):
    async with stage.run() as runtime:
        session = await stage.start("!call inbox_wait")
        await runtime.message_send(to=session, text="the first")
        await stage.finished(session)
        await runtime.message_send(to=session, text="the second")
        await stage.finished(session)
    [message] = json.loads(stage.heard("called")[0])["messages"]
    assert message["text"] == "the first"
    assert (stage.times_given("the first"), stage.times_given("the second")) == (0, 1)
