from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase

Application = Callable[[dict[str, Any], Any, Any], Awaitable[None]]


class SingleHopHandler(ASGIHandler):
    """Runs all middleware and the view in one visit to a thread, not two visits for each."""

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)


def under_prefix(application: Application) -> Application:
    """Serve under WORKPLACE_URL's path, whether or not the proxy strips it."""
    prefix = settings.PATH_PREFIX

    async def prefixed(scope: dict[str, Any], receive: Any, send: Any) -> None:
        path = scope["path"]
        if not f"{path}/".startswith(f"{prefix}/"):
            path = prefix + path
        # Daphne would also take the root path from a request header.
        await application({**scope, "path": path, "root_path": prefix}, receive, send)

    return prefixed
