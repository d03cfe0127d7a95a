"""What the Bot API refuses, and how it reads a request."""

import json
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

MAX_DOWNLOAD = 20 * 2**20

_JSON_IN_FORMS = ("allowed_updates", "reply_parameters", "entities", "media")
_ENTITIES = {"bold", "italic", "strikethrough", "code", "pre", "text_link", "blockquote"}


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.headers = {}
        if parameters:
            self.body["parameters"] = parameters
        if "retry_after" in parameters:
            self.headers["retry-after"] = str(parameters["retry_after"])


class Upload(NamedTuple):
    name: str
    mime: str
    data: bytes


async def read_arguments(request):
    content_type = request.headers.get("content-type", "")
    if content_type.startswith("application/json"):
        return {**request.query_params, **json.loads(await request.body())}
    if content_type.startswith("multipart/"):
        async with request.form() as parts:
            form = {
                key: v if isinstance(v, str) else Upload(v.filename, v.content_type, await v.read())
                for key, v in parts.items()
            }
    else:
        form = dict(parse_qsl((await request.body()).decode()))
    form = {**request.query_params, **form}
    return {key: json.loads(v) if key in _JSON_IN_FORMS else v for key, v in form.items()}


def require(condition, description):
    if not condition:
        raise Refusal(400, f"Bad Request: {description}")


def check_text(text, entities):
    require(text.strip(), "message text is empty")
    require(len(text) <= 4096, "message is too long")
    for entity in entities:
        require(entity["type"] in _ENTITIES, "can't parse MessageEntity: unsupported type")
        end = entity["offset"] + entity["length"]
        require(0 <= entity["offset"] < end <= units(text), "entity ends after the end of the text")
        if entity["type"] == "text_link":
            url = urlsplit(entity["url"])
            is_valid = url.scheme in ("http", "https") and "." in (url.hostname or "")
            require(is_valid, f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")


def check_file(kind, upload, caption):
    require(isinstance(upload, Upload), f"there is no {kind} in the request")
    require(upload.data, "file must be non-empty")
    require(len(caption) <= 1024, "message caption is too long")
    require(kind != "photo" or len(upload.data) <= 10 * 2**20, "file is too big for a photo")
    if len(upload.data) > 50 * 2**20:
        raise Refusal(413, "Request Entity Too Large")


def check_album(media):
    require(2 <= len(media) <= 10, "wrong number of messages in the album")
    kinds = {item["type"] for item in media}
    require(len(kinds) == 1 or kinds == {"photo", "video"}, "these can't be mixed in an album")


def check_webhook(url, secret):
    """Like a self-hosted Bot API server, it also takes plain HTTP on this machine."""
    parts = urlsplit(url)
    is_public = parts.scheme == "https" and parts.port in (None, 443, 80, 88, 8443)
    require(is_public or parts.hostname == "127.0.0.1", f"bad webhook: {url} cannot be used")
    require(
        re.fullmatch(r"[\w-]{0,256}", secret, re.ASCII), "secret token has unallowed characters"
    )


def units(text):
    return len(text.encode("utf-16-le")) // 2
