"""The parts of the protocol's messages that we read."""

from typing import Any

import msgspec


class _Shape(msgspec.Struct, rename="camel"):
    pass


class _McpCapabilities(_Shape):
    http: bool = False


class _Capabilities(_Shape):
    load_session: bool = False
    mcp_capabilities: _McpCapabilities = msgspec.field(default_factory=_McpCapabilities)


class _Steering(_Shape):
    supported: bool = False


class _Extensions(_Shape):
    steering: _Steering = msgspec.field(default_factory=_Steering)


class Greeting(_Shape):
    protocol_version: int = 1
    agent_capabilities: _Capabilities = msgspec.field(default_factory=_Capabilities)
    extensions: _Extensions | None = msgspec.field(default=None, name="_meta")


class _Mode(_Shape):
    id: str


class _Modes(_Shape):
    available_modes: tuple[_Mode, ...] = ()


class Choice(_Shape):
    """One value of a setting, or a group of them."""

    value: str | None = None
    options: "tuple[Choice, ...]" = ()


class Setting(_Shape):
    id: str
    category: str | None = None
    options: tuple[Choice, ...] = ()

    @property
    def values(self) -> set[str | None]:
        return {each.value for choice in self.options for each in choice.options or [choice]}


class Opened(_Shape):
    session_id: str | None = None
    modes: _Modes | None = None
    models: Any = None
    config_options: tuple[Setting, ...] | None = None


class _Tokens(_Shape):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None


class Stopped(_Shape):
    stop_reason: str = "end_turn"
    usage: _Tokens | None = None


class Steered(_Shape):
    outcome: str = "injected"


class _Location(_Shape):
    path: str


class Update(_Shape):
    """Any kind of session update. A permission request describes its tool call the same way."""

    session_update: str = ""
    content: Any = None
    tool_call_id: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: Any = None
    raw_output: Any = None
    locations: tuple[_Location, ...] | None = None
    async_task_id: str | None = None
    state: str | None = None
    description: str | None = None
    summary: str | None = None
    output_file_path: str | None = None


class Notification(_Shape):
    session_id: str
    update: Update


class Option(_Shape):
    option_id: str
    kind: str
    name: str = ""


class Asking(_Shape):
    tool_call: Update
    options: tuple[Option, ...]


def text_of(content: Any) -> str:
    """The text in a content block, in a tool call's wrapper around one, or in a list of those."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    match content:
        case {"text": str(text)} | {"content": {"text": str(text)}}:
            return text
        case {"type": "diff", "path": str(path)}:
            return f"[changed {path}]"
    return ""
