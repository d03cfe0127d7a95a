"""Supervision trees for trio: restarts, ordered shutdown, actors on demand, mailboxes and timers.

The package depends on trio and attrs alone, and logs nothing: crashes go to hooks.
"""

from ._mailbox import Mailbox
from ._nursery import open_plain_nursery
from ._policy import Backoff, Decision, Restart, RestartPolicy
from ._registry import Actor, Registry
from ._reports import Crash, Escalated, Node, State, UnexpectedReturn
from ._slots import take_slot
from ._supervisor import Supervisor, open_supervisor
from ._threads import run_blocking
from ._timers import Timers

__all__ = [
    "Actor",
    "Backoff",
    "Crash",
    "Decision",
    "Escalated",
    "Mailbox",
    "Node",
    "Registry",
    "Restart",
    "RestartPolicy",
    "State",
    "Supervisor",
    "Timers",
    "UnexpectedReturn",
    "open_plain_nursery",
    "open_supervisor",
    "run_blocking",
    "take_slot",
]
