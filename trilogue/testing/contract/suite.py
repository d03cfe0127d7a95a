"""The suite as one class."""

from .adapter import Adapter
from .credentials import Credentials
from .files import Files
from .receiving import Receiving
from .sending import Sending
from .texts import Texts
from .webhooks import Webhooks


class Contract(Receiving, Sending, Texts, Credentials, Files, Webhooks):
    """Subclass it under a name that starts with `Test`, and set `adapter`."""

    adapter: type[Adapter]
