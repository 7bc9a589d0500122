import asyncio
import time
from contextlib import suppress
from typing import Any

from channels.exceptions import ChannelFull
from channels.layers import InMemoryChannelLayer


class ThreadSafeLayer(InMemoryChannelLayer):
    """The in-memory layer, usable from other threads: its queues wake only their own loop."""

    def __init__(self) -> None:
        super().__init__(capacity=2000)
        self._server_loop: asyncio.AbstractEventLoop | None = None
        self._cleaned_at = 0.0

    async def group_add(self, group: str, channel: str) -> None:
        self._server_loop = asyncio.get_running_loop()
        await super().group_add(group, channel)

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        if self._server_loop and group in self.groups:
            asyncio.run_coroutine_threadsafe(self._deliver(group, message), self._server_loop)

    async def _deliver(self, group: str, message: dict[str, Any]) -> None:
        for channel in list(self.groups.get(group, ())):
            with suppress(ChannelFull):
                await self.send(channel, message)

    def _clean_expired(self) -> None:
        # The stock layer visits every socket for every message that any of them receives.
        if time.monotonic() - self._cleaned_at > 1:
            self._cleaned_at = time.monotonic()
            super()._clean_expired()
