"""`trilogue tail`: the change feed, a line for each thing that happens."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec

from trilogue.api.client import Client
from trilogue.domain import events
from trilogue.domain.labels import placeholder
from trilogue.domain.shapes import build

from .log_lines import log_entry
from .terminal import print_json, say

_COLOURS = {"external": "cyan", "ai": "magenta"}


async def follow(client: Client, wanted: dict[str, Any], as_json: bool) -> None:
    async with client.subscribe(build(events.Subscription, wanted)) as frames:
        async for frame in frames:
            if as_json:
                print_json(msgspec.to_builtins(frame))
            elif isinstance(frame, events.Snapshot | events.Resumed):
                missed = isinstance(frame, events.Snapshot) and frame.reason == "expired"
                gap = " Events before it are no longer kept." if missed else ""
                say((f"Following from position {frame.position}.{gap}", "dim"), stderr=True)
            else:
                clock = time.strftime("%H:%M:%S", time.localtime(frame.at))
                parts = (getattr(frame, key, "") for key in ("account", "conversation", "thread"))
                place = "/".join(filter(None, parts))
                for what, style, text in _lines(frame):
                    say((f"{clock} {place}  ", "dim"), (f"{what}  ", style), text)


def _lines(event: events.Event) -> Iterator[tuple[str, str, str]]:
    """What happened, its style, and the details."""
    match event:
        case events.MessageEvent(message=message):
            sender = message.sender
            who = f"{sender.kind} {sender.name}".strip()
            text = f"{placeholder(message)} {message.text}".strip()
            yield who, _COLOURS.get(sender.kind, "yellow"), text
        case events.ReplyEvent(reply=reply):
            state = "awaits approval" if reply.awaits_approval else reply.state
            yield f"reply {state}", "blue", f"{reply.request_id} {reply.reason or ''}".strip()
        case events.LogEvent(entries=entries):
            for entry in entries:
                yield f"log {entry.kind}", "dim", log_entry(entry.entry)
        case events.CustomerEvent(raised=str(flag), customer=customer):
            yield f"flag {flag}", "bold red", customer.reasons.get(flag, "")
        case events.CustomerEvent(customer=customer):
            handling = f"paused by {customer.paused_by}" if customer.paused else "automatic"
            yield "customer", "blue", ", ".join([handling, *customer.flags])
        case events.AccountEvent(record=record, routes=routes):
            details = record and f"revision {record.revision}, routes: {len(routes)}"
            yield "account", "blue", details or "deleted"
        case events.WorkspacesEvent(workspaces=workspaces):
            yield "workspaces", "blue", ", ".join(workspace.name for workspace in workspaces)
        case events.ListenerEvent(listener=listener):
            yield f"listener {listener.state}", "blue", listener.reason or ""
