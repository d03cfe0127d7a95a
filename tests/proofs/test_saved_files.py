"""A file as Windows or a person saves it reads like the clean one, or its error names the cause."""

import json
import shutil
from pathlib import Path

import attrs
import pytest
import trio

from trilogue.agents.workspace import WorkspaceFolder
from trilogue.cli import config
from trilogue.cli.config_file import TopLevel
from trilogue.cli.files import read_lines
from trilogue.domain import history_lines
from trilogue.domain.errors import TrilogueError
from trilogue.simulation.scenarios import reading
from trilogue.storage.text_files import read_toml

SAVED = Path(__file__).parent / "saved"


def read_config(path):
    loaded = config.load(path)
    support = loaded.presets["support"]
    assert support.instructions == "You answer for the Café 茶室.\nBe brief.\n"
    assert loaded.limits.reply_ttl == 5400
    return (
        attrs.evolve(loaded, presets={}, accounts={}),
        repr(loaded.accounts),
        support.tools[0].url,
    )


def read_scenario(path):
    scenario = reading.load(path)
    assert scenario.steps[0].customer == ("Is the Café 茶室 open?\nAnd until when?\n",)
    return scenario


def read_history(path):
    chunks = history_lines.chunks(read_lines(path))
    messages = [message for chunk in chunks for message in history_lines.parse(chunk)]
    assert [each.text for each in messages] == ["Is the Café 茶室 open?", "Yes,\nfrom nine.", ""]
    return messages


def read_skill(path):
    (skills := path.parent / "workspace/skills").mkdir(parents=True, exist_ok=True)
    shutil.copy(path, skills / "refunds.md")
    prompt = trio.run(WorkspaceFolder(skills.parent, threads=False).lease).prompt
    assert prompt.endswith("skills/refunds.md: Refunds at the Café 茶室")
    return prompt


READERS = {
    "config.toml": read_config,
    "scenario.toml": read_scenario,
    "history.jsonl": read_history,
    "skill.md": read_skill,
}
HARMLESS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "Notepad": lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed endings": lambda text: text.replace("\n", "\r\n", 2),
    "blank lines": lambda text: f"\n\n{text}\n \t\n",
}
TOML = ["config.toml", "scenario.toml"]
LINES = ["history.jsonl"]
FAULTY = [
    *((name, lambda t: t.encode("utf-16"), "not UTF-8") for name in TOML + LINES),
    *((name, lambda t: t.encode("gbk"), "not UTF-8") for name in TOML),
    *((name, lambda t: t.encode("cp1252", "replace"), "not UTF-8") for name in TOML + LINES),
    *((name, lambda t: f"```toml\n{t}```\n", "Remove the backticks") for name in TOML),
    *((name, lambda t: t.replace('"', "\u201c", 1), "left double quotation") for name in TOML),
    *((name, lambda t: t.replace("= ", "=\xa0", 1), "no-break space") for name in TOML),
    ("config.toml", lambda t: t.replace("shop/files", r"C:\shop"), "single quotes"),
    ("config.toml", lambda t: t.replace("shop/files", r"C:\Users\ann"), "single quotes"),
    ("config.toml", lambda t: t.replace("shop/files", r"shop\files"), "'folder'.*control"),
    ("config.toml", lambda t: t.replace("= 5", '= "5"'), "'every_n': expected int"),
    (
        "history.jsonl",
        lambda t: json.dumps(list(map(json.loads, t.splitlines())), indent=2),
        "Line 1: .*JSON list",
    ),
    ("history.jsonl", lambda t: t.replace("}\n", "},\n"), "Line 1: It is not JSON"),
    ("history.jsonl", lambda t: t.replace("07Z", "07"), "Line 3: .*no time zone"),
]


@pytest.fixture
def resave(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)

    def resave(name, change):
        content = change((SAVED / name).read_text("utf-8"))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return resave


def test_the_sample_has_every_table():
    assert set(read_toml(SAVED / "config.toml")) == set(attrs.fields_dict(TopLevel))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("way", HARMLESS)
def test_it_reads_like_the_clean_file(resave, name, way):
    clean = READERS[name](resave(name, str))
    assert READERS[name](resave(name, HARMLESS[way])) == clean


@pytest.mark.parametrize(("name", "change", "cause"), FAULTY)
def test_the_error_names_the_cause(resave, name, change, cause):
    with pytest.raises(TrilogueError, match=cause):
        READERS[name](resave(name, change))
