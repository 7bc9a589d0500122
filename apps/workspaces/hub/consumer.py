import asyncio
import time
import uuid
from typing import Any

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict

from apps.workspaces.events import group_name, user_group
from apps.workspaces.hub.access import Caller, identify
from apps.workspaces.hub.protocol import Kind, ProtocolError, RecordReader, record

# The official clients give up after 30 seconds of silence.
PING_SECONDS = 10
# Access can end in another process, so it is read again before an event once it is this old.
ACCESS_CHECK_SECONDS = 1
MAX_MESSAGES_PER_PING = 200
REJOIN_SECONDS = 3600


class HubConsumer(AsyncWebsocketConsumer):
    caller: Caller

    def __init__(self) -> None:
        super().__init__()
        self._reader = RecordReader()
        self._shaken_hands = False
        self._ended = False
        self._subscribed: set[str] = set()
        self._access_checked_at = 0.0
        self._joined_at = time.monotonic()
        self._messages_since_ping = 0
        self._pinger: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        caller = await database_sync_to_async(identify)(
            {name.decode(): value.decode("latin-1") for name, value in self.scope["headers"]},
            QueryDict(self.scope["query_string"]).get("access_token", ""),
            self.scope["user"],
            self.scope["session"].session_key,
        )
        if caller is None:
            await self.close()
            return
        self.caller = caller
        await self.channel_layer.group_add(user_group(caller.user.pk), self.channel_name)
        await self.accept()
        self._pinger = asyncio.create_task(self._keep_alive())

    async def disconnect(self, code: int) -> None:
        if self._pinger:
            self._pinger.cancel()
            await self.channel_layer.group_discard(
                user_group(self.caller.user.pk), self.channel_name
            )
        for workspace_id in list(self._subscribed):
            await self._leave(workspace_id)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels hops to a thread to tidy database connections first; an event needs none.
        if message["type"] == "workspace.event":
            await self._forward(message)
        else:
            await super().dispatch(message)

    async def access_changed(self, message: dict[str, Any]) -> None:
        await self._check_access()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            if text_data is None:
                raise ProtocolError("The hub reads text frames only.")
            for message in self._reader.feed(text_data):
                if not self._ended:
                    await self._handle(message)
        except ProtocolError as error:
            await self._end(str(error))

    async def _handle(self, message: dict[str, Any]) -> None:
        self._messages_since_ping += 1
        if self._messages_since_ping > MAX_MESSAGES_PER_PING:
            raise ProtocolError("Too many messages.")
        if not self._shaken_hands:
            if (message.get("protocol"), message.get("version")) not in (("json", 1), ("json", 2)):
                raise ProtocolError("The hub speaks the 'json' protocol, version 1.")
            self._shaken_hands = True
            await self.send(record({}))
        elif message.get("type") in (Kind.INVOCATION, Kind.STREAM_INVOCATION):
            outcome = await self._invoke(message.get("target"), message.get("arguments"))
            if (invocation_id := message.get("invocationId")) is not None and not self._ended:
                completion = {"type": Kind.COMPLETION, "invocationId": invocation_id}
                await self.send(record(completion | outcome))
        elif message.get("type") == Kind.CLOSE:
            self._ended = True
            await self.close()

    async def _invoke(self, target: object, arguments: object) -> dict[str, str]:
        match str(target).lower(), arguments:
            case ("subscribeasync" | "unsubscribeasync") as method, [str(workspace)]:
                workspaces = await self._check_access()
                found = [pk for pk, name in workspaces.items() if workspace in (name, pk)]
                if not found:
                    return {"error": "Workspace not found."}
                await (self._join if method == "subscribeasync" else self._leave)(found[0])
                return {"result": f"workspace:{found[0]}"}
            case _:
                return {"error": "The hub has SubscribeAsync(workspace) and UnsubscribeAsync."}

    def _groups(self, workspace_id: str) -> list[str]:
        pk = uuid.UUID(workspace_id)
        return [group_name(pk), group_name(pk, self.caller.user.pk)]

    async def _join(self, workspace_id: str) -> None:
        self._subscribed.add(workspace_id)
        for group in self._groups(workspace_id):
            await self.channel_layer.group_add(group, self.channel_name)

    async def _leave(self, workspace_id: str) -> None:
        self._subscribed.discard(workspace_id)
        for group in self._groups(workspace_id):
            await self.channel_layer.group_discard(group, self.channel_name)

    async def _forward(self, event: dict[str, Any]) -> None:
        if time.monotonic() - self._access_checked_at > ACCESS_CHECK_SECONDS:
            await self._check_access()
        if event["workspace_id"] in self._subscribed:
            await self.send(event["frame"])

    async def _check_access(self) -> dict[str, str]:
        """Leave what the caller may no longer hear, and return the Workspaces they still have."""
        self._access_checked_at = time.monotonic()
        workspaces = await sync_to_async(self.caller.workspaces)()
        for workspace_id in self._subscribed - set(workspaces or ()):
            await self._leave(workspace_id)
        if workspaces is None:
            await self._end("You are no longer signed in.")
        return workspaces or {}

    async def _keep_alive(self) -> None:
        while not self._ended:
            await asyncio.sleep(PING_SECONDS)
            self._messages_since_ping = 0
            if self._shaken_hands:
                await self.send(record({"type": Kind.PING}))
                await self._stay_joined()
            else:
                await self._end("The handshake did not arrive.")

    async def _stay_joined(self) -> None:
        """A channel layer forgets a group's members after a day."""
        if time.monotonic() - self._joined_at > REJOIN_SECONDS:
            self._joined_at = time.monotonic()
            await self.channel_layer.group_add(user_group(self.caller.user.pk), self.channel_name)
            for workspace_id in list(self._subscribed):
                await self._join(workspace_id)

    async def _end(self, reason: str) -> None:
        if not self._ended:
            self._ended = True
            envelope = {"type": Kind.CLOSE} if self._shaken_hands else {}
            await self.send(record({**envelope, "error": reason}))
            await self.close()
