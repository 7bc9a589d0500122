"""Daphne, with a limit on request bodies that acts before one is read."""

import io
import json
import re
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import daphne.server  # First, because it installs the reactor that other Twisted imports bind to.
from autobahn.exception import Disconnected
from channels.routing import get_default_application
from daphne import http_protocol
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.core.api.problems import MEDIA_TYPE, problem
from apps.core.errors import TooLarge
from apps.workspaces.hub.protocol import MAX_RECORD_CHARACTERS

# A client that is still sending sees a reset in place of the 413 if we hang up at once.
LINGER_SECONDS = 5
# For the form around an uploaded file.
MULTIPART_ALLOWANCE = 64 * 1024

_UPLOAD_LIMITS = {
    re.compile(
        rb"[^?]*/(api/workspaces/[^/?]+/(attachments|projects/[^/?]+/files)"
        rb"|console/entries/entry/\d+/upload/)(\?.*)?"
    ): settings.MAX_UPLOAD_BYTES,
    re.compile(rb"[^?]*/console/packs/pack/add/"): settings.MAX_PACK_BYTES,
}


class BoundedRequest(http_protocol.WebRequest):
    content: IO[bytes]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Twisted would parse forms on the event loop, which freezes it; Django parses them anyway.
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})
        self._received = 0
        self._refused = False
        self.spooled_body: IO[bytes] | None = None

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._check_size(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        self._check_size(self._received)
        if not self._refused:
            super().handleContentChunk(data)

    def requestReceived(self, *request_line: bytes) -> None:
        if self._refused:
            self.channel.loseConnection()
            return
        if self._received > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            # Twisted has it in a temporary file, all of which Daphne would read into memory.
            self.spooled_body, self.content = self.content, io.BytesIO()
        super().requestReceived(*request_line)

    def _check_size(self, size: int) -> None:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if size <= limit or self._refused:
            return
        detail = f"A request may hold at most {limit // 2**20} MiB."
        # The request itself learns its path only after its body.
        for route, largest in _UPLOAD_LIMITS.items():
            if route.fullmatch(self.channel._path):
                if size <= largest + MULTIPART_ALLOWANCE:
                    return
                detail = f"A file may be at most {largest // 2**20} MB."
        self._refused = True
        body = json.dumps(problem(TooLarge.status, TooLarge.code, detail))
        head = (
            f"HTTP/1.1 413 Content Too Large\r\nContent-Type: {MEDIA_TYPE}\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        self.requestHeaders.removeHeader(b"Expect")
        self.channel.transport.write((head + body).encode())
        self.channel.callLater(LINGER_SECONDS, self.channel.transport.loseConnection)


class Server(daphne.server.Server):
    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        spooled_body = getattr(protocol, "spooled_body", None)
        return super().create_application(protocol, scope | {"spooled_body": spooled_body})

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        # An event can meet a socket that has begun to close, of which its consumer hears next.
        with suppress(Disconnected):
            await super().handle_reply(protocol, message)


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so a port in use is reported at once and plainly."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise ImproperlyConfigured(f"Cannot listen on {host} port {port}: {error}") from error
    listener.setblocking(False)
    return listener


def serve_http(listener: socket.socket, *, on_ready: Callable[[], None]) -> None:
    """Blocks the main thread until SIGINT or SIGTERM."""
    reactor: Any = daphne.server.reactor

    def adopt_listener() -> None:
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        reactor.callWhenRunning(on_ready)

    # Daphne has no setting for its request class.
    http_protocol.WebRequest = BoundedRequest
    server = Server(
        get_default_application(),
        endpoints=["adopted below"],
        ready_callable=adopt_listener,
        websocket_max_message_size=4 * MAX_RECORD_CHARACTERS,
        verbosity=0,
    )
    server.endpoints = []
    # A script's background job starts with SIGINT ignored, which Twisted would leave so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    server.run()
