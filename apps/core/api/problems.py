"""Every API failure as Problem Details (RFC 9457)."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from django.http import JsonResponse

MEDIA_TYPE = "application/problem+json"


def problem(
    status: int, code: str, detail: str, errors: Mapping[str, Sequence[str]] | None = None
) -> dict[str, Any]:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "code": code,
    }
    return {**body, "errors": errors} if errors else body


def problem_response(status: int, code: str, detail: str) -> JsonResponse:
    """For failures that happen outside DRF."""
    return JsonResponse(problem(status, code, detail), status=status, content_type=MEDIA_TYPE)
