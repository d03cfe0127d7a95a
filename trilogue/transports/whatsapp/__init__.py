"""WhatsApp, through Meta's Cloud API and its webhook."""

from .connection import WhatsAppTransport
from .options import WhatsAppOptions

__all__ = ["WhatsAppOptions", "WhatsAppTransport"]
