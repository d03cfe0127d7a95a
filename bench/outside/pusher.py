"""Pushes signed messages over open connections, and checks each answer."""

import asyncio
import hmac
import json
import sys

from trilogue.stress.workload import check, message

from . import wire

SECRET = "for-this-benchmark-on-loopback"
ANSWER = b'{"action":"skipped"}'
"""No route is enabled, so each message is stored and wakes no agent."""
CONNECTIONS = 64
CONVERSATIONS = 1000


def _request(number: int) -> bytes:
    contact = f"c{number % CONVERSATIONS}"
    fields = {"channel": "sms", "from": contact, "id": number, "text": message(contact, number)}
    body = json.dumps(fields).encode()
    signature = hmac.digest(SECRET.encode(), body, "sha256").hex()
    head = f"POST /inbound/shop HTTP/1.1\r\nhost: x\r\nx-agentproto-signature: sha256={signature}"
    return wire.frame(head, body)


async def main(port: int, pushes: int) -> None:
    requests = iter([_request(number) for number in range(pushes)])

    async def push() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in requests:
            writer.write(request)
            status, body = await wire.read(reader)
            check("The answer", (status.split()[1], body), (b"200", ANSWER))
        writer.close()

    await wire.report(None, lambda: asyncio.gather(*(push() for _ in range(CONNECTIONS))))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
