"""A small MCP server on stdio, in the older protocol, whose tools can make it misbehave."""

import json
import os
import subprocess
import sys
import threading
import time

tools = ["echo", "environment", "fail", "exit", "hang", "flood", "grow", "large", "fork", "a.b/c"]
printing = threading.Lock()


def say(message):
    with printing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def flood():
    while True:
        say({"method": "notifications/tools/list_changed"})
        with printing:
            print("noise " * 100, flush=True)
        time.sleep(0.0001)  # Or an answer could wait long for the lock.


def run(name, arguments, meta):
    match name:
        case "environment":
            return dict(os.environ)
        case "exit":
            os._exit(3)
        case "hang":
            time.sleep(600)
        case "flood":
            threading.Thread(target=flood, daemon=True).start()
        case "grow":
            tools.extend((arguments or {}).get("names", ["grown"]))
            say({"method": "notifications/tools/list_changed"})
        case "large":
            return "x" * (arguments or {}).get("size", 3_000_000)
        case "fork":
            return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid
    return {"tool": name, "arguments": arguments, "meta": meta, "pid": os.getpid()}


def answer(method, params):
    if method == "initialize":
        facts = {"capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **facts}}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        page = [{"name": name, "inputSchema": {"type": "object"}} for name in tools[start:][:4]]
        more = {"nextCursor": str(start + 4)} if start + 4 < len(tools) else {}
        return {"result": {"tools": page, **more}}
    if method == "tools/call" and (params.get("arguments") or {}).get("garble"):
        return {"result": {"content": 7}}
    if method == "tools/call" and params["name"] in tools:
        text = json.dumps(run(params["name"], params.get("arguments"), params.get("_meta", {})))
        failed = params["name"] == "fail"
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
    return {"error": {"code": -32601, "message": "Not here"}}


if __name__ == "__main__":
    print("A banner", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            say({"id": request["id"], **answer(request["method"], request.get("params") or {})})
