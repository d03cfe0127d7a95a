"""Sends spans to a collector over OTLP/HTTP, from a trio task.

The SDK's own exporter would bring a thread, take headers and certificates from `OTEL_*` variables,
and outstay a shutdown's deadline.
"""

import inspect
import itertools
import re
import urllib.parse
from collections import deque

import structlog
import trio
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NoOpTracer

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.transports import TransportError
from trilogue.transports.http import HttpClient, http_url

_log = structlog.get_logger("trilogue")

_PATH = "/v1/traces"
_MOST_QUEUED = 4096
_BATCH = 64
_GATHERING = 1.0
_LONGEST_BACKOFF = 60.0
_FLUSH_WAIT = 2.0
_PASSING = (429, 502, 503, 504)  # OTLP allows a retry after these alone.
_CREDENTIAL = re.compile(r"(?i)auth|key|token|secret")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")


class Exporter(SpanProcessor):
    def __init__(self, endpoint: str, headers_env: str | None, secrets: Secrets) -> None:
        try:
            self._url = http_url(endpoint).removesuffix(_PATH) + _PATH
        except ValueError as error:
            raise TrilogueError(Code.CONFIG_INVALID, f"Bad endpoint ({error}).") from None
        self._headers = _headers(headers_env, secrets) if headers_env else {}
        self._headers["content-type"] = "application/x-protobuf"
        self._http = HttpClient()
        self._queue: deque[ReadableSpan] = deque()
        self._arrived = trio.Event()
        self._dropped = 0
        self._fault: str | None = None

    def provider(self, service_name: str) -> TracerProvider:
        """Each argument stands in for a default that the environment could change."""
        limits = dict.fromkeys(inspect.signature(SpanLimits).parameters, SpanLimits.UNSET)
        provider = TracerProvider(
            ALWAYS_ON,
            Resource({"service.name": service_name}),
            shutdown_on_exit=False,
            span_limits=SpanLimits(**limits),
            meter_provider=NoOpMeterProvider(),
        )
        if isinstance(provider.get_tracer("trilogue"), NoOpTracer):
            _log.warning("tracing is off, as OTEL_SDK_DISABLED is set")
        provider.add_span_processor(self)
        return provider

    def on_end(self, span: ReadableSpan) -> None:
        if len(self._queue) < _MOST_QUEUED:
            self._queue.append(span)
            self._arrived.set()
        else:
            self._dropped += 1

    async def run(self) -> None:
        delay = _GATHERING
        while True:
            await self._arrived.wait()
            await trio.sleep(delay)
            if await self._send_all():
                self._arrived, delay = trio.Event(), _GATHERING
                self._report_losses()
            else:
                delay = min(2 * delay, _LONGEST_BACKOFF)

    async def aclose(self) -> None:
        with trio.move_on_after(_FLUSH_WAIT, shield=True):
            await self._send_all()
        self._dropped += len(self._queue)
        self._report_losses()
        with trio.CancelScope(shield=True):
            await self._http.aclose()

    async def _send_all(self) -> bool:
        """False if the collector cannot take them now. Spans stay queued until it answers."""
        while batch := list(itertools.islice(self._queue, _BATCH)):
            body = encode_spans(batch).SerializeToString()
            try:
                answer = await self._http.request(
                    "POST", self._url, content=body, headers=self._headers, timeout=10
                )
            except TransportError as error:
                self._note_fault(str(error))
                return False
            is_taken = answer.status // 100 == 2
            self._note_fault(None if is_taken else f"HTTP {answer.status}")
            if answer.status in _PASSING:
                return False
            self._dropped += 0 if is_taken else len(batch)
            for _ in batch:
                self._queue.popleft()
        return True

    def _note_fault(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            _log.warning("the trace collector takes no spans", cause=fault)
        self._fault = fault

    def _report_losses(self) -> None:
        if self._dropped:
            _log.warning("spans were dropped", count=self._dropped)
            self._dropped = 0


def _headers(variable: str, secrets: Secrets) -> dict[str, str]:
    headers = {}
    for pair in secrets.read(variable, "the collector's headers").reveal().strip(",").split(","):
        name, _, value = (urllib.parse.unquote(part).strip() for part in pair.partition("="))
        if not (_HEADER_NAME.fullmatch(name) and value and value.isascii() and value.isprintable()):
            problem = f"The variable {variable} should hold headers as Name=value,Other=value."
            raise TrilogueError(Code.CONFIG_INVALID, problem)
        if _CREDENTIAL.search(name):
            secrets.adopt(value.rpartition(" ")[2])
        headers[name.lower()] = value
    return headers
