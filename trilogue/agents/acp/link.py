"""One run of a harness's process, with the one session that it has open."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import attrs
import msgspec
import structlog
import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.labels import RUNTIME

from .host import Place, Recipe
from .launch import launch, mcp_servers
from .postures import MODES
from .rpc import Peer, Pending, Refused
from .wire import Asking, Greeting, Notification, Opened, Setting, Steered, Update, text_of

T = TypeVar("T")

_log = structlog.get_logger("trilogue")

_GREETING = {
    "protocolVersion": 1,
    # No files and no terminal: it has its own. That is how adapters are asked to report tasks.
    "clientCapabilities": {
        "_meta": {"jetbrains": {"air": {"version": 1, "capabilities": ["asyncTasks"]}}}
    },
}
_MARK = re.compile(rf"{re.escape(RUNTIME)}End of input (\d{{1,12}})\.")
_NOT_FOUND = -32002
_CANCEL_WAIT = 5.0
_STEER_WAIT = 10.0


@attrs.define(eq=False)
class Link:
    recipe: Recipe
    place: Place
    on_update: Callable[[Update], None]
    on_asking: Callable[[Asking], Awaitable[str | None]]
    session: str = ""
    can_load: bool = False
    can_steer: bool = False
    is_loaded: bool = False
    """It has read its own log of the session."""
    replayed: set[int] = attrs.field(factory=set)
    """The marks of the prompts in that log."""
    _is_open: bool = False
    _scratch: str = ""
    _prompt: Pending | None = None
    _cancelled: Pending | None = None
    _peer: Peer = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._peer = Peer(self._notice, {"session/request_permission": self._answer})

    @property
    def is_alive(self) -> bool:
        return self._is_open and not self._peer.closed

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with launch(self.recipe, self.place) as (child, self._scratch):
            task_status.started()
            await self._peer.run(child)

    def close(self) -> None:
        self._peer.close()

    async def open(self, known: str | None) -> None:
        """Load the session that it had, if it can, or else start one."""
        greeting = await self._peer.start("initialize", _GREETING).result(Greeting)
        if greeting.protocol_version != 1:
            raise Refused("initialize", f"it speaks version {greeting.protocol_version}, not 1")
        self.can_load = greeting.agent_capabilities.load_session
        self.can_steer = bool(greeting.extensions and greeting.extensions.steering.supported)
        if self.can_steer:
            self.recipe.steerable.add(self.recipe.name)
        has_http = greeting.agent_capabilities.mcp_capabilities.http
        servers = mcp_servers(self.recipe, self.place, self._scratch, has_http)
        where = {"cwd": str(self.place.folder), "mcpServers": servers}
        opened = await self._load(known, where) if known and self.can_load else None
        if opened is None:
            opened = await self._peer.start("session/new", where).result(Opened)
            if not opened.session_id:
                raise Refused("session/new", "it gave no session id")
            self.session = opened.session_id
        await self._configure(opened)
        self._is_open = True

    def prompt(self, texts: Sequence[str], mark: int, on_done: Callable[[], object]) -> Pending:
        self._prompt = self._peer.start("session/prompt", self._content(texts, mark), on_done)
        return self._prompt

    async def steer(self, texts: Sequence[str], mark: int) -> bool:
        """False only if it has certainly not taken the input."""
        params = self._content(texts, mark)
        params["_meta"] = {"steering": {"idleBehavior": "promptRequired"}}
        with trio.move_on_after(_STEER_WAIT):
            try:
                steered = await self._peer.start("_session/steering", params).result(Steered)
            except Refused:
                return False
            return steered.outcome not in ("promptRequired", "failed")
        return True

    def cancel(self, nursery: trio.Nursery) -> None:
        """Stop the prompt that is running, if one is. A harness that will not stop is ended."""
        if self._prompt and not self._prompt.done.is_set():
            self._prompt, self._cancelled = None, self._prompt
            self._peer.notify("session/cancel", {"sessionId": self.session})
            nursery.start_soon(self.come_to_rest)

    async def come_to_rest(self) -> None:
        with trio.move_on_after(_CANCEL_WAIT) as waiting:
            if self._cancelled:
                await self._cancelled.done.wait()
        if waiting.cancelled_caught:
            self.close()

    async def _load(self, known: str, where: dict[str, Any]) -> Opened | None:
        self.session = known
        try:
            opened = await self._request("session/load", Opened, **where)
        except Refused as refusal:
            if refusal.code == _NOT_FOUND:
                return None
            raise
        self.is_loaded = True
        return opened

    async def _configure(self, opened: Opened) -> None:
        preset, settings = self.recipe.preset, opened.config_options or ()
        if isinstance(preset.model, str):
            if setting := _of_category(settings, "model"):
                settings = await self._set(setting, preset.model) or settings
            elif opened.models:
                await self._request("session/set_model", object, modelId=preset.model)
            else:
                self._note_missing("model")
        if preset.effort:
            setting = _of_category(settings, "thought_level")
            if setting and preset.effort in setting.values:
                await self._set(setting, preset.effort)
            else:
                self._note_missing("effort")
        for key, value in self.recipe.options.items():
            if setting := next((each for each in settings if each.id == key), None):
                await self._set(setting, value)
            else:
                self._note_missing(key)
        if preset.posture:
            await self._take_posture(preset.posture, opened, _of_category(settings, "mode"))

    async def _take_posture(self, posture: str, opened: Opened, setting: Setting | None) -> None:
        modes = {mode.id for mode in opened.modes.available_modes} if opened.modes else set()
        for mode in MODES.get(posture, [posture]):
            if setting and mode in setting.values:
                await self._set(setting, mode)
                return
            if mode in modes:
                await self._request("session/set_mode", object, modeId=mode)
                return
        if posture not in MODES:
            raise TrilogueError(Code.CONFIG_INVALID, f"The harness has no mode {posture!r}.")

    def _note_missing(self, setting: str) -> None:
        _log.warning("the harness does not offer a setting", harness=self.recipe.name, key=setting)

    async def _set(self, setting: Setting, value: object) -> tuple[Setting, ...] | None:
        method = "session/set_config_option"
        return (
            await self._request(method, Opened, configId=setting.id, value=value)
        ).config_options

    async def _request(self, method: str, shape: type[T], **params: object) -> T:
        return await self._peer.start(method, {"sessionId": self.session, **params}).result(shape)

    def _content(self, texts: Sequence[str], mark: int) -> dict[str, Any]:
        """The mark is what recovery looks for, since two inputs may well read the same."""
        texts = [*texts, f"\n{RUNTIME}End of input {mark}."]
        return {"sessionId": self.session, "prompt": [{"type": "text", "text": t} for t in texts]}

    @property
    def _is_stopping(self) -> bool:
        return self._cancelled is not None and not self._cancelled.done.is_set()

    def _notice(self, method: str, params: Any) -> None:
        if method != "session/update":
            return
        news = msgspec.convert(params, Notification)
        if news.session_id != self.session:  # A subagent's.
            return
        if news.update.session_update == "user_message_chunk":
            self.replayed.update(map(int, _MARK.findall(text_of(news.update.content))[-1:]))
        elif self._is_open and (news.update.async_task_id or not self._is_stopping):
            self.on_update(news.update)

    async def _answer(self, params: Any) -> object:
        asking = msgspec.convert(params, Asking)
        chosen = None if self._is_stopping else await self.on_asking(asking)
        if chosen is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": chosen}}


def _of_category(settings: Sequence[Setting], category: str) -> Setting | None:
    return next((setting for setting in settings if setting.category == category), None)
