"""What the built-in agent asks of a model."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs

from trilogue.domain.entries import AssistantMessage, ModelMessage


@attrs.frozen
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema for an object."""


@attrs.frozen
class Image:
    heading: str
    """A labelled line to go before it, so that words in the image have a speaker too."""
    mime: str
    data: bytes = attrs.field(repr=False)

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()


@attrs.define
class ModelRequest:
    system: str
    messages: Sequence[ModelMessage]
    """Each tool call is followed by its result. User messages may follow one another."""
    tools: Sequence[ToolSpec] = ()
    max_output_tokens: int | None = None
    images: Mapping[int, Sequence[Image]] | None = None
    """By the index in `messages` of the user message that they came with."""


class ModelError(Exception):
    """A model call failed. The message is shown to the operator, so it holds no secret."""

    def __init__(
        self, message: str, *, passing: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after


class ContextOverflow(ModelError):
    """The request was too long. The agent compacts its log and tries again."""


class RequestRefused(ModelError):
    """The server refused the request for what is in it, as a content filter does."""


class Model(Protocol):
    async def complete(self, request: ModelRequest) -> AssistantMessage:
        """Make one attempt. Only a `ModelError` marked as `passing` is retried."""
