"""For each platform: valid events, the delivery that holds some, and the code that reads that."""

import functools
import json
from collections.abc import Callable
from pathlib import Path

import attrs

from tests.rig import START
from trilogue.domain.accounts import Identity
from trilogue.domain.imports import ToolReply
from trilogue.domain.messages import Page
from trilogue.transports.agentpush.feed import events_of
from trilogue.transports.dingtalk import events as dws
from trilogue.transports.dingtalk_robot import callbacks
from trilogue.transports.loose import Loose
from trilogue.transports.matrix import events as matrix
from trilogue.transports.matrix.rooms import Room
from trilogue.transports.registry import TransportRegistry
from trilogue.transports.telegram.updates import page_of
from trilogue.transports.wangwang.feed import read_page
from trilogue.transports.webhook import Challenge, Push, Receiver

EVENTS = json.loads(Path(__file__).with_name("samples.json").read_bytes())
"""By platform. The first of each is a plain "Hello"."""
_ME = Identity("7", "Shop", handles=("shop_bot", "T1"))
_REGISTRY = TransportRegistry([])


@attrs.frozen
class Reader:
    samples: list
    read: Callable
    """From a delivery's bytes to its pages."""
    delivery: Callable = lambda event: event
    is_batched: bool = False


def _webhook(platform):
    receiver = Receiver(identity=_ME, address=functools.partial(_REGISTRY.address, platform))

    def read(body):
        pages = _REGISTRY.dialect(platform).read(Push(body=body, now=START), receiver)
        return [] if isinstance(pages, Challenge) else pages

    return read


def _whatsapp(*events):
    value = {
        "metadata": {"phone_number_id": "7"},
        "contacts": [{"wa_id": "15", "profile": {"name": "Ann"}}],
        **dict.fromkeys(("messages", "message_echoes", "statuses"), events),
    }
    return {"entry": [{"changes": [{"field": "messages", "value": value}]}]}


def _telegram(body):
    return [page_of(Loose.read(body).elements, _ME, START)]


def _matrix(body):
    room, events = Room("!room:example.org", "@shop:example.org"), Loose.read(body).elements
    room.apply(events)
    return [Page(matrix.translate(events, room, START))]


def _wangwang(body):
    ours = {"merchantId": "7"}
    page = Loose(
        {"nextSinceId": 1, "events": [ours, *(e.value for e in Loose.read(body).elements)]}
    )
    return [Page(read_page(page, "7", 0, START).messages)]


def _agentpush(body):
    reply = ToolReply(
        content=[], structuredContent={"events": [e.value for e in Loose.read(body).elements]}
    )
    return [Page([event.message for event in events_of(reply, "sms", START)])]


def _dws(line):
    message = dws.translate(Loose.read(line), START)
    return [Page([message] if message else [])]


def _robot(frame):
    return [Page(callbacks.translate(Loose.read(frame), START))]


def _listed(name, read):
    return Reader(EVENTS[name], read, lambda *events: events, is_batched=True)


READERS = {
    **{
        f"{name} webhook": Reader(EVENTS["flat"], _webhook(name))
        for name in ("generic", "native", "agentpush")
    },
    "telegram webhook": Reader(EVENTS["telegram"], _webhook("telegram")),
    "slack webhook": Reader(EVENTS["slack"], _webhook("slack")),
    "whatsapp webhook": Reader(EVENTS["whatsapp"], _webhook("whatsapp"), _whatsapp, True),
    "telegram poll": _listed("telegram", _telegram),
    "matrix sync": _listed("matrix", _matrix),
    "wangwang feed": _listed("wangwang", _wangwang),
    "agentpush feed": _listed("flat", _agentpush),
    "dws line": Reader(EVENTS["dws"], _dws),
    "robot callback": Reader(EVENTS["robot"], _robot),
}
