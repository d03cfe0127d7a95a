"""A fake of DingTalk's `dws` command: a real executable, which the test's own process steers."""

import contextlib
import functools
import itertools
import json
import marshal
import re
import sys
import time
from pathlib import Path

import trio

from trilogue.supervision import open_plain_nursery

PROFILE = "corp1:user1"
LOGIN_URL = "https://login.dingtalk.com/oauth2/device/verify.htm"
LOGIN_CODE = "WXYZ-2345"
NOISE = "access_token=tok-only-dws-may-know"
"""Every command prints this on stderr."""
AT, DIRECT, GROUP = (f"user_im_message_receive_{key}" for key in ("at", "o2o_all", "group_all"))
LONGEST_TEXT = 4000

_FLAGS = {
    "": {"version"},
    "profile list": {"format"},
    "auth login": {"device", "no-browser", "format"},
    "auth status": {"profile", "format"},
    "chat +conversation-list": {"limit", "cursor", "profile", "format"},
    "event consume": {"flatten", "profile", "format"},
    "chat message send": {
        *("conversation-id", "open-dingtalk-id", "content", "idempotency-key"),
        *("ai-tag", "profile", "format"),
    },
    "chat message query-send-status": {"open-task-id", "profile", "format"},
}


class Run:
    """One process."""

    def __init__(self, link, arguments, environment, pid):
        self.environment, self.pid = environment, pid
        words = [each for each in arguments if not each.startswith("-")]
        self.keys = [word for word in words if word.startswith("user_im_")]
        self.action = " ".join(word for word in words if word not in self.keys)
        pairs = (each[2:].partition("=") for each in arguments if each.startswith("-"))
        self.flags = {name: value for name, _, value in pairs}
        self._link, self._lock = link, trio.Lock()

    async def print(self, value, channel="out"):
        text = value if isinstance(value, str) else json.dumps(value) + "\n"
        await self._tell(f"{channel} {text.encode().hex()}")

    async def exit(self, status):
        await self._tell(f"exit {status}")

    async def asked_to_stop(self):
        await self._link.receive_some()

    async def _tell(self, frame):
        async with self._lock:
            await self._link.send_all(f"{frame}\n".encode())


class FakeDws:
    def __init__(self, command):
        self.command = str(command)
        self.version = "dws version v1.0.61 (abc1234)"
        self.profiles = [profile("corp1", "user1", userName="Lin")]
        self.auth = {}
        """Overrides fields of `auth status`."""
        self.conversations = []
        self.runs = []
        self.scripts = {}
        """By action: async functions that each stand in for one run, and return its status."""
        self.sent = []
        """The flags of each send that DingTalk took."""
        self.send_status = "SUCCESS"
        self.listeners = []
        self.unsubscribed = 0
        self.parting = []
        """Events that a listener prints after it was asked to stop."""
        self.login_result = None
        self._logged_in = trio.Event()
        self._ids = itertools.count(1)

    @property
    def options(self):
        return {"profile": PROFILE, "command": self.command}

    @property
    def texts(self):
        return [flags["content"] for flags in self.sent]

    def ran(self, action):
        return [run for run in self.runs if run.action == action]

    def next_run(self, action, output="", status=0):
        """Make one run print this. With no status it then hangs until it is stopped."""

        async def script(run):
            await run.print(output)
            if status is None:
                await run.asked_to_stop()
            return 143 if status is None else status

        self.scripts.setdefault(action, []).append(script)

    def event(self, text, key=DIRECT, **fields):
        number = next(self._ids)
        return {
            "type": key,
            "event_id": f"e{number}",
            "message_id": f"m{number}",
            "conversation_id": "cidAnn==" if key == DIRECT else "cidTeam==",
            "sender": "Ann",
            "sender_open_dingtalk_id": "DAnn",
            "content": text,
            "event_time": int(time.time() * 1000),
        } | fields

    async def emit(self, *events):
        """Like the real one, it keeps nothing for a listener that comes later."""
        for run in list(self.listeners):
            wanted = [e for e in events if isinstance(e, str) or e["type"] in run.keys]
            await run.print(
                "".join(e if isinstance(e, str) else json.dumps(e) + "\n" for e in wanted)
            )

    async def end_streams(self):
        while self.listeners:
            await self.listeners.pop().exit(1)

    def finish_login(self, status):
        self.login_result = status
        self._logged_in.set()

    async def serve(self, link):
        with contextlib.suppress(trio.BrokenResourceError):
            request = b""
            while not request.endswith(b"\n"):
                if not (data := await link.receive_some()):
                    return
                request += data
            self.runs.append(run := Run(link, *marshal.loads(bytes.fromhex(request.decode()))))
            await run.print(f"{NOISE}\n", "err")
            await run.exit(await self._perform(run) or 0)

    async def _perform(self, run):
        if run.action not in _FLAGS or not run.flags.keys() <= _FLAGS[run.action]:
            return 3
        if "profile" in _FLAGS[run.action] and not run.flags.get("profile"):
            return 3
        if scripts := self.scripts.get(run.action):
            return await scripts.pop(0)(run)
        if run.action.startswith(("chat", "event")) and self.auth.get("authenticated") is False:
            return 2
        return await getattr(self, re.sub(r"\W+", "_", run.action) or "print_version")(run)

    async def print_version(self, run):
        await run.print(self.version)

    async def profile_list(self, run):
        await run.print({"success": True, "profiles": self.profiles})

    async def auth_status(self, run):
        found = [each for each in self.profiles if each["profile"] == run.flags["profile"]]
        status = {"success": True, "authenticated": bool(found)}
        for each in found:
            status |= {"token_valid": True, "corp_id": each["corpId"], "user_id": each["userId"]}
            status |= {"corp_name": each["corpName"], "user_name": each.get("userName")}
        await run.print(status | self.auth)

    async def auth_login(self, run):
        await run.print(
            f"  authorization code: \x1b[1m{LOGIN_CODE}\x1b[0m\n\n"
            f"  Link for entering the code manually:\n{LOGIN_URL}\n",
            "err",
        )
        async with trio.open_nursery() as nursery:
            for ending in self._logged_in.wait, run.asked_to_stop:
                nursery.start_soon(_then_cancel, ending, nursery.cancel_scope)
        if self.login_result == 0:
            self.profiles.append(profile("corp2", "user2"))
        return 143 if self.login_result is None else self.login_result

    async def chat_conversation_list(self, run):
        start, limit = int(run.flags.get("cursor", 0)), int(run.flags["limit"])
        if not 1 <= limit <= 100:
            return 3
        end = start + limit
        page = {"conversations": self.conversations[start:end], "nextCursor": end}
        return await run.print(page | {"hasMore": end < len(self.conversations)})

    async def event_consume(self, run):
        self.listeners.append(run)
        try:
            await run.print("[event] subscription s1\n[event] ready event_count=3\n", "err")
            await run.asked_to_stop()
            await self.emit(*self.parting)
            self.unsubscribed += 1
        finally:
            if run in self.listeners:
                self.listeners.remove(run)

    async def chat_message_send(self, run):
        text = run.flags["content"]
        has_one_target = ("conversation-id" in run.flags) != ("open-dingtalk-id" in run.flags)
        names_a_file = re.search(r"\A\s*(@|-\s*\Z)|!\[", text)
        if names_a_file or not has_one_target or not 0 < len(text) <= LONGEST_TEXT:
            return 3
        self.sent.append(run.flags)
        return await run.print({"success": True, "result": {"openTaskId": f"t{len(self.sent)}"}})

    async def chat_message_query_send_status(self, run):
        result = {"sendStatus": self.send_status}
        if self.send_status == "SUCCESS":
            result["openMessageId"] = f"msg-{run.flags['open-task-id']}"
        await run.print({"success": True, "result": result})


def profile(corp, user, **fields):
    entry = {"profile": f"{corp}:{user}", "corpId": corp, "corpName": "Acme", "userId": user}
    return entry | {"status": "active"} | fields


async def _then_cancel(wait, scope):
    with contextlib.suppress(trio.BrokenResourceError):
        await wait()
    scope.cancel()


@contextlib.asynccontextmanager
async def installed(folder):
    """Put a `dws` executable in the folder, which works for the length of the block."""
    fake = FakeDws(folder / "dws")
    async with open_plain_nursery() as nursery:
        serve = functools.partial(trio.serve_tcp, fake.serve, 0, host="127.0.0.1")
        [listener] = await nursery.start(serve)
        _write_executable(folder / "dws", listener.socket.getsockname()[1])
        yield fake
        nursery.cancel_scope.cancel()


def _write_executable(path, port):
    program = Path(__file__).with_name("dws_program.py").read_text()
    path.write_text(f"#!{sys.executable} -IS\n{program}\nmain({port})\n")
    path.chmod(0o700)
