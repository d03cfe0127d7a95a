"""The suite as one class."""

from .adapter import Adapter
from .credentials import Credentials
from .receiving import Receiving
from .sending import Sending
from .texts import Texts


class Contract(Receiving, Sending, Texts, Credentials):
    """Subclass it under a name that starts with `Test`, and set `adapter`."""

    adapter: type[Adapter]
