"""Open WebUI, offline and pointed only at the stub. A turn is what its web client sends."""

import json
import os
import secrets
import subprocess
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import httpx
from playwright.sync_api import BrowserContext

from tests.support.processes import eventually, free_port, listens

_SWITCHED_OFF = [
    *["TITLE_GENERATION", "TAGS_GENERATION", "FOLLOW_UP_GENERATION", "AUTOCOMPLETE_GENERATION"],
    *["OLLAMA_API", "VERSION_UPDATE_CHECK", "EVALUATION_ARENA_MODELS", "COMMUNITY_SHARING"],
]
# Socket.IO's prefixes.
_PING, _PONG, _CONNECT, _EVENT = "2", "3", "40", "42"


@dataclass
class Client:
    http: aiohttp.ClientSession
    socket: aiohttp.ClientWebSocketResponse
    session_id: str

    async def turn(self) -> AsyncIterator[str]:
        reply_id = str(uuid.uuid4())
        async with self.http.post("/api/chat/completions", json=self._body(reply_id)) as response:
            response.raise_for_status()
        while True:
            if (frame := await self.socket.receive_str()) == _PING:
                await self.socket.send_str(_PONG)
            elif frame.startswith(_EVENT) and reply_id in frame:
                match json.loads(frame.removeprefix(_EVENT))[1]["data"]["data"]:
                    case {"type": "response.output_text.delta", "delta": text}:
                        yield text
                    case {"done": True} | {"error": _} | {"active": False}:
                        return

    def _body(self, reply_id: str) -> dict[str, object]:
        return {
            "stream": True,
            "model": "stub",
            "params": {},
            "features": {},
            "session_id": self.session_id,
            "id": reply_id,
            "message_ids": [{"model_id": "stub", "message_id": reply_id, "modelIdx": 0}],
            "parent_id": None,
            "user_message": {
                "id": str(uuid.uuid4()),
                "parentId": None,
                "childrenIds": [reply_id],
                "role": "user",
                "content": "Hello",
                "timestamp": int(time.time()),
                "models": ["stub"],
            },
        }


class OpenWebUI:
    name, new_conversation = "Open WebUI", "/"
    field, button = "#chat-input", "#send-message-button"
    reply, ending = "#response-content-container", ".copy-response-button"

    def __init__(self, environment: Path, directory: Path, stub_url: str) -> None:
        self.environment, self._directory, self._port = environment, directory, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        directory.mkdir()
        self._variables = {
            "PATH": os.environ["PATH"],
            **dict.fromkeys(["HOME", "DATA_DIR"], str(directory)),
            **dict.fromkeys(["OPENAI_API_BASE_URL", "RAG_OPENAI_API_BASE_URL"], stub_url),
            **dict.fromkeys(["OFFLINE_MODE", "DO_NOT_TRACK", "SCARF_NO_ANALYTICS"], "true"),
            **{f"ENABLE_{feature}": "false" for feature in _SWITCHED_OFF},
            "ANONYMIZED_TELEMETRY": "false",
            "BYPASS_MODEL_ACCESS_CONTROL": "true",
            "DEFAULT_MODELS": "stub",
            "OPENAI_API_KEY": "none",
            "RAG_EMBEDDING_ENGINE": "openai",
            "WEBUI_SECRET_KEY": secrets.token_hex(32),
        }

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        serve = ["serve", "--host", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen(
            [self.environment / "bin/open-webui", *serve],
            env=self._variables,
            cwd=self._directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: listens(self._port), 180)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def add_people(self, count: int) -> list[str]:
        with httpx.Client(base_url=self.url, trust_env=False, timeout=60) as http:

            def add(route: str, name: str) -> str:
                person = {"name": name, "email": f"{name}@example.com", "role": "user"}
                body = person | {"password": "benchmark password"}
                return http.post(f"/api/v1/auths/{route}", json=body).json()["token"]

            http.headers["Authorization"] = f"Bearer {add('signup', 'admin')}"
            self._tokens = [add("add", f"person-{number}") for number in range(count)]
        return self._tokens

    @asynccontextmanager
    async def connect(self, token: str) -> AsyncIterator[Client]:
        async with (
            aiohttp.ClientSession(self.url, headers={"Authorization": f"Bearer {token}"}) as http,
            http.ws_connect("/ws/socket.io/?EIO=4&transport=websocket") as socket,
        ):
            await socket.receive_str()
            await socket.send_str(_CONNECT + json.dumps({"token": token}))
            session_id = json.loads((await socket.receive_str()).removeprefix(_CONNECT))["sid"]
            await socket.send_str(_EVENT + json.dumps(["user-join", {"auth": {"token": token}}]))
            yield Client(http, socket, session_id)

    def sign_in(self, context: BrowserContext) -> None:
        context.add_init_script(f"localStorage.token = {json.dumps(self._tokens[0])}")
