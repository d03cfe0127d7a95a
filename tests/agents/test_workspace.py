import errno
import json
import os
import re
import threading
import time

import pytest
import structlog.testing
import trio
import trio.testing

from trilogue.agents import workspace
from trilogue.agents.tools import ToolContext, ToolError
from trilogue.agents.workspace import EMPTY, WorkspaceFolder
from trilogue.domain.errors import TrilogueError
from trilogue.domain.messages import Chat

CONTEXT = ToolContext(Chat("memory", "shop", "direct", "42"), None, "c1")
SHOP = {
    "AGENTS.md": "You answer for a tea shop.\nBe kind.\n",
    "skills/refund/SKILL.md": "---\ndescription: >\n  When money\n  goes back.\nname: r\n---\nAsk.",
    "skills/refund/limits.txt": "At most 50.",
    "skills/gifts.md": "# Wrapping gifts\nUse paper.",
    "faq.md": "# Shipping\nWe ship to Österreich.\n\n# Returns\nA refund takes 5 days.\n",
    "zh/常见问题.txt": "七天内可以退货。运费由买家承担。",
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def folder_of(root, files=SHOP, *, threads=False):
    write(root, files)
    return WorkspaceFolder(root, threads=threads)


async def look(content, **arguments):
    [tool] = content.tools
    return await tool.run(json.dumps(arguments), CONTEXT)


def deny(monkeypatch, function, name):
    """Permission bits would not stop a test that runs as root."""
    real = getattr(os, function)

    def guarded(path, *arguments, **options):
        if str(path).endswith(name):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, function, guarded)


# The prompt


async def test_the_prompt_holds_instructions_then_skills_then_files(root):
    assert (await folder_of(root).lease()).prompt == (
        "You answer for a tea shop.\nBe kind.\n\n"
        "# Skills\nWhen one fits the task, read it with workspace_lookup and follow it.\n"
        "- skills/gifts.md: Wrapping gifts\n"
        "- skills/refund/SKILL.md: When money goes back.\n\n"
        "# Files\nLook facts up in these with workspace_lookup rather than guess.\n"
        "- faq.md\n- zh/常见问题.txt"
    )


@pytest.mark.parametrize("name", ["agents.md", "Instructions.MD"])
async def test_instructions_alone_need_no_tool(root, name):
    content = await folder_of(root, {name: "Be kind."}).lease()
    assert (content.prompt, content.tools) == ("Be kind.", ())


async def test_an_empty_folder_adds_nothing(root):
    assert await folder_of(root, {".keep": "x", "blank.md": "\n"}).lease() is EMPTY


async def test_the_hint_of_files_is_bounded_and_the_tool_lists_the_rest(root):
    content = await folder_of(root, {f"{n:03}.md": "x" for n in range(120)}).lease()
    assert content.prompt.endswith("- 029.md\n- and 90 more")
    assert (await look(content, page=3)).endswith("119.md\n\n(Page 3 of 3)")


async def test_files_saved_on_windows_read_the_same(root, tmp_path):
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in SHOP.items()}
    plain = await folder_of(root).lease()
    saved = await folder_of(tmp_path / "windows", dict(reversed(windows.items()))).lease()
    assert (saved.revision, saved.prompt) == (plain.revision, plain.prompt)
    assert await look(saved, path="faq.md") == SHOP["faq.md"]


# Leases


@pytest.mark.parametrize("threads", [False, True])
async def test_a_new_lease_sees_every_edit_and_an_old_one_none(root, threads):
    folder = folder_of(root, threads=threads)
    first = await folder.lease()
    for number in range(10):  # The same size, and faster than file times tick.
        write(root, {"AGENTS.md": f"Version {number}"})
        assert (await folder.lease()).prompt.startswith(f"Version {number}")
    (root / "faq.md").unlink()
    latest = await folder.lease()
    assert latest.revision != first.revision
    assert "faq.md" not in await look(latest)
    assert await look(first, path="faq.md") == SHOP["faq.md"]


async def test_content_stays_the_same_object_until_its_text_changes(root):
    folder = folder_of(root)
    first = await folder.lease()
    write(root, {**SHOP, ".faq.md.swp": "draft"})
    assert await folder.lease() is first


async def test_only_changed_files_are_read_again(root, monkeypatch):
    folder = folder_of(root)
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    await folder.lease()
    deny(monkeypatch, "open", "AGENTS.md")
    write(root, {"faq.md": "New"})
    assert await look(await folder.lease(), path="faq.md") == "New"


class HeldScans:
    """Counts scans, and holds the first once it has read the disk."""

    def __init__(self, monkeypatch):
        self.count = 0
        self.held = trio.Event()
        self.release = threading.Event()
        self._token = trio.lowlevel.current_trio_token()
        monkeypatch.setattr(workspace, "scan", self._scan)

    def _scan(self, *arguments):
        files = workspace.disk.scan(*arguments)
        self.count += 1
        if self.count == 1:
            self._token.run_sync_soon(self.held.set)
            assert self.release.wait(10)
        return files


async def test_leases_begun_during_a_scan_share_the_next(root, monkeypatch):
    folder, scans, leased = folder_of(root, threads=True), HeldScans(monkeypatch), []

    async def lease():
        leased.append(await folder.lease())

    async with trio.open_nursery() as nursery:
        nursery.start_soon(folder.lease)
        await scans.held.wait()
        write(root, {"AGENTS.md": "Edited"})
        for _ in range(500):
            nursery.start_soon(lease)
        await trio.testing.wait_all_tasks_blocked()
        scans.release.set()
    [content] = set(leased)
    assert content.prompt.startswith("Edited")
    assert scans.count == 2


async def test_cancelling_the_lease_that_scans_strands_no_other(root, monkeypatch):
    folder, scans = folder_of(root, threads=True), HeldScans(monkeypatch)
    with trio.fail_after(10):
        async with trio.open_nursery() as waiting, trio.open_nursery() as scanning:
            scanning.start_soon(folder.lease)
            await scans.held.wait()
            waiting.start_soon(folder.lease)
            await trio.testing.wait_all_tasks_blocked()
            scanning.cancel_scope.cancel()
    scans.release.set()
    assert scans.count == 2


# What is left out, and what is refused


async def test_only_visible_text_inside_the_folder_can_be_read(root, tmp_path, monkeypatch):
    write(tmp_path, {"outside/key.txt": "private", "shop-2/key.txt": "private"})
    files = {
        "faq.md": "public",
        ".env": "private",
        ".git/config": "private",
        "line\nbreak.md": "private",
        "photo.png": b"private\0",
        "old.txt": "private é".encode("cp1252"),
        "huge.txt": "private" * 200_000,
        "locked.txt": "private",
        "closed/a.txt": "private",
    }
    folder = folder_of(root, files)
    links = {"a": "../outside", "b": "../shop-2/key.txt", "c": ".env", "d": ".git", "e": "e"}
    for name, target in {**links, "here": ".", "gone": "nothing", "same.md": "faq.md"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    deny(monkeypatch, "open", "locked.txt")
    deny(monkeypatch, "scandir", "closed")

    with structlog.testing.capture_logs() as logs:
        await folder.lease()
        content = await folder.lease()
    visible = ["faq.md", "huge.txt", "old.txt", "photo.png", "same.md"]
    assert (await look(content)).split() == list(content.sendable.names) == visible
    assert not any(entry["path"].endswith("photo.png") for entry in logs)
    assert "Nothing matches" in await look(content, query="private")
    for path in ("../outside/key.txt", str(tmp_path / "outside/key.txt"), ".env", "a/key.txt"):
        with pytest.raises(ToolError, match="no file"):
            await look(content, path=path)
    reasons = [entry["reason"] for entry in logs if entry["path"].endswith("old.txt")]
    assert reasons == ["It is not text saved as UTF-8."]


async def test_a_mounted_config_map_is_read_through_its_links(root):
    folder = folder_of(root, {"..2026/AGENTS.md": "Be kind.", "..2026/docs/faq.md": "Yes."})
    (root / "..data").symlink_to("..2026")
    for name in ("AGENTS.md", "docs"):
        (root / name).symlink_to(f"..data/{name}")
    content = await folder.lease()
    assert content.prompt.startswith("Be kind.")
    assert await look(content) == "docs/faq.md"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"AGENTS.md": "Be kind.".encode("utf-16")}, "AGENTS.md is not text saved as UTF-8"),
        ({"AGENTS.md": "x" * 100_001}, "AGENTS.md is longer than 100,000 characters"),
        ({f"{n}.md": "" for n in range(2001)}, "more than 2000 files"),
        (dict.fromkeys(map(str, range(17)), "x" * 2**20), "more than 16 MB"),
    ],
)
async def test_a_folder_past_a_limit_is_refused_with_the_cause(root, files, cause):
    with pytest.raises(TrilogueError, match=cause):
        await folder_of(root, files).lease()


@pytest.mark.parametrize("target", ["../elsewhere.md", "nothing.md"])
async def test_instructions_behind_a_bad_link_are_an_error(root, tmp_path, target):
    write(tmp_path, {"elsewhere.md": "Be kind."})
    (root / "AGENTS.md").symlink_to(target)
    with pytest.raises(TrilogueError, match=r"AGENTS\.md (links|cannot be read)"):
        await folder_of(root, {}).lease()


async def test_an_unreadable_folder_is_an_error_until_it_is_mended(tmp_path, monkeypatch):
    folder = WorkspaceFolder(tmp_path / "shop", threads=True)
    with pytest.raises(TrilogueError, match="shop cannot be used: no such file or directory"):
        await folder.lease()
    write(tmp_path / "shop", SHOP)
    with monkeypatch.context() as patch:
        deny(patch, "open", "AGENTS.md")
        with pytest.raises(TrilogueError, match=r"AGENTS.md cannot be read \(Permission denied"):
            await folder.lease()
    assert (await folder.lease()).prompt.startswith("You answer")


# The tool


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("ÖSTERREICH", "faq.md"),
        ("how many days do refunds take?", "faq.md"),
        ("退货", "zh/常见问题.txt"),
        ("请问运费是多少", "zh/常见问题.txt"),
        ("货", "zh/常见问题.txt"),
        ("paper", "skills/gifts.md"),
    ],
)
async def test_search_puts_the_best_passage_first(root, threads, query, name):
    content = await folder_of(root, threads=threads).lease()
    assert (await look(content, query=query)).startswith(f"== {name}, page 1 ==")


@pytest.mark.parametrize("path", ["skills/gifts.md", "./Skills/GIFTS.md", "gifts"])
async def test_a_file_is_found_as_a_model_spells_it(root, path):
    assert await look(await folder_of(root).lease(), path=path) == SHOP["skills/gifts.md"]


async def test_a_path_narrows_a_search_and_a_wrong_one_gets_a_suggestion(root):
    content = await folder_of(root).lease()
    assert "faq.md" not in await look(content, query="refund", path="skills/")
    with pytest.raises(ToolError, match=r"Did you mean 'faq\.md'"):
        await look(content, path="faqs.md")


async def test_a_long_table_is_read_in_pages_and_searched_with_its_heading(root):
    table = "item,price\n" + "".join(f"tea-{n},{n}.50\n" for n in range(1000))
    content = await folder_of(root, {"prices.csv": table}).lease()
    pages = [await look(content, path="prices.csv", page=page) for page in range(1, 5)]
    assert "".join(re.sub(r"\n\n\(Page \d of 4\)$", "", page) for page in pages) == table
    with pytest.raises(ToolError, match="The last is 4"):
        await look(content, path="prices.csv", page=5)
    best = (await look(content, query="tea-777")).partition("\n\n")[0]
    assert best.startswith("== prices.csv, page 3 ==\nitem,price\n")
    assert "tea-777,777.50" in best
    assert "tea-777," in pages[2]
