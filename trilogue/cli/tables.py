"""Operations' answers, laid out for people. They arrive as plain JSON data."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from .terminal import console, escaped, say

Row = Mapping[str, Any]

# Each column is a path into the item, after its heading if that differs. Other lists show all.
_COLUMNS = {
    "account_list": "name platform connection paused authorization=authorization.state "
    "listener=listener.state reason=listener.reason revision",
    "route_list": "id account kind target workspace preset enabled mention every_n interval "
    "approve revision",
    "customer_list": "conversation thread title last=last_message_at unread paused flags preview",
    "history_list": "seq time=occurred_at from=sender.kind name=sender.name media=media.type "
    "file=media.name text",
    "outbox_list": "request_id time=created_at from=sender state awaits_approval reason text "
    "files=attachments",
    "account_candidates": "id name authorization=authorization.state",
    "inbound_endpoint_list": "slug provider alias source mode enabled has_secret declared "
    "last_push=lastSeenTs",
    "platform_list": "platform option=name secret required default",
    "session_log": "position time=at kind entry",
    "token_list": "name role account created_at",
    "generation_list": "id generation current workspace preset route_id",
    "session_list": "session=branch label status queued preset harness role started=started_at "
    "error",
    "binding_list": "account=alias conversation sender session=sessionId by_operator "
    "last_seen=lastSeenTs expires=expiresTs",
    "owner_list": "account=alias id name paired=paired_at",
    "ask_list": "id status account=alias conversation asker asked=asked_at question answer",
    "permissions_list": "id session=sessionId account conversation asked=asked_at title arguments "
    "options",
    "simulation_list": "id state account=route.account kind conversation preset=route.preset "
    "user=user.session started=created_at reason",
    "inbox_list": "id time=ts from=from.relation session=from.sessionId label=from.label kind text",
}
_COLUMNS["inbox_wait"] = _COLUMNS["inbox_list"]
_COLUMNS["simulation_wait"] = _COLUMNS["history_list"]
# A simulation's record holds a whole route, of which these tell enough.
_ROUTE_KEYS = ("id", "account", "target", "workspace", "preset")
_PROSE = ("text", "preview", "entry", "reason", "title", "error", "question", "answer", "arguments")
_ENVELOPE = re.compile(r"(?ms)^<body>\n(.*)\n</body>(?:\n<data>(.*)</data>)?")
_NARROWEST_PROSE = 20
_TIMES = ("at", "until", "start", "ts", "ackedAt")
_NAMED_BY = {"attachments": "name", "options": "optionId"}


def show(operation: str, answer: Row) -> None:
    if operation == "agent_output":
        _show_output(answer)
        return
    if "messages" in answer and operation in _COLUMNS:
        if rest := {key: answer[key] for key in answer if key not in ("messages", "ok")}:
            _show_record(rest)
        show_table(answer["messages"], _COLUMNS[operation])
        return
    if "items" not in answer:
        _show_record(answer)
        return
    items = answer["items"]
    if operation == "session_log":
        items = [item | {"entry": log_entry(item["entry"])} for item in items]
    elif operation == "session_list":
        items = list(_as_tree(items))
    elif operation == "platform_list":
        items = [
            {"platform": p["name"], **option} for p in items for option in p["options"] or [{}]
        ]
    show_table(items, _COLUMNS.get(operation, ""))
    if answer.get("next"):
        say(f"There are more: add --all, or --cursor={answer['next']}", stderr=True)


def show_table(items: Sequence[Row], columns: str = "") -> None:
    """Empty columns are left out. A table too wide for the terminal becomes a block per item."""
    if not items:
        say("None.", stderr=True)
        return
    rows, shown = [dict(_flattened(item)) for item in items], {}
    for column in columns.split() or dict.fromkeys(path for row in rows for path in row):
        heading, path = column.partition("=")[0], column.rpartition("=")[2]
        if any(cells := [escaped(_cell(path, row.get(path))) for row in rows]):
            shown[heading] = cells
    lines, output = list(zip(*shown.values(), strict=True)), console()
    if sum(_least_width(*column) + 2 for column in shown.items()) - 2 > output.width:
        for line in lines:
            _show_fields(dict(zip(shown, line, strict=True)))
            say()
        return
    table = Table(box=None, pad_edge=False)
    for heading in shown:
        table.add_column(heading.upper(), overflow="fold", no_wrap=heading not in _PROSE)
    for line in lines:
        table.add_row(*map(Text, line))
    output.print(table)


def _least_width(heading: str, cells: list[str]) -> int:
    width = max(map(cell_len, [heading, *cells]))
    return min(width, _NARROWEST_PROSE) if heading in _PROSE else width


def _show_fields(fields: Mapping[str, str]) -> None:
    width = max(map(len, fields), default=0)
    for name, text in fields.items():
        if text:
            say((f"{name:{width}}  ", "dim"), text)


def log_entry(entry: Row) -> str:
    """One entry of a session's log, on one line."""
    calls = [f"{call['name']}({call['arguments']})" for call in entry.get("calls", ())]
    words = [entry["text"], *calls] if "text" in entry else [entry["result"], entry.get("detail")]
    if sender := entry.get("sender"):
        origin = f"{sender['relation']} {sender.get('label') or sender.get('sessionId') or ''}"
        words = [f"[{sender['kind']} from {origin.strip()}]", _body(entry)]
    if usage := entry.get("usage"):
        words.append(f"[{usage.get('input_tokens', 0)} tokens in,")
        words.append(f"{usage.get('output_tokens', 0)} out]")
    return " ".join(filter(None, words))


def _body(entry: Row) -> str:
    """What a session wrote, without the tags around it. In its own text they are escaped."""
    text: str = entry["text"][entry.get("preface", 0) :]
    found = _ENVELOPE.search(text) if entry["sender"]["kind"] != "prompt" else None
    return " ".join(filter(None, found.groups())) if found else text


def _as_tree(sessions: Sequence[Row]) -> Iterator[Row]:
    """Each after its parent. One whose parent is not among them stands as a root."""
    known, children = {each["sessionId"] for each in sessions}, defaultdict(list)
    for each in sessions:
        children[each["parentSessionId"] if each["parentSessionId"] in known else None].append(each)

    def branch(session: Row, twig: str, stem: str) -> Iterator[Row]:
        yield {
            **session,
            "branch": twig + session["sessionId"],
            "queued": session["queued"] or None,
        }
        for child in (below := children[session["sessionId"]]):
            here, onward = ("└─ ", "   ") if child is below[-1] else ("├─ ", "│  ")
            yield from branch(child, stem + here, stem + onward)

    for root in children[None]:
        yield from branch(root, "", "")


def _show_output(answer: Row) -> None:
    """The agent's text alone is on stdout, so that it can be piped."""
    for line in answer["output"].splitlines():
        say(line.expandtabs())
    standing = f"It is {answer['status']}. For what follows, add --after={answer['position']}"
    say((standing, "dim"), stderr=True)
    if answer["error"]:
        say((f"Its latest turn failed: {answer['error']}", "red"), stderr=True)


def _show_record(record: Row) -> None:
    record = {key: value for key, value in record.items() if (key, value) != ("ok", True)}
    if not record:
        say("Done.")
    fields = _flattened({k: v for k, v in record.items() if k not in ("tree", "buckets")})
    _show_fields(
        {
            path: "no" if value is False else _cell(path, value)
            for path, value in fields
            if "route." not in path or path.rpartition(".")[2] in _ROUTE_KEYS
        }
    )
    if "buckets" in record:
        show_table(record["buckets"], "start received sent_by_agent sent_by_hand answers")
    if "tree" in record:
        _show_actor(record["tree"], "")


def _show_actor(node: Row, indent: str) -> None:
    restarts = f"  restarts: {node['restarts']}" if node["restarts"] else ""
    error = f"  {node['last_error']}" if node["last_error"] else ""
    say(indent + node["name"], (f"  {node['state']}", "dim"), (restarts + error, "yellow"))
    for child in node["children"]:
        _show_actor(child, indent + "  ")
    if node["omitted"]:
        say((f"{indent}  and {node['omitted']} more", "dim"))


def _flattened(record: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _cell(path: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, list | tuple):
        return ", ".join(
            item[_NAMED_BY[path]] if path in _NAMED_BY else str(item) for item in value
        )
    if isinstance(value, int) and path.endswith("Ts"):  # In milliseconds.
        return _cell("at", value / 1000)
    if isinstance(value, int | float) and path.rpartition("_")[2] in _TIMES:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(value))
    return f"{value:g}" if isinstance(value, float) else str(value)
