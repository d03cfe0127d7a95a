"""An account that receives what Agentpush posts."""

import attrs

from trilogue.domain.secrets import Secret
from trilogue.transports.generic.addresses import address
from trilogue.transports.generic.connection import ReceivingConnection
from trilogue.transports.protocol import Connection

from .dialect import AgentpushDialect


@attrs.frozen(kw_only=True)
class AgentpushOptions:
    secret: Secret | None = None


class AgentpushTransport:
    platform = "agentpush"
    options = AgentpushOptions
    dialect = AgentpushDialect()
    address = staticmethod(address)

    def connect(self, options: AgentpushOptions) -> Connection:
        return ReceivingConnection(options.secret, "An agentpush account only receives")
