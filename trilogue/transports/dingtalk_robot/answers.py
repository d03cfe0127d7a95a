"""What DingTalk's answers mean. Its own error text is never passed on."""

from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import Response

BAD_CREDENTIALS = "DingTalk rejects the client id or the client secret"

_RATE_LIMITED = "DingTalk's rate limit was reached"
_RATE_CODES = (
    "send.too.fast",
    "send.byToken.tooFast",
    "too.many.group",
    "too.many.people",
    "QpsLimitForApi",
    "QpsLimitForAppkeyAndApi",
)
_NO_SUCH_PERSON = "DingTalk does not know the recipient's staff id"
# By the start of the code, the most specific first.
_REFUSALS = {
    "invalidParameter.msgParam.tooLong": "DingTalk refused the message as too long",
    "invalidParameter.robotCode": "DingTalk does not know the robot: check robot_code",
    "invalidParameter": "DingTalk refused the conversation, the recipient or the content",
    "staffId.notExisted": _NO_SUCH_PERSON,
    "token.notExisted": "DingTalk does not know the robot in this conversation",
    "bot.stopped": "The robot has been switched off on DingTalk",
    "Forbidden.AccessDenied.ApiCountLimitForOrg": "The organisation's API quota is spent",
    "Forbidden": "The DingTalk app lacks a permission, or does not allow this machine's address",
}
_LEFT_OUT: dict[str, Outcome] = {
    "invalidStaffIdList": Refused(_NO_SUCH_PERSON),
    "filteredStaffIdList": Refused("DingTalk does not let the robot write to the recipient"),
    "flowControlledStaffIdList": Retry(_RATE_LIMITED),
}
_STALE_TOKEN_ERRCODES = (40014, 42001)


def rejects_token(response: Response) -> bool:
    """It may say so under HTTP 401 or 400, or for an upload under 200."""
    body = response.loose()
    is_named = body["code"].text == "InvalidAuthentication"
    return response.status == 401 or is_named or body["errcode"].integer in _STALE_TOKEN_ERRCODES


def rejects_credentials(response: Response) -> bool:
    return response.status == 401 or response.loose()["code"].text == "invalidClientIdOrSecret"


def refusal_in(response: Response) -> Retry | Refused | None:
    """The proof, if the answer holds any, that the call did nothing."""
    if response.status >= 500:
        return None
    code = response.loose()["code"].text
    if response.status == 429 or code.endswith(_RATE_CODES):
        return Retry(_RATE_LIMITED, response.retry_after)
    if rejects_token(response):
        return Retry("DingTalk no longer takes the access token")
    for start, reason in _REFUSALS.items():
        if code.startswith(start):
            return Refused(reason)
    if response.status in (403, 404, 413):
        return Refused(f"DingTalk refused the call with HTTP {response.status}")
    return None


def describe_failure(response: Response) -> str:
    refusal = refusal_in(response)
    return refusal.reason if refusal else f"DingTalk gave no usable answer (HTTP {response.status})"


def outcome_of(response: Response) -> Outcome:
    """How a send to one group or one person ended."""
    body = response.loose()
    if response.status == 200:
        # A key comes back even if nobody got the message.
        for name, outcome in _LEFT_OUT.items():
            if body[name].elements:
                return outcome
        if key := body["processQueryKey"].text:
            return Sent(key)
    return refusal_in(response) or Unknown(describe_failure(response))


def upload_outcome(response: Response) -> str | Retry | Refused:
    """The media id. An upload shows nothing to anyone, so one in doubt may be repeated."""
    body = response.loose()
    if response.status == 200 and (media_id := body["media_id"].text):
        return media_id
    if refusal := refusal_in(response):
        return refusal
    errcode = body["errcode"].integer or 0
    # The 40000s blame the request. The rest are limits, or DingTalk being busy.
    if 40_000 <= errcode < 50_000:
        return Refused(f"DingTalk refused the file (error {errcode})")
    return Retry(f"DingTalk did not take the file (HTTP {response.status}, error {errcode})")
