"""The Web API, and what its answers mean. Slack's own error text is never passed on."""

from collections.abc import Mapping
from typing import Any

from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Refused, Retry, Unknown
from trilogue.transports.http import HttpClient, Response, bearer
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Authorize, Denied, TransportError, Unauthorized

_RATE_LIMITED = "Slack's rate limit was reached"
_BAD_TOKEN = "Slack rejects the token"
_REASONS = {
    _BAD_TOKEN: (
        "not_authed invalid_auth token_revoked token_expired account_inactive"
        " not_allowed_token_type"
    ),
    "The Slack app lacks a scope that this needs": "missing_scope no_permission",
    "The bot is not in this conversation, or it is gone": (
        "channel_not_found not_in_channel is_archived thread_not_found user_not_found"
    ),
    "The bot may not write in this conversation": (
        "restricted_action restricted_action_read_only_channel restricted_action_thread_locked"
        " restricted_action_thread_only_channel restricted_action_non_threadable_channel"
        " cannot_reply_to_message cannot_dm_bot messages_tab_disabled posting_to_channel_denied"
        " ekm_access_denied access_denied team_access_not_granted"
    ),
    "Slack refuses the content": (
        "no_text msg_too_long invalid_arguments invalid_thread_ts invalid_channel"
        " invalid_metadata_format invalid_metadata_schema metadata_too_large"
    ),
    "The file is gone": "file_not_found file_deleted",
    "The workspace does not take this file": (
        "file_uploads_disabled file_uploads_except_images_disabled file_upload_size_restricted"
        " file_type_not_allowed storage_limit_reached"
    ),
}
_REFUSALS = {code: reason for reason, codes in _REASONS.items() for code in codes.split()}

Failure = Retry | Refused | Unknown


class Throttled(TransportError):
    pass


class Api:
    def __init__(self, http: HttpClient, base_url: str, token: Secret) -> None:
        self.http, self._token = http, token
        self._root = base_url.removesuffix("/api")  # Slack's SDKs write it with the path.
        self.hosts = ("slack.com", "slack-gov.com", base_url)

    @property
    def credentials(self) -> dict[str, str]:
        return bearer(self._token)

    async def call(self, method: str, **form: str) -> Response:
        """Make a call that shows nothing to anyone. Most of these take no JSON."""
        given = {name: value for name, value in form.items() if value}
        url = f"{self._root}/api/{method}"
        return await self.http.request("POST", url, form=given, headers=self.credentials)

    async def read(self, method: str, **form: str) -> Loose:
        return result_of(await self.call(method, **form))

    async def post(self, method: str, body: Mapping[str, Any], authorize: Authorize) -> Response:
        given = {name: value for name, value in body.items() if value != ""}
        headers = {**self.credentials, "content-type": "application/json; charset=utf-8"}
        url = f"{self._root}/api/{method}"
        return await self.http.request(
            "POST", url, json=given, headers=headers, authorize=authorize
        )


def failure_of(response: Response) -> Failure | None:
    body = response.loose()
    code = body["error"].text
    if response.status == 200 and body["ok"].value is True:
        return None
    if response.status == 429 or code in ("ratelimited", "rate_limited"):
        return Retry(_RATE_LIMITED, response.retry_after)
    if code in _REFUSALS and response.status < 500:
        return Refused(_REFUSALS[code])
    # After `internal_error` and its like, the work may be partly done.
    return Unknown(f"Slack did not confirm the call (HTTP {response.status})")


def result_of(response: Response) -> Loose:
    """The answer to a call that is safe to repeat. Raises `TransportError`."""
    match failure_of(response):
        case Retry(reason, delay):
            raise Throttled(reason, retry_after=delay)
        case Refused(reason):
            raise Unauthorized(reason) if reason == _BAD_TOKEN else Denied(reason)
        case Unknown(reason):
            raise TransportError(reason)
    return response.loose()


def next_cursor(answer: Loose) -> str:
    return answer["response_metadata"]["next_cursor"].text
