"""The Workplace's style sheets as one, which keeps the first page to few requests."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import etag, require_safe

SHEETS = ["tokens", "base", "shell", "conversation", "work", "projects"]


@cache
def _joined() -> bytes:
    return b"".join(Path(str(finders.find(f"css/{name}.css"))).read_bytes() for name in SHEETS)


@require_safe
@cache_control(public=True, max_age=60)
@etag(lambda request: sha256(_joined()).hexdigest()[:16])
def joined(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_joined(), "text/css; charset=utf-8")
