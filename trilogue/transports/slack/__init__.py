"""Slack, through the Web API, with Socket Mode or the Events API."""

from .connection import SlackOptions, SlackTransport

__all__ = ["SlackOptions", "SlackTransport"]
