"""Speaks to an MCP server, through the official SDK. The SDK is slow to import, and so is this."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from functools import cache
from pathlib import Path
from ssl import SSLContext
from typing import Any

import httpx2
import mcp_types
from mcp import Client, MCPError
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from apps.core.process import in_background
from apps.tools.definitions import Server
from apps.tools.models import Offer
from apps.tools.outcomes import Answer, NoAnswer, Unreachable

CONNECT_SECONDS = 30
MAX_TOOLS = 500
# The SDK also reports a broken connection or a proxy's error page under these.
_NOT_A_VERDICT = (
    mcp_types.CONNECTION_CLOSED,
    mcp_types.REQUEST_TIMEOUT,
    mcp_types.INTERNAL_ERROR,
    mcp_types.INVALID_REQUEST,
    mcp_types.PARSE_ERROR,
)


class Connection:
    """Belongs to one step, so a server's state never passes from one person's work to another's."""

    def __init__(self, server: Server) -> None:
        """Raises `Unreachable`."""
        self._server = server
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._opened: Future[Client] = Future()
        self._holding = in_background(self._hold_open())
        try:
            self._client = self._opened.result(CONNECT_SECONDS)
        except Exception as error:
            raise self._unreachable(error) from error

    def offers(self) -> list[Offer]:
        """Raises `Unreachable`."""
        try:
            return in_background(asyncio.wait_for(self._list(), CONNECT_SECONDS)).result()
        except Exception as error:
            raise self._unreachable(error) from error

    def call(self, name: str, arguments: Any, meta: Any, seconds: int) -> Answer:
        """Sends it once. Raises `NoAnswer` if what became of it is not known."""
        calling = self._client.session.call_tool(name, arguments, meta=meta)
        try:
            result = in_background(asyncio.wait_for(calling, seconds)).result()
        except Exception as error:
            if isinstance(error, MCPError) and error.code not in _NOT_A_VERDICT:
                return Answer(error.message, is_error=True)
            self.close()
            raise NoAnswer(type(error).__name__) from error
        return Answer(_value_of(result), bool(result.is_error))

    def close(self) -> None:
        """The SDK then ends the program, by force if it must."""
        self._holding.cancel()

    async def _hold_open(self) -> None:
        # The SDK's contexts must be entered and left by one task.
        try:
            async with AsyncExitStack() as stack:
                transport = await self._transport(stack)
                client = Client(transport, cache=None, validate_tool_results=False)
                self._opened.set_result(await stack.enter_async_context(client))
                await asyncio.Event().wait()
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(error)

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.endpoint is None:
            return stdio_client(_program(server), self._errors)
        token = server.token_env and _value_of_variable(server.token_env)
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            verify=_trusted_certificates(),
        )
        http = await stack.enter_async_context(http)
        return streamable_http_client(server.endpoint, http_client=http, max_sse_event_size=2**25)

    async def _list(self) -> list[Offer]:
        offers: list[Offer] = []
        cursor = None
        while cursor or not offers:
            page = await self._client.list_tools(cursor=cursor)
            offers += (
                {"name": t.name, "description": t.description or "", "inputSchema": t.input_schema}
                for t in page.tools
            )
            if len(offers) > MAX_TOOLS:
                raise ValueError(f"It offers more than {MAX_TOOLS} tools.")
            if not (cursor := page.next_cursor):
                break
        return offers

    def _unreachable(self, error: BaseException) -> Unreachable:
        self.close()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        timed_out = isinstance(error, TimeoutError)
        cause = f"No answer in {CONNECT_SECONDS} s." if timed_out else str(error) or repr(error)
        size = os.fstat(self._errors.fileno()).st_size
        last_words = os.pread(self._errors.fileno(), 300, max(size - 300, 0))
        return Unreachable(cause[:300], last_words.decode(errors="replace").strip())


@cache
def _trusted_certificates() -> SSLContext:
    return httpx2.create_ssl_context()


def _value_of_variable(name: str) -> str:
    if (value := os.environ.get(name)) is None:
        raise ValueError(f"The environment variable {name} is not set.")
    return value


def _program(server: Server) -> StdioServerParameters:
    command, directory = server.command or "", server.working_directory
    if directory and not Path(directory).is_dir():
        raise ValueError(f"There is no directory {directory}.")
    # Ours first, so that `python` is the one in which this install's packages are.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    wanted = str(Path(directory or "", command).absolute()) if os.sep in command else command
    if (program := shutil.which(wanted, path=search_path)) is None:
        raise ValueError(f"There is no program '{command}'.")
    named = {own: _value_of_variable(ours) for own, ours in server.environment_references.items()}
    # The SDK adds some of our variables whatever it is told, so `env` takes them out again.
    unset = [word for own in DEFAULT_INHERITED_ENV_VARS if own not in named for word in ("-u", own)]
    return StdioServerParameters(
        command="/usr/bin/env", args=[*unset, program, *server.arguments], env=named, cwd=directory
    )


def _value_of(result: mcp_types.CallToolResult) -> Any:
    value: Any = "\n".join(map(_text_of, result.content))
    if result.is_error:
        return value
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if value.lstrip().startswith(("{", "[")) else value
    match result.structured_content:
        case None:
            return value
        # The Python SDK wraps whatever is not an object.
        case {"result": inner, **others} as wrapped if not others and wrapped != value:
            return inner
    return result.structured_content


def _text_of(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return f"(Content of the type {block.type} was left out.)" if text is None else str(text)
