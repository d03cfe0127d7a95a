"""What the manual shows is accepted by the product. docs/contributing.md lists the checks."""

import ast
import functools
import importlib
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import attrs
import pytest
from markdown_it import MarkdownIt

from tests.fakes.daemon import DEADLINE, free_port
from trilogue.cli import config
from trilogue.cli.app import _app
from trilogue.cli.doctor.settings import check_settings
from trilogue.domain.operations import OPERATIONS
from trilogue.simulation.scenarios import reading

ROOT = Path(__file__).parent.parent
README, INDEX = ROOT / "README.md", ROOT / "docs/README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
command_line = functools.cache(_app)


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or () if span.type in kinds]


def each_block(language):
    found = {
        f"{page.relative_to(ROOT)}:{token.map[0] + 1}": token.content
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info == language
    }
    assert found, f"The manual has no {language} block"
    return pytest.mark.parametrize("block", found.values(), ids=found.keys())


def links(page):
    """Each one within the repository, as a path and an anchor."""
    for span in spans(page, "link_open", "image"):
        target = span.attrs.get("href") or span.attrs["src"]
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    titles = (
        title.content
        for opening, title in zip(tokens(page), tokens(page)[1:], strict=False)
        if opening.type == "heading_open"
    )
    unlinked = (re.sub(r"\]\(.*?\)", "", title) for title in titles)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in unlinked}


@every_page
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@pytest.mark.parametrize("page", [README, INDEX], ids=["readme", "index"])
def test_every_page_is_linked(page):
    linked = {path for path, _ in links(page)}
    assert [p.name for p in PAGES if p not in (README, page) and p.resolve() not in linked] == []


def completed(fragment):
    """The fragment, and a table for each preset, account and MCP server that it only names."""
    data = tomllib.loads(fragment)
    users = [*data.get("routes", ()), *data.get("notify", ())]
    grants = [g for preset in data.get("presets", {}).values() for g in preset.get("imports", ())]
    wanted = {
        "presets": ({each.get("preset") for each in users}, 'model = "openai:some-model"'),
        "accounts": ({each.get("account") for each in users}, 'platform = "generic"'),
        "mcp_servers": ({grant.partition(".")[0] for grant in grants}, 'command = ["server"]'),
    }
    return fragment + "".join(
        f"[{table}.{name}]\n{keys}\n"
        for table, (names, keys) in wanted.items()
        for name in names - {None, *data.get(table, ())}
    )


@each_block("toml")
async def test_toml_is_a_scenario_or_a_config_that_would_start(block, tmp_path, monkeypatch):
    data = tomllib.loads(block)
    path = tmp_path / "bot/trilogue.toml"
    for folder in "bot/shop", "project":  # The folders that the examples name.
        (tmp_path / folder).mkdir(parents=True)
    if "project" in data:
        assert list(data["project"]["entry-points"]) == ["trilogue.transports"]
    elif data.keys() & {"steps", "customer"}:
        path.write_text(block)
        reading.load(path)
    else:
        path.write_text(completed(block))
        settings = attrs.evolve(config.load(path), data_dir=tmp_path / "bot/data")
        if "webhook_secret_env" in block:  # Of the unset variables, only its form is checked.
            monkeypatch.setenv("SHOP_HOOK", "a-secret")
        # As beside a running daemon, an unset variable is no problem.
        findings = [each async for each in check_settings(settings, running=True)]
        assert [each for each in findings if each.result == "problem"] == []


@each_block("json")
def test_json_parses(block):
    json.loads(block)


@each_block("python")
def test_python_compiles_and_names_what_exists(block, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/scenarios")
    compile(block, "<manual>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for node in ast.walk(ast.parse(block)):
        match node:
            case ast.Import(names):
                for each in names:
                    importlib.import_module(each.name)
            case ast.ImportFrom(module, names):
                for each in names:
                    pkgutil.resolve_name(f"{module}.{each.name}")
            case ast.Attribute(ast.Name("trilogue"), name):
                pkgutil.resolve_name(f"trilogue:{name}")
            case ast.Call(ast.Attribute(ast.Name("runtime" | "client"), name), _, keywords):
                if name != "subscribe":
                    keys = attrs.fields_dict(OPERATIONS[name].request)
                    assert {keyword.arg for keyword in keywords} <= keys.keys()


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if line.startswith("trilogue "):
            yield shlex.split(re.split(r" [|>] ", line)[0], comments=True)[1:]


@each_block("sh")
def test_scripts_and_their_commands_parse(block):
    subprocess.run(["sh", "-n"], input=block, text=True, check=True, timeout=DEADLINE)
    for words in commands(block):
        command_line(words[0]).parse_args(words, exit_on_error=False)


@every_page
def test_commands_in_running_text_exist_with_their_flags(page):
    for span in spans(page, "code_inline"):
        for first, *rest in commands(span.content):
            if first.startswith("-") or first.isupper() or "_" in first:
                continue  # `trilogue --help`, `trilogue NOUN`, or an operation's other spelling.
            command = command_line(first)[first]
            if rest and not command.default_command:
                command = command[rest[0]]
            flags = {word for word in rest if word.startswith("--")} - {"--help"}
            for flag in flags:
                known = command.assemble_argument_collection(parse_docstring=False)
                assert any(flag in each.names for each in known), span.content


def accepted(program, *arguments, folder):
    if not (path := shutil.which(program)):
        pytest.skip(f"{program} is not installed")
    env = {"HOME": str(folder)}
    done = subprocess.run(
        [path, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=DEADLINE
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@each_block("systemd")
def test_systemd_accepts_the_unit(block, tmp_path):
    [words] = commands(re.search(r"ExecStart=/opt/trilogue/bin/(.*)", block)[1])
    command_line(words[0]).parse_args(words, exit_on_error=False)
    unit = tmp_path / "trilogue.service"
    unit.write_text(block.replace("/opt/trilogue/bin", str(Path(sys.executable).parent)))
    # It only warns of an unknown key or a bad value.
    assert unit.name not in accepted("systemd-analyze", "verify", unit, folder=tmp_path)


@each_block("nginx")
def test_nginx_accepts_its_servers(block, tmp_path):
    certificate = "req -x509 -newkey ed25519 -nodes -subj /CN=example.com"
    files = "-out fullchain.pem -keyout privkey.pem"
    accepted("openssl", *certificate.split(), *files.split(), folder=tmp_path)
    servers = block.replace("/etc/ssl/example.com", str(tmp_path))
    servers = servers.replace("listen 443", f"listen 127.0.0.1:{free_port()}")
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        f"pid nginx.pid; events {{}} http {{ access_log off; {paths}\n{servers}}}"
    )
    accepted("nginx", "-t", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf", folder=tmp_path)


@each_block("caddyfile")
def test_caddy_accepts_its_sites(block, tmp_path):
    (tmp_path / "Caddyfile").write_text(block)
    accepted("caddy", "adapt", "--config", "Caddyfile", folder=tmp_path)
