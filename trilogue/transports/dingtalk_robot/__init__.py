"""A DingTalk app's robot. It hears over Stream mode, and sends through the open API."""

from .connection import DingTalkRobotOptions, DingTalkRobotTransport

__all__ = ["DingTalkRobotOptions", "DingTalkRobotTransport"]
