"""Pushes in each of the six dialects, and a way to make them without a socket."""

import hmac
import json

import httpx

import trilogue
from tests.rig import now, settle
from trilogue.transports.http import Body

SECRET = "the-endpoints-own-secret"
TOKEN = "a-token-for-the-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}
DIALECTS = ["agentpush", "telegram", "whatsapp", "slack", "generic", "native"]
_SIGNATURE_HEADERS = {"agentpush": "x-agentpush-signature", "whatsapp": "x-hub-signature-256"}


def payload(dialect, text="Hello", number=1, at=None):
    """A message from the contact 42."""
    at = int(now() if at is None else at)
    match dialect:
        case "agentpush":
            return {"channel": "sms", "from": "42", "messageId": f"m{number}", "text": text}
        case "generic":
            return {"channel": "sms", "from": "42", "id": number, "text": text}
        case "native":
            return {"source": "sms", "contact_ref": "42", "message_id": number, "text": text}
        case "telegram":
            people = {"from": {"id": 42}, "chat": {"id": 42, "type": "private"}}
            message = {"message_id": number, "date": at, "text": text} | people
            return {"update_id": number, "message": message}
        case "slack":
            event = {"type": "message", "channel": "D42", "channel_type": "im", "user": "U42"}
            event |= {"ts": f"{at}.{number:06}", "text": text}
            return {"type": "event_callback", "event": event}
        case "whatsapp":
            return whatsapp_batch({"100": [text]}, number, at)


def whatsapp_batch(texts_by_number, first=1, at=None):
    def change(number_id, texts):
        common = {"from": "42", "type": "text", "timestamp": str(at or int(now()))}
        said = [
            common | {"id": f"wamid.{n}", "text": {"body": text}}
            for n, text in enumerate(texts, first)
        ]
        value = {"metadata": {"phone_number_id": number_id}, "messages": said}
        return {"field": "messages", "value": value}

    return {"entry": [{"changes": [change(*each) for each in texts_by_number.items()]}]}


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def signed(dialect, body, secret=SECRET, skew=0):
    """The headers that prove a push, made here and not by the code under test."""

    def digest(content):
        return hmac.digest(secret.encode(), content, "sha256").hex()

    if dialect == "telegram":
        return {"x-telegram-bot-api-secret-token": secret}
    if dialect == "slack":
        at = str(int(now() + skew))
        signature = "v0=" + digest(f"v0:{at}:".encode() + encoded(body))
        return {"x-slack-request-timestamp": at, "x-slack-signature": signature}
    header = _SIGNATURE_HEADERS.get(dialect, "x-agentproto-signature")
    return {header: "sha256=" + digest(encoded(body))}


async def expose(rig, dialect, **settings):
    """Add the endpoint "hook", which delivers to the account "desk"."""
    usual = {"slug": "hook", "provider": dialect, "alias": "desk", "secret": SECRET}
    created = await rig.runtime.inbound_endpoint_create(**usual | settings)
    await settle()
    return created


async def request(rig, method, path, stream=None, **options):
    transport = httpx.ASGITransport(trilogue.inbound_app(rig.runtime, token=TOKEN))
    async with httpx.AsyncClient(transport=transport, base_url="http://test") as http:
        built = http.build_request(method, path, **options)
        built.stream = stream or Body(b"")
        return await http.send(built)


async def push(rig, dialect, body=None, *, path="/inbound/hook", headers=None, **signing):
    """The status and the answer."""
    body = encoded(payload(dialect) if body is None else body)
    headers = signed(dialect, body, **signing) if headers is None else headers
    response = await request(rig, "POST", path, Body(body), headers=headers)
    return response.status_code, response.json()


async def stored(rig, account="desk"):
    """The text of each counterpart's message."""
    texts = []
    for customer in (await rig.runtime.customer_list(account=account)).items:
        chat = {"account": account, "conversation": customer.conversation}
        history = (await rig.runtime.history_list(**chat, limit=1000)).items
        texts += [message.text for message in history if message.sender.kind == "external"]
    return texts
