import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from playwright.sync_api import BrowserContext

from tests.support.browser import sign_in
from tests.support.processes import Install

PASSWORD = "benchmark password"


@dataclass
class Client:
    http: aiohttp.ClientSession
    socket: aiohttp.ClientWebSocketResponse

    async def turn(self) -> AsyncIterator[str]:
        """The conversation has a Task, like the one that the demo's home page begins."""
        address = "/api/workspaces/personal/entries/prepare-report/interactions"
        async with self.http.post(address, json={"values": {"request": "Hello"}}) as response:
            response.raise_for_status()
            begun = (await response.json())["interaction"]["id"]
        while True:
            if begun not in (frame := await self.socket.receive_str()):
                continue
            event = json.loads(frame[:-1])
            match event.get("target"), event.get("arguments"):
                case "MessageDelta", [{"text": text}]:
                    yield text
                case "InteractionUpdated", [{"status": "idle" | "failed"}]:
                    return


@asynccontextmanager
async def connect(url: str, token: str) -> AsyncIterator[Client]:
    join = {"type": 1, "invocationId": "1", "target": "SubscribeAsync", "arguments": ["personal"]}
    async with (
        aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as http,
        http.ws_connect("/hubs/workplace") as socket,
    ):
        for message in ({"protocol": "json", "version": 1}, join):
            await socket.send_str(json.dumps(message) + "\x1e")
        while '"result"' not in await socket.receive_str():
            pass
        yield Client(http, socket)


class AgentWorkplace:
    name, new_conversation = "Agent Workplace", "/w/personal"
    field, button = "[data-primary]", "role=button[name=Send]"
    reply, ending = "#draft", "[data-copy=reply]"

    def __init__(self, environment: Path, directory: Path, variables: dict[str, str]) -> None:
        self.environment = environment
        self._install = Install(directory, variables, [environment / "bin/workplace"])
        self.url = self._install.url

    @property
    def pid(self) -> int:
        return self._install.processes["serve"].pid

    def start(self) -> None:
        self._install.start()

    def stop(self) -> None:
        self._install.stop()

    def add_people(self, count: int) -> list[str]:
        tokens = self._install.add_people(*(f"person-{number}" for number in range(1, count)))
        return self._install.add_people("person-0", password=PASSWORD) + tokens

    def connect(self, token: str) -> AbstractAsyncContextManager[Client]:
        return connect(self.url, token)

    def sign_in(self, context: BrowserContext) -> None:
        with context.new_page() as page:
            page.goto(self.url)
            sign_in(page, "person-0", PASSWORD)
            page.locator(self.field).wait_for()
