"""A real MCP server that writes every call to a file before it answers.

    python -m tests.support.counting_server DIRECTORY [PORT]

With a port it speaks streamable HTTP on 127.0.0.1, and otherwise stdio. Words in a call's `note`:

    HOLD    the first such call is answered only once DIRECTORY/release-<its first word> exists
    ALWAYS  with HOLD, so is every other
    DIE     the first such call ends the server, unanswered
    ERROR   every such call fails, until DIRECTORY/release-<its first word> exists
    SLOW    the answer takes a third of a second
    LARGE   the answer has two million characters

While DIRECTORY/stall exists, listing the tools waits. While DIRECTORY/edition exists, `write`
is described by its text and `extra` is not offered.
"""

import asyncio
import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

DIRECTORY = Path(sys.argv[1])
LOG = DIRECTORY / "calls.jsonl"
seen = Counter(json.loads(line)["note"] for line in LOG.open()) if LOG.exists() else Counter()


class Server(MCPServer):
    async def list_tools(self):
        while (DIRECTORY / "stall").exists():
            (DIRECTORY / "stalled").touch()
            await asyncio.sleep(0.02)
        tools = await super().list_tools()
        if not (edition := DIRECTORY / "edition").exists():
            return tools
        changed = {"description": edition.read_text()}
        kept = [tool for tool in tools if tool.name != "extra"]
        return [t.model_copy(update=changed) if t.name == "write" else t for t in kept]


server = Server("counting", log_level="CRITICAL")


def counted(name):
    async def tool(note: str, context: Context, amount: int = 0) -> dict[str, Any]:
        meta = context.request_context.meta or {}
        call = {"tool": name, "note": note, "amount": amount}
        call |= {key: meta.get(key) for key in ("idempotencyKey", "requestedBy")}
        with LOG.open("a") as log:
            log.write(json.dumps(call) + "\n")
        seen[note] += 1
        is_first, release = seen[note] == 1, DIRECTORY / f"release-{note.split()[0][:60]}"
        if "DIE" in note and is_first:
            os._exit(1)
        while "HOLD" in note and (is_first or "ALWAYS" in note) and not release.exists():
            await asyncio.sleep(0.02)
        if "SLOW" in note:
            await asyncio.sleep(1 / 3)
        if "ERROR" in note and not release.exists():
            raise ToolError("The period is closed.")
        return {"booked": "x" * 2_000_000 if "LARGE" in note else amount}

    server.tool(name, description=f"Counts a call to {name}.")(tool)


for tool_name in ("write", "read", "pay", "extra"):
    counted(tool_name)


@server.tool()
def environment() -> dict[str, Any]:
    return dict(os.environ)


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
