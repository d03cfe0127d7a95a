"""A scripted ACP agent, run as `python harness.py FOLDER [TRAIT...]`.

It obeys each line of a prompt that holds `!verb argument`: see the `do_` methods. Like a real one
it keeps a log of each session, in FOLDER. It writes all that it is sent to FOLDER/heard.jsonl.
While FOLDER holds a file named `unreadable` it cannot load a log. One named `deaf` makes it die
once, with a prompt read and not yet logged.
"""

import http.client
import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

MCP_VERSION = "2025-11-25"
OPTIONS = [
    {"optionId": "always", "name": "Always", "kind": "allow_always"},
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]
SETTINGS = [
    {"id": "model", "category": "model", "options": [{"options": [{"value": "big"}]}]},
    {"id": "thinking", "category": "thought_level", "options": [{"value": "high"}]},
]
MODES = {"availableModes": [{"id": "plan"}, {"id": "review"}]}


class Refusal(Exception):
    def __init__(self, reason, error=None):
        self.error = error or {"code": -32603, "message": reason}


def over_http(server, request):
    url, [header] = urlsplit(server["url"]), server["headers"]
    headers = {"accept": "application/json", "content-type": "application/json"}
    headers |= {header["name"]: header["value"], "mcp-protocol-version": MCP_VERSION}
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("POST", url.path, json.dumps(request), headers)
    return json.load(connection.getresponse())


def over_stdio(server, request):
    env = {each["name"]: each["value"] for each in server["env"]}
    command, pipe = [server["command"], *server["args"]], subprocess.PIPE
    client = {"name": "fake", "version": "1"}
    greeting = {"protocolVersion": MCP_VERSION, "capabilities": {}, "clientInfo": client}
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as child:
        for frame in request | {"id": 0, "method": "initialize", "params": greeting}, request:
            print(json.dumps(frame), file=child.stdin, flush=True)
            answer = json.loads(child.stdout.readline())
        child.terminate()
    return answer


class Agent:
    def __init__(self, folder, traits):
        self.folder, self.traits = folder, traits
        self.session = self.servers = None
        self.events = queue.Queue()
        self.calls = 0
        self.writing = threading.Lock()

    def run(self):
        self.record({"method": "start", "params": {"pid": os.getpid(), "env": dict(os.environ)}})
        for line in sys.stdin:
            self.record(frame := json.loads(line))
            if frame.get("method") in (None, "session/cancel"):
                self.events.put(frame)
            else:
                threading.Thread(target=self.answer, args=[frame], daemon=True).start()

    def record(self, frame, name="heard"):
        with (self.folder / f"{name}.jsonl").open("a") as file:
            file.write(json.dumps(frame) + "\n")

    def write(self, **frame):
        with self.writing:
            print(json.dumps({"jsonrpc": "2.0", **frame}), flush=True)

    def update(self, what, **fields):
        params = {"sessionId": self.session, "update": {"sessionUpdate": what, **fields}}
        self.write(method="session/update", params=params)

    def answer(self, frame):
        method = getattr(self, frame["method"].rpartition("/")[2], lambda **_: {})
        try:
            self.write(id=frame["id"], result=method(**frame["params"]))
        except Refusal as refusal:
            self.write(id=frame["id"], error=refusal.error)

    def initialize(self, **_):
        capabilities = {
            "loadSession": "forgetful" not in self.traits,
            "mcpCapabilities": {"http": "stdio" not in self.traits},
        }
        steering = {"supported": "steerable" in self.traits}
        return {"agentCapabilities": capabilities, "_meta": {"steering": steering}}

    def new(self, **params):
        self.session, self.servers = f"s{os.getpid()}", params["mcpServers"]
        (self.folder / f"{self.session}.jsonl").touch()
        return {"sessionId": self.session, "configOptions": SETTINGS, "modes": MODES}

    def load(self, **params):
        if (self.folder / "unreadable").exists():
            raise Refusal("the log is damaged")
        self.session, self.servers = params["sessionId"], params["mcpServers"]
        for line in (self.folder / f"{self.session}.jsonl").read_text().splitlines():
            for block in json.loads(line):
                self.update("user_message_chunk", content=block)
            self.do_say("an old answer")
        return {"configOptions": SETTINGS, "modes": MODES}

    def steering(self, prompt, **_):
        if "late" in self.traits:
            self.events.put({})
            return {"outcome": "promptRequired"}
        self.record(prompt, self.session)
        self.obey(prompt)
        self.events.put({})
        return {"outcome": "injected"}

    def prompt(self, prompt, **_):
        if (self.folder / "deaf").exists():
            (self.folder / "deaf").unlink()
            os._exit(3)
        self.record(prompt, self.session)
        self.events = queue.Queue()
        usage = {"inputTokens": 10, "outputTokens": 5, "cachedReadTokens": 2}
        return {"stopReason": self.obey(prompt) or "end_turn", "usage": usage}

    def obey(self, prompt):
        text = "".join(block["text"] for block in prompt)
        if "cut you off" in text:
            script = self.folder / "carry-on"
            text = script.read_text() if script.exists() else "!say carried on"
        for verb, argument in re.findall(r"!([a-z]+) ?(.*)", text):
            if reason := getattr(self, f"do_{verb}")(argument):
                return reason
        return None

    def do_say(self, text):
        for piece in text[:2], text[2:].replace("|", "\n\n"):
            self.update("agent_message_chunk", content={"type": "text", "text": piece})

    def do_wait(self, _):
        """Until it is cancelled or steered."""
        return "cancelled" if self.events.get().get("method") else None

    def do_hang(self, _):
        threading.Event().wait()

    def do_die(self, _):
        os._exit(3)

    def do_refuse(self, reason):
        raise Refusal(reason)

    def do_misrefuse(self, error):
        raise Refusal("", json.loads(error))

    def do_junk(self, _):
        sys.stderr.write("x" * 2**21)
        with self.writing:
            sys.stdout.buffer.write(b"hello\n\xff\n[1]\n" + b"[" * 10**5 + b"\n")
            sys.stdout.buffer.write(b"y" * (2**24 + 1) + b"\n")
        self.write(id="x", method="fs/read_text_file", params={})
        self.write(id="y", method="session/request_permission", params=7)
        self.write(id=999, result={})
        self.update("tool_call", toolCallId=[])

    def do_stray(self, _):
        """Start a process that leaves the group."""
        command = [sys.executable, "-IS", "-c", "import time; time.sleep(120)"]
        child = subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL)
        self.do_say(str(child.pid))

    def do_overlap(self, _):
        for name in "ab":
            self.update("tool_call", toolCallId=name, title=f"read {name}", rawInput={})
        for name in "ab":
            self.update("tool_call_update", toolCallId=name, rawInput={"path": name})
        content = [{"type": "content", "content": {"type": "text", "text": "in b"}}]
        self.update("tool_call_update", toolCallId="b", status="completed", content=content)

    def do_ask(self, argument):
        kind, _, path = argument.partition(" ")
        call = {"toolCallId": "c", "title": f"{kind} it", "kind": kind, "rawInput": {"a": 1}}
        call["locations"] = [{"path": path}] if path else []
        params = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        self.write(id="ask", method="session/request_permission", params=params)
        is_cancelled = False
        while "result" not in (frame := self.events.get()):
            is_cancelled = True
        self.do_say(frame["result"]["outcome"].get("optionId", "cancelled"))
        return "cancelled" if is_cancelled else None

    def do_call(self, argument):
        name, _, arguments = argument.partition(" ")
        self.calls += 1
        call = {"toolCallId": f"call{self.calls}", "rawInput": json.loads(arguments or "{}")}
        self.update("tool_call", title=f"mcp__trilogue__{name}", kind="other", **call)
        params = {"name": name, "arguments": call["rawInput"]}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        send = over_http if "url" in self.servers[0] else over_stdio
        content = send(self.servers[0], request)["result"]["content"]
        self.record({"method": "called", "params": content[0]["text"]})
        self.update("tool_call_update", status="completed", content=content, **call)

    def do_crowd(self, argument):
        """Make that many calls at once."""
        count, _, call = argument.partition(" ")
        callers = [threading.Thread(target=self.do_call, args=[call]) for _ in range(int(count))]
        for caller in callers:
            caller.start()
        for caller in callers:
            caller.join()

    def do_tasks(self, count):
        """Leave that many tasks running until FOLDER/finish exists."""
        for number in range(int(count)):
            self.update("async_task_spawned", asyncTaskId=f"t{number}")

        def finish():
            self.await_finish()
            for number in range(int(count)):
                self.update("async_task_state_update", asyncTaskId=f"t{number}", state="failed")

        threading.Thread(target=finish, daemon=True).start()

    def await_finish(self):
        while not (self.folder / "finish").exists():
            time.sleep(0.01)

    def do_task(self, argument):
        """Leave a task running until FOLDER/finish exists. What that holds is then obeyed."""
        task = {"asyncTaskId": "t1", "description": "Run the tests", "outputFilePath": argument}
        self.update("async_task_spawned", **task)

        def finish():
            self.await_finish()
            self.update("async_task_state_update", asyncTaskId="t1", state="failed", summary="Red")
            self.obey([{"text": (self.folder / "finish").read_text()}])

        threading.Thread(target=finish, daemon=True).start()


if __name__ == "__main__":
    Agent(Path(sys.argv[1]), sys.argv[2:]).run()
