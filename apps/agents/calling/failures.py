"""Says in plain words why a model call failed, and whether trying again can help."""

from dataclasses import dataclass

from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from pydantic_ai import exceptions as errors

from apps.agents.calling.types import ModelFailure
from apps.agents.choice import ModelChoice
from apps.core.text import make_storable


class ReplyTooLong(Exception):
    pass


class EmptyReply(Exception):
    pass


@dataclass(frozen=True)
class Fault:
    code: str
    message: object
    attempts: int = 1


_BUSY = Fault("model_busy", _("The model is too busy to answer. Try again in a moment."), 6)
_BROKEN = Fault("model_error", _("The model ran into a problem. Try again in a moment."), 6)
_UNREACHABLE = Fault(
    "model_unreachable",
    _("The model could not be reached. Try again, and tell an operator if it goes on."),
    6,
)
_SLOW = Fault("model_timeout", _("The model took too long to answer. Try again."), 2)
_WRONG_KEY = Fault(
    "model_unauthorized",
    _("The model did not accept this install's key. An operator needs to correct it."),
)
_UNKNOWN_MODEL = Fault(
    "model_not_found", _("The chosen model was not found. An operator needs to correct its name.")
)
_NO_CREDIT = Fault(
    "model_quota", _("The model's account has used up its allowance. Tell an operator.")
)
_TOO_MUCH = Fault(
    "context_too_long", _("This message is too long for the model. Send a shorter one.")
)
_FILTERED = Fault("model_refused", _("The model declined to answer this request."))
_REJECTED = Fault("model_rejected", _("The model could not take this request. Tell an operator."))
_ENDLESS = Fault("reply_too_long", _("The reply grew too long and was ended. Ask for less."))
_EMPTY = Fault("empty_reply", _("The model sent an empty reply. Try again."), 2)
_MISCONFIGURED = Fault(
    "model_misconfigured", _("The model is not set up correctly. An operator needs to look at it.")
)

_BY_CLASS: list[tuple[type[Exception], Fault]] = [
    (ReplyTooLong, _ENDLESS),
    (EmptyReply, _EMPTY),
    (TimeoutError, _SLOW),
    (errors.ContentFilterError, _FILTERED),
    (errors.ModelContextWindowExceededError, _TOO_MUCH),
    (errors.ModelQuotaExceededError, _NO_CREDIT),
    (errors.ModelTimeoutError, _SLOW),
    (errors.ModelConnectionError, _UNREACHABLE),
    (errors.ModelRateLimitError, _BUSY),
    (errors.ModelOverloadedError, _BUSY),
    (errors.UserError, _MISCONFIGURED),
]
_BY_STATUS = {401: _WRONG_KEY, 403: _WRONG_KEY, 404: _UNKNOWN_MODEL, 408: _SLOW, 429: _BUSY}

EXPECTED = (errors.AgentRunError, errors.UserError, TimeoutError, ReplyTooLong, EmptyReply)


def fault_of(error: Exception) -> Fault:
    for kind, fault in _BY_CLASS:
        if isinstance(error, kind):
            return fault
    if isinstance(error, errors.ModelHTTPError) and error.status_code < 500:
        return _BY_STATUS.get(error.status_code, _REJECTED)
    return _BROKEN


def failure(error: Exception, choice: ModelChoice) -> ModelFailure:
    fault, endpoint = fault_of(error), choice.endpoint
    origin: BaseException = error
    while origin.__cause__:
        origin = origin.__cause__
    summary, quote = _summary_and_quote(error)
    cause = f"{choice.label} at {endpoint.base_url or 'its usual address'}: {summary}"
    if isinstance(error, errors.ModelConnectionError) and origin is not error:
        # Only the system's errors are safe to log. A protocol's holds the bytes that it refused.
        if isinstance(origin, OSError):
            loggable, quote = repr(origin), ""
        else:
            loggable, quote = type(origin).__name__, str(origin)
        cause += f" ({loggable})"
    if endpoint.api_key:
        # Some servers repeat the key that they refuse.
        cause, quote = (text.replace(endpoint.api_key, "[key]") for text in (cause, quote))
    cause, quote = (Truncator(make_storable(text)).chars(2000) for text in (cause, quote))
    return ModelFailure(fault.code, str(fault.message), cause, choice.label, quote)


def _summary_and_quote(error: Exception) -> tuple[str, str]:
    if not isinstance(error, errors.ModelHTTPError):
        is_theirs = isinstance(error, errors.AgentRunError)
        return (type(error).__name__, str(error)) if is_theirs else (str(error), "")
    summary = f"status_code: {error.status_code}"
    match error.body:
        case {"error": {"message": str(said)}} | {"message": str(said)} | {"error": str(said)}:
            return summary, said
    return summary, ""
