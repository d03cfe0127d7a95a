"""Health means progress, not that the process is up."""

from .views import AccountStatus

LONGEST_SILENCE = 60.0
LONGEST_WAIT = 300.0


def problems(account: AccountStatus, now: float) -> list[str]:
    """Why an account's work is not moving. What the operator stopped on purpose is no problem."""
    if account.paused or account.connection == "disconnected":
        return []
    found = []
    listener, waited = account.listener, account.oldest_waiting_age or 0
    is_silent = listener.last_poll_at is None or now - listener.last_poll_at > LONGEST_SILENCE
    if listener.state == "failed" or (listener.state == "reconnecting" and is_silent):
        found.append(f"The listener of {account.name!r} is {listener.state}: {listener.reason}")
    if waited > LONGEST_WAIT:
        found.append(f"A message to {account.name!r} has waited {waited:.0f} s for its agent")
    return found
