"""The manual's sequences of commands, run against a daemon."""

import json
import shlex

import trio

from tests.manual import example


def lines(page, containing):
    script = example(page, "sh", containing)
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines()]


async def succeed(cli, words, **placeholders):
    done = await cli("", *(placeholders.get(word, word) for word in words))
    assert done.status == 0, done.err
    return done.out


async def test_looking_after_a_chat(cli, desk):
    await desk.chat("101", "Hello")
    route = await desk.runtime.route_create(account="shop", kind="direct", target="102")
    printed = [await succeed(cli, words, ID=route.id) for words in lines("cli.md", "--needs-you")]
    assert "On its way." in printed[-1]
    assert not (await desk.runtime.customer_get(account="shop", conversation="101")).paused


async def test_a_simulation_with_an_exported_history(cli, desk):
    await desk.chat("42", "Hello")
    importing, exporting = lines("history.md", "history export")
    await trio.Path("old.jsonl").write_text(await succeed(cli, exporting[: exporting.index(">")]))
    await succeed(cli, importing)
    start, *rest = lines("cli.md", "simulation start")
    simulation = json.loads(await succeed(cli, [*start, "--json"]))["id"]
    printed = [await succeed(cli, words, ID=simulation) for words in rest]
    assert "At nine." in printed[1]


async def test_a_token_and_a_backup(cli, desk, tmp_path):
    for words in lines("operating.md", "token create") + lines("operating.md", "monday.sqlite"):
        await succeed(cli, [word.replace("/var/backups/trilogue", ".") for word in words])
    assert [token.name for token in (await desk.runtime.token_list()).items] == ["night-shift"]
    assert (tmp_path / "monday/trilogue.sqlite").exists()
    assert (tmp_path / "monday.sqlite").exists()
