"""Requests about webhook endpoints."""

import attrs

from ..access import INSPECTORS
from ..calls import Calls, Operation
from ..endpoints import EndpointRecord, EndpointSettings, NewEndpoint, Slug
from ..routes import Name
from ..views import Deleted, Listing
from .common import Change


@attrs.frozen(kw_only=True)
class InboundEndpointCreate(EndpointSettings, Change):
    """Add or replace the webhook /inbound/<slug>. Without a secret it gets one, unless native."""

    slug: Slug
    secret: Name | None = attrs.field(default=None, repr=False)
    """What the platform signs with. An endpoint that has one already keeps it by default."""


@attrs.frozen(kw_only=True)
class InboundEndpointList:
    """List the webhook endpoints, without their secrets."""


@attrs.frozen(kw_only=True)
class InboundEndpointDelete(Change):
    """Delete a webhook endpoint. Its account and history stay."""

    slug: Name


class EndpointOperations(Calls):
    inbound_endpoint_create = Operation(InboundEndpointCreate, NewEndpoint)
    inbound_endpoint_list = Operation(InboundEndpointList, Listing[EndpointRecord], INSPECTORS)
    inbound_endpoint_delete = Operation(InboundEndpointDelete, Deleted)
