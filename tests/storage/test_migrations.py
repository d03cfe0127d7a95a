"""Opening the file: its settings, its migrations, and the files that are refused."""

import contextlib
import shutil
from importlib import resources

import apsw
import pytest

from tests.storage.disk import query
from trilogue import TrilogueError
from trilogue.storage import database


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    """Ship one more migration, a file for each script. Returns its number."""
    release = tmp_path / "release"
    folder = shutil.copytree(
        resources.files("trilogue.storage") / "migrations", release / "migrations"
    )
    monkeypatch.setattr(resources, "files", lambda package: release)

    def add(*scripts):
        number = max(int(file.name.partition("_")[0]) for file in folder.iterdir()) + 1
        for subject, script in reversed(list(zip("abc", scripts, strict=False))):
            (folder / f"{number:03}_{subject}.sql").write_text(script)
        return number

    return add


async def refusal(rig):
    with pytest.raises(TrilogueError) as raised:
        async with rig.run():
            pass
    assert raised.value.code == "IM_DATA_DIR_UNUSABLE"
    return raised.value.message


def test_shipped_migrations_are_numbered_from_one_without_a_gap():
    files = (resources.files("trilogue.storage") / "migrations").iterdir()
    numbers = sorted({int(file.name.partition("_")[0]) for file in files})
    assert numbers == list(range(1, len(numbers) + 1))


def test_the_writer_syncs_each_commit_bounds_its_log_and_waits_for_no_lock(tmp_path):
    with contextlib.closing(database.open_writer(tmp_path / "store.sqlite", None)) as writer:
        assert writer.pragma("journal_mode") == "wal"
        assert writer.pragma("synchronous") == 2
        assert writer.pragma("journal_size_limit") > 0
        assert writer.pragma("busy_timeout") == 0


async def test_an_older_file_gets_each_missing_migration_once_in_order(rig, add_migration):
    async with rig.run():
        await rig.say("Hi")
    add_migration("CREATE TABLE notes (text); INSERT INTO notes VALUES ('a');")
    latest = add_migration("UPDATE notes SET text = text || 'b';")
    for _ in range(2):
        async with rig.run():
            assert [message.text for message in await rig.history()] == ["Hi", "re: Hi"]
    assert query(rig, "SELECT text FROM notes") == "ab"
    assert query(rig, "PRAGMA user_version") == latest


async def test_the_files_of_one_number_are_one_migration_in_order_of_name(rig, add_migration):
    first = "CREATE TABLE notes (text); -- A file may end in a comment, with no line break."
    latest = add_migration(first, "INSERT INTO notes VALUES ('b');")
    async with rig.run():
        pass
    assert query(rig, "SELECT text FROM notes") == "b"
    assert query(rig, "PRAGMA user_version") == latest


async def test_an_upgrade_that_fails_leaves_the_file_as_it_was(rig, add_migration):
    async with rig.run():
        await rig.say("Hi")
    before = (rig.folder / "trilogue.sqlite").read_bytes()
    add_migration("CREATE TABLE notes (text);")
    add_migration("DELETE FROM messages;", "INSERT INTO missing VALUES (1);")
    assert "missing" in await refusal(rig)
    assert (rig.folder / "trilogue.sqlite").read_bytes() == before


async def test_a_newer_file_is_refused_with_the_next_step_and_left_as_it_was(rig):
    async with rig.run():
        await rig.say("Hi")
    query(rig, "PRAGMA user_version = 999")
    before = (rig.folder / "trilogue.sqlite").read_bytes()
    message = await refusal(rig)
    assert "999" in message
    assert "upgrade" in message
    assert (rig.folder / "trilogue.sqlite").read_bytes() == before


@pytest.mark.parametrize("is_sqlite", [True, False])
async def test_another_programs_file_is_refused_and_left_as_it_was(rig, is_sqlite):
    rig.folder.mkdir()
    path = rig.folder / "trilogue.sqlite"
    if is_sqlite:
        with contextlib.closing(apsw.Connection(str(path))) as theirs:
            theirs.execute("CREATE TABLE recipes (name)")
    else:
        path.write_text("Not a database. " * 100)
    before = path.read_bytes()
    assert "database" in await refusal(rig)
    assert path.read_bytes() == before
