"""DingTalk as an employee, through DingTalk's `dws` command."""

from .transport import DingTalkOptions, DingTalkTransport

__all__ = ["DingTalkOptions", "DingTalkTransport"]
