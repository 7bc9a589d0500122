from typing import Any

from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from apps.core.api.problems import problem
from apps.core.errors import Forbidden, Invalid, NotFound, Refusal


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.ValidationError):
        error = _as_refusal(error)
    if isinstance(error, Refusal):
        return Response(problem(error.status, error.code, str(error), error.errors), error.status)
    response = exception_handler(error, context)
    if response is not None:
        status, detail = response.status_code, response.data["detail"]
        if status == NotFound.status:
            # One answer for what is missing and what is someone else's.
            response.data = problem(status, NotFound.code, "Not found.")
        else:
            code = Forbidden.code if status == Forbidden.status else detail.code
            response.data = problem(status, code, str(detail))
    return response


def _as_refusal(error: exceptions.ValidationError) -> Invalid:
    by_field: Any = error.detail if isinstance(error.detail, dict) else {"body": error.detail}
    errors = {
        "body" if field == "non_field_errors" else field: [str(message) for message in messages]
        for field, messages in by_field.items()
    }
    return Invalid.by_field(errors)
