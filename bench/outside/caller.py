"""Calls one MCP tool over open connections, and checks each answer."""

import asyncio
import json
import sys

from trilogue.stress.workload import check

from . import wire

TOKEN = "for-this-benchmark-on-loopback"
CONNECTIONS = 16
CONTACT = {"account": "shop", "conversation": "ann"}
VERSION = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def message_for(method: str, params: dict[str, object]) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": _META}}


def headers_for(method: str, params: dict[str, object]) -> dict[str, str]:
    named = {"mcp-name": str(params["name"])} if "name" in params else {}
    accept = "application/json, text/event-stream"
    return {"accept": accept, "mcp-protocol-version": VERSION, "mcp-method": method, **named}


def _request(method: str, path: str = "/mcp", **params: object) -> bytes:
    headers = {"host": "x", "authorization": f"Bearer {TOKEN}", **headers_for(method, params)}
    head = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return wire.frame("\r\n".join(head), json.dumps(message_for(method, params)).encode())


async def _list_size(port: int, path: str) -> int:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(_request("tools/list", path))
    status, body = await wire.read(reader)
    check("The status of the list", status.split()[1], b"200")
    writer.close()
    return len(body)


def _call(number: int, writes: int) -> bytes:
    if writes:
        pause = CONTACT | {"conversation": f"c{number}", "paused": True}
        return _request("tools/call", name="handling_set", arguments=pause)
    return _request("tools/call", name="customer_get", arguments=CONTACT)


async def main(port: int, calls: int, writes: int) -> None:
    requests = iter([_call(number, writes) for number in range(calls)])

    async def call() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for each in requests:
            writer.write(each)
            _, body = await wire.read(reader)
            check("Whether the call failed", json.loads(body)["result"]["isError"], False)
        writer.close()

    sizes = [await _list_size(port, f"/mcp?deferred={deferred}") for deferred in (0, 1)]
    await wire.report(sizes, lambda: asyncio.gather(*(call() for _ in range(CONNECTIONS))))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
