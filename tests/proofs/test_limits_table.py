"""docs/limits.md states the code's numbers."""

import pkgutil
import re
import typing
from pathlib import Path

import attrs

from trilogue.api.bodies import LARGE_BODIES
from trilogue.domain.requests import common
from trilogue.domain.spawn_choices import Folder


def code(*names):
    """Constants by dotted name. A name that goes on past a record gives that field's default."""
    values = []
    for name in names:
        owner, _, key = f"trilogue.{name}".rpartition(".")
        owner = pkgutil.resolve_name(owner)
        is_record = isinstance(owner, type)
        values.append(attrs.fields_dict(owner)[key].default if is_record else getattr(owner, key))
    return values


def bounds(annotation):
    return typing.get_args(annotation)[1]


def expected():
    [large] = {LARGE_BODIES["history_import"], LARGE_BODIES["simulation_start"]}
    [name] = {
        bounds(common.Name).max_length,
        bounds(common.Search).max_length,
        *code("domain.shapes.LONGEST_NAME"),
    }
    patience, rate = code("api.bodies._PATIENCE", "api.bodies._SLOWEST_RATE")
    return {
        "Request body": code("api.bodies.MAX_BODY"),
        "Body of `sign_in`": code("api.http._MAX_SIGN_IN_BODY"),
        "Body of `manual_send`": [LARGE_BODIES["manual_send"]],
        "Body of `history_import` and `simulation_start`": [large],
        "All the bodies that one port holds": code("api.room.MOST_HELD", "api.room.SMALL_BODY"),
        "Commas and opening brackets in a body": code("api.bodies.MOST_MARKS"),
        "Time for a body to arrive": [patience, 1, rate],
        "JSON nesting": [],
        "Text or prompt": [bounds(common.Text).max_length],
        "Name, id or search": [name],
        "Folder's path": [bounds(Folder).max_length],
        "Duration": code("domain.shapes.MOST_YEARS"),
        "Window of `traffic_get`": [
            code("actors.handlers.administration._LONGEST_WINDOW")[0] / 86400
        ],
        "Ids in `allow_from` or `peer_ids`": code("domain.routes.MOST_IDS"),
        "Items in a page": [bounds(attrs.fields(common.Paged).limit.type).le],
        "Files in a reply": code("domain.files.MOST_ATTACHMENTS"),
        "Bytes in a reply's files, or a fetched file": code("domain.settings.Limits.max_file_size"),
        "History import": code("domain.requests.conversations.MAX_IMPORT"),
        "History line": code("domain.history_lines.MAX_LINE"),
        "Unspent tickets of a caller": code("api.gate.MAX_TICKETS"),
        "Event streams, and session streams, of a caller": code(
            "api.events.MAX_STREAMS", "api.following.MAX_STREAMS"
        ),
        "Frame sent to `/events`": code("api.events.MAX_INPUT"),
        "Events that a subscriber is behind": code("actors.events.feed.MOST_BEHIND"),
        "Account setups, and logins, under way": code(
            "actors.setup.onboarding._MOST_SETUPS", "actors.setup.logins._MOST_AT_ONCE"
        ),
        "Push": code("api.inbound.MAX_PUSH"),
        "Items in all the lists of a push": code("transports.webhook.MOST_ITEMS"),
        "Text of a generic, native or Agentpush push": code(
            "transports.generic.dialect.LONGEST_TEXT"
        ),
        "Its message id": code("transports.generic.dialect.LONGEST_ID"),
        "Its `source:contact`": [name],
        "Any other id or name from a platform or a history file": [name],
        "Pushes that wait for the store": code("actors.inbound.pushes.MOST_AT_ONCE"),
        "A platform's HTTP answer": code("transports.http.MAX_BODY"),
        "Requests under way to one account's platform": code("transports.http.MAX_CONNECTIONS"),
        "What one Matrix room missed, as JSON": code("transports.matrix.timelines.MOST_MISSED"),
        "A platform's websocket frame": code("transports.sockets.MAX_FRAME"),
        "Line from `dws`": code("transports.processes.LIMIT"),
        "Text of one message, as a model is shown it": code("domain.labels._LONGEST_TEXT"),
        "Sender's name, and quote, as a model is shown them": code(
            "domain.labels._LONGEST_NAME", "domain.labels._LONGEST_QUOTE"
        ),
        "Live conversations of an account's preset": code(
            "domain.settings.Limits.max_live_conversations"
        ),
        "A model's answer": code("transports.http.MAX_BODY"),
        "Messages in a batch": code("domain.settings.Limits.admission_batch_size"),
        "Model calls in a turn": code("agents.preset.PresetOptions.max_steps"),
        "Tool calls in a step": code("agents.model_loop._MOST_CALLS"),
        "Turns in a conversation in an hour": code(
            "agents.preset.PresetOptions.max_turns_per_hour"
        ),
        "An agent's reply": code("agents.tools.chat._LONGEST_REPLY"),
        "Image, and text file, shown to a model": code(
            "agents.viewing._LARGEST_IMAGE", "agents.viewing._LARGEST_TEXT"
        ),
        "Files shown at once, and their images together": code(
            "agents.viewing._MOST_FILES", "agents.viewing._ALL_IMAGES"
        ),
        "An HTTP tool's answer": code("agents.tools.http.HttpTool.max_response_bytes"),
        "Line from a harness": code("agents.acp.launch._LONGEST_LINE"),
        "A harness's calls that wait for its preset's or chat's tools": code(
            "agents.acp.lending._MOST_WAITING"
        ),
        "A harness's background tasks": code("agents.acp.background._MOST_TASKS"),
        "Spans that wait for the collector": code("actors.tracing.exporter._MOST_QUEUED"),
        "Message from an imported server": code("transports.imported.pipes.LONGEST_MESSAGE"),
        "Tools of an imported server": code("transports.imported.client.MOST_TOOLS"),
        "Calls that wait for an imported server": code("actors.imported.server_actor.MOST_CALLS"),
        "Prompts that wait for a session": code("domain.free_sessions.MOST_QUEUED"),
        "Size, and nesting, of a message's `data`": code(
            "domain.mail._LARGEST_DATA", "domain.mail._DEEPEST_DATA"
        ),
        "Undelivered messages from one sender, and from all": code(
            "domain.mail.MOST_FROM_ONE", "domain.mail.MOST_UNDELIVERED"
        ),
        "Children, and generations below a session": code(
            "domain.spawning.SessionSettings.max_children",
            "domain.spawning.SessionSettings.max_depth",
        ),
        "Open questions to one chat": code("domain.asks.MOST_OPEN"),
        "Answers that wait for their sender to say to which question": code(
            "storage.writes.transmitter.relaying._MOST_HELD"
        ),
        "One chat's messages queued for a bound session": code(
            "storage.writes.transmitter.relaying.MOST_QUEUED"
        ),
        "One polled event, as a watcher's prompt shows it": code(
            "transports.agentpush.feed._LONGEST_EVENT"
        ),
        "A watcher's busy sessions": code("domain.watchers.MOST_BUSY"),
        "A watcher's new sessions in an hour, and one contact's": code(
            "domain.watchers.MOST_PER_HOUR", "domain.watchers.MOST_PER_CONTACT_HOUR"
        ),
        "Messages, and their text, in a watcher's prompt": code(
            "domain.watchers.MOST_EVENTS", "domain.watchers.MOST_CHARACTERS"
        ),
        "Config or scenario": code("storage.text_files.MAX_TOML"),
        "Parts of a dotted key in one": code("storage.text_files.DEEPEST_KEY"),
        "Saved presets": code("storage.user_presets._MAX_SIZE"),
        "Steps, and members, in a scenario": code(
            "simulation.scenarios.scenario.MOST_STEPS", "simulation.scenarios.scenario.MOST_MEMBERS"
        ),
        "Scenarios in a run": code("simulation.scenarios.reading.MOST_FILES"),
        "Entries, and text, in a workspace": code(
            "agents.workspace.disk.MAX_ENTRIES", "agents.workspace.disk.MAX_TOTAL_BYTES"
        ),
        "Text file in a workspace": code("agents.workspace.disk.MAX_FILE_BYTES"),
        "A workspace's instructions": code("agents.workspace.MAX_INSTRUCTIONS"),
    }


def test_the_table_has_the_numbers_of_the_code():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    units = {"": 1, " KiB": 2**10, " MiB": 2**20}
    _, *rows = re.findall(r"^\| ([^*|]+) \| ([^|]+) \|", page, re.MULTILINE)
    stated = {
        name: [
            int(n.replace(",", "")) * units[u] for n, u in re.findall(r"(\d[\d,]*)( [KM]iB)?", cell)
        ]
        for name, cell in rows
    }
    assert stated == expected()
