"""A recipe for an agent."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Literal

import attrs
import msgspec

from trilogue.domain.shapes import duration, optional_duration
from trilogue.domain.spawn_choices import browser_choice

from .model import Model
from .turn import Turn

Positive = Annotated[int, msgspec.Meta(ge=1)]


@attrs.frozen(kw_only=True)
class PresetOptions:
    """The part of a preset that is plain data."""

    base_url: str | None = None
    api_key_env: str | None = None
    instructions: str = ""
    reply: Literal["tool", "final-text"] = "tool"
    """With "final-text" the model's last text is the reply, for models too small to call tools."""
    images: bool = True
    """Show the model the chat's images. One that refuses them is asked again without."""
    context_window: Annotated[int, msgspec.Meta(ge=2000)] = 64_000
    """In tokens. The log is compacted before it outgrows this."""
    max_output_tokens: Positive | None = None
    max_steps: Positive = 12
    """Model calls in one turn."""
    max_turns_per_hour: Positive = 200
    """Past this, a conversation is paused and flagged: it is likely talking to another bot."""
    imports: tuple[str, ...] = ()
    """Tools of imported MCP servers that it may call: each "server.tool", or "server.*"."""
    contacts: tuple[str, ...] = ()
    """Whom its free sessions may write to besides owners: each "account:contact"."""
    model_timeout: float = attrs.field(default=120.0, converter=duration)
    tool_timeout: float = attrs.field(default=60.0, converter=duration)
    turn_timeout: float | None = attrs.field(default=None, converter=optional_duration)
    """By default ten minutes, and four hours for a harness."""
    harness: str | None = None
    """The configured ACP harness that is the agent, in place of the built-in loop."""
    cwd: str | None = None
    """Where the harness runs."""
    posture: str | None = None
    """Decides the harness's permission requests: see docs/harnesses.md."""
    effort: str | None = None
    skills: tuple[str, ...] | None = None
    browser: bool | None = attrs.field(default=None, converter=browser_choice)
    """With "headless", each of its sessions gets a browser of its own."""

    @property
    def time_limit(self) -> float:
        """Of one turn, in seconds."""
        return self.turn_timeout or (4 * 3600.0 if self.harness else 600.0)


@attrs.frozen(kw_only=True)
class Preset(PresetOptions):
    """Give a `model` for the built-in agent, a `harness`, or your own async function as `agent`."""

    model: str | Model | None = None
    """Text such as "openai:NAME" or "anthropic:NAME", or an object that answers in process."""
    agent: Callable[[Turn], Awaitable[str | None]] | None = None
    tools: Sequence[Any] = ()
    """Python functions and `HttpTool`s."""
