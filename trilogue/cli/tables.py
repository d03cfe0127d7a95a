"""Operations' answers, laid out for people. They arrive as plain JSON data."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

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
    "history_list": "seq time=occurred_at from=sender.kind name=sender.name text",
    "outbox_list": "request_id time=created_at from=sender state awaits_approval reason text",
    "generation_list": "id generation current workspace preset route_id",
}
_COPIED = ("id", "request_id", "conversation", "name")
_TIMES = ("at", "until", "start")


def show(operation: str, answer: Row) -> None:
    if "items" not in answer:
        _show_record(answer)
        return
    items = answer["items"]
    if operation == "session_log":
        items = [item | {"entry": log_entry(item["entry"])} for item in items]
    elif operation == "platform_list":
        items = [
            {"platform": p["name"], **option} for p in items for option in p["options"] or [{}]
        ]
    show_table(items, _COLUMNS.get(operation, ""))
    if answer.get("next"):
        say(f"There are more: add --all, or --cursor={answer['next']}", stderr=True)


def show_table(items: Sequence[Row], columns: str = "") -> None:
    """Columns with nothing in them are left out."""
    if not items:
        say("None.", stderr=True)
        return
    rows = [dict(_flattened(item)) for item in items]
    table = Table(box=None, pad_edge=False)
    shown = []
    for column in columns.split() or dict.fromkeys(path for row in rows for path in row):
        heading, path = column.partition("=")[0], column.rpartition("=")[2]
        cells = [escaped(_cell(path, row.get(path))) for row in rows]
        if any(cells):
            whole = path in _COPIED or path.endswith("_at")
            table.add_column(heading.upper().replace("_", " "), overflow="fold", no_wrap=whole)
            shown.append(cells)
    for line in zip(*shown, strict=True):
        table.add_row(*map(Text, line))
    console().print(table)


def log_entry(entry: Row) -> str:
    """One entry of a session's log, on one line."""
    calls = [f"{call['name']}({call['arguments']})" for call in entry.get("calls", ())]
    words = [entry["text"], *calls] if "text" in entry else [entry["result"], entry.get("detail")]
    if usage := entry.get("usage"):
        words.append(f"[{usage.get('input_tokens', 0)} tokens in,")
        words.append(f"{usage.get('output_tokens', 0)} out]")
    return " ".join(filter(None, words))


def _show_record(record: Row) -> None:
    if not record:
        say("Done.")
    fields = dict(_flattened({k: v for k, v in record.items() if k not in ("tree", "buckets")}))
    width = max(map(len, fields), default=0)
    for path, value in fields.items():
        if text := "no" if value is False else _cell(path, value):
            say((f"{path:{width}}  ", "dim"), text)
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
        return ", ".join(map(str, value))
    if isinstance(value, int | float) and path.rpartition("_")[2] in _TIMES:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(value))
    return f"{value:g}" if isinstance(value, float) else str(value)
