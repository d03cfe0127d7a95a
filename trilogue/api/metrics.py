"""The runtime's numbers, in Prometheus's text format."""

from collections.abc import Iterator, Sequence
from typing import get_args, get_type_hints

import attrs
import trio
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from starlette.responses import Response

from trilogue.actors.runtime import Statistics
from trilogue.domain.access import Caller
from trilogue.domain.accounts import ListenerStatus
from trilogue.domain.views import AccountStatus

_LISTENER_STATES = get_args(get_type_hints(ListenerStatus)["state"])


@attrs.frozen(eq=False)
class Reading:
    """One moment's numbers, of which `caller` is shown its own share."""

    caller: Caller
    statistics: Statistics
    accounts: Sequence[AccountStatus]
    is_healthy: bool

    def response(self) -> Response:
        registry = CollectorRegistry()  # Not the global one, which is the host's.
        registry.register(self)
        headers = {"cache-control": "no-store", "content-type": CONTENT_TYPE_PLAIN_0_0_4}
        return Response(generate_latest(registry), headers=headers)

    def collect(self) -> Iterator[Metric]:
        yield _gauge("healthy", "1 while work is progressing.", value=self.is_healthy)
        if self.caller.account is None:
            yield from _whole_runtime(self.statistics)
        for family in (*_traffic(self.statistics), *_work(self.statistics), *_state(self.accounts)):
            family.samples = [s for s in family.samples if self.caller.sees(s.labels["account"])]
            yield family


def _whole_runtime(statistics: Statistics) -> Iterator[Metric]:
    yield _gauge("live_scopes", "Conversations that have an actor.", value=statistics.live_scopes)
    tasks = trio.lowlevel.current_statistics().tasks_living
    yield _gauge("tasks", "Tasks on the event loop.", value=tasks)
    yield _gauge("subscribers", "Open subscriptions to the events.", value=statistics.subscribers)
    yield CounterMetricFamily("trilogue_commits", "Commits of the store.", statistics.commits)


def _traffic(statistics: Statistics) -> Sequence[Metric]:
    received = _counter("messages_received", "Counterparts' messages.", "account")
    sent = _counter("messages_sent", "Our messages, by the agent or by hand.", "account", "by")
    waits = SummaryMetricFamily(
        "trilogue_answer_seconds", "How long counterparts waited for an answer.", labels=["account"]
    )
    for account, tally in statistics.traffic.items():
        received.add_metric([account], tally.received)
        sent.add_metric([account, "agent"], tally.sent_by_agent)
        sent.add_metric([account, "hand"], tally.sent_by_hand)
        waits.add_metric([account], tally.answers, tally.answer_seconds)
    return received, sent, waits


def _work(statistics: Statistics) -> Iterator[Metric]:
    for name, meaning, label, counts in (
        ("turns", "Agents' turns, by how they ended.", "result", statistics.turns),
        ("replies", "Replies, by their final state.", "state", statistics.replies),
        ("model_tokens", "Tokens that models read and wrote.", "kind", statistics.tokens),
    ):
        family = _counter(name, meaning, "account", label)
        for labels, count in counts.items():
            family.add_metric(labels, count)
        yield family


def _state(accounts: Sequence[AccountStatus]) -> Sequence[Metric]:
    states = _gauge("listener_state", "1 for the state that a listener is in.", "account", "state")
    polls = _gauge("listener_last_poll_timestamp_seconds", "The last successful poll.", "account")
    waits = _gauge("oldest_waiting_age_seconds", "The longest wait for an agent now.", "account")
    for account in accounts:
        for state in _LISTENER_STATES:
            states.add_metric([account.name, state], account.listener.state == state)
        if account.listener.last_poll_at is not None:
            polls.add_metric([account.name], account.listener.last_poll_at)
        waits.add_metric([account.name], account.oldest_waiting_age or 0)
    return states, polls, waits


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"trilogue_{name}", meaning, labels=labels)


def _gauge(name: str, meaning: str, *labels: str, value: float | None = None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"trilogue_{name}", meaning, value, labels or None)
