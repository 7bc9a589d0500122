"""Reads a model's event stream in batches, and joins the text within each.

Waking for every token, and parsing it as an object of its own in the SDK and again in
pydantic-ai, would be most of what a reply costs the server.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, ClassVar

import httpx2

# The first words are not held back. Pauses then grow, as the text gets ahead of its reader.
FIRST_PAUSE_SECONDS = 0.1
PAUSE_SHARE_OF_ELAPSED = 0.2
LONGEST_PAUSE_SECONDS = 0.25
# Many streams share this many batches a second, so that a new request still gets its turn.
BATCHES_A_SECOND = 60
LONGEST_CROWDED_PAUSE_SECONDS = 1
# Time to read the chunks that queued up during a pause.
GATHER_SECONDS = 0.001

_EVENT_END = b"\n\n"
_DATA = b"data: "


async def read_in_batches(response: httpx2.Response) -> None:
    """An httpx response hook."""
    is_events = response.headers.get("content-type", "").startswith("text/event-stream")
    is_plain = "content-encoding" not in response.headers
    if is_events and is_plain and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _Batches(response.stream)


class _Batches(httpx2.AsyncByteStream):
    _pumps: ClassVar[set[asyncio.Task[None]]] = set()

    def __init__(self, source: httpx2.AsyncByteStream) -> None:
        self._source = source
        self._chunks: list[bytes] = []
        self._arrived = asyncio.Event()
        # While this is clear the socket is left unread, which is what saves the wake-ups.
        self._wanted = asyncio.Event()
        self._pump = asyncio.create_task(self._read_source())
        self._pump.add_done_callback(lambda _: self._arrived.set())
        self._pumps.add(self._pump)
        self._pump.add_done_callback(self._pumps.discard)

    async def _read_source(self) -> None:
        async for chunk in self._source:
            self._chunks.append(chunk)
            self._arrived.set()
            await self._wanted.wait()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        text_began, starts_whole = None, True
        while self._chunks or not self._pump.done():
            self._wanted.set()
            await self._arrived.wait()
            if text_began:
                await asyncio.sleep(GATHER_SECONDS)
            self._wanted.clear()
            if not self._pump.done():
                self._arrived.clear()
            batch, self._chunks = b"".join(self._chunks), []
            yield join_text_events(batch, starts_whole=starts_whole)
            starts_whole = batch.endswith(_EVENT_END)
            if not text_began and _holds_text(batch):
                text_began = time.monotonic()
            if text_began and not self._pump.done():
                await asyncio.sleep(self._pause(time.monotonic() - text_began))
        self._pump.result()

    def _pause(self, elapsed: float) -> float:
        alone = min(FIRST_PAUSE_SECONDS + elapsed * PAUSE_SHARE_OF_ELAPSED, LONGEST_PAUSE_SECONDS)
        return max(alone, min(len(self._pumps) / BATCHES_A_SECOND, LONGEST_CROWDED_PAUSE_SECONDS))

    async def aclose(self) -> None:
        self._pump.cancel()
        await asyncio.gather(self._pump, return_exceptions=True)
        await self._source.aclose()


def _holds_text(batch: bytes) -> bool:
    return b'"text_delta"' in batch or any(map(_text_chunk, batch.split(_EVENT_END)))


def join_text_events(batch: bytes, *, starts_whole: bool) -> bytes:
    """Joins neighbouring chat completion chunks that hold only text. All else passes as it is."""
    *whole, unfinished = batch.split(_EVENT_END)
    events: list[bytes | dict[str, Any]] = []
    for event in whole:
        chunk = _text_chunk(event) if events or starts_whole else None
        if chunk and events and isinstance(before := events[-1], dict):
            before["choices"][0]["delta"]["content"] += chunk["choices"][0]["delta"]["content"]
        else:
            events.append(chunk or event)
    written = (e if isinstance(e, bytes) else _DATA + json.dumps(e).encode() for e in events)
    return _EVENT_END.join([*written, unfinished])


def _text_chunk(event: bytes) -> dict[str, Any] | None:
    if not event.startswith(_DATA):
        return None
    with suppress(ValueError, RecursionError):
        match chunk := json.loads(event.removeprefix(_DATA)):
            case {"choices": [{"delta": {"content": str(text), **others}, **choice}]} if text:
                others.pop("role", None)
                ending = [chunk.get("usage"), chunk.get("error"), choice.get("finish_reason")]
                if not any([*others.values(), *ending]):
                    return dict(chunk)
    return None
