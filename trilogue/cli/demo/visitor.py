"""The two paths by which the console lets a visitor play a customer."""

from typing import Annotated

import attrs
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from trilogue.api.bodies import read_object
from trilogue.api.errors import json_response
from trilogue.domain.access import STAFF
from trilogue.domain.routes import Name
from trilogue.domain.shapes import build

from .cast import ACCOUNT, Platform


@attrs.frozen(kw_only=True)
class _Line:
    conversation: Name = "visitor"
    name: Name = "Visitor"
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]


def visitor_routes(platform: Platform) -> list[Route]:
    async def describe(request: Request) -> Response:
        return json_response({"account": ACCOUNT, "conversation": "visitor"})

    async def say(request: Request) -> Response:
        request.user.check_role(STAFF, "Playing a customer")
        request.user.check_account(ACCOUNT)
        line = build(_Line, await read_object(request))
        platform.write(line.conversation, line.name, line.text)
        return json_response({})

    return [Route("/demo", describe), Route("/demo/say", say, methods=["POST"])]
