"""Times turns, of one person or of many."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median, quantiles

import aiohttp

from benchmarks.conversation.product import Client
from tests.support.processes import Stub

TOKENS = 200
STUB = ("--tokens", str(TOKENS), "--first-token-ms", "100", "--token-ms", "20")
GIVE_UP_SECONDS = 120


@dataclass
class Turn:
    # In seconds from sending.
    first_token: float | None = None
    is_whole: bool = False


async def timed_turn(client: Client) -> Turn:
    turn, text, began = Turn(), "", time.perf_counter()
    with suppress(aiohttp.ClientError, aiohttp.WSMessageTypeError, TimeoutError):
        async with asyncio.timeout(GIVE_UP_SECONDS):
            async for piece in client.turn():
                if piece and not text:
                    turn.first_token = time.perf_counter() - began
                text += piece
        turn.is_whole = text.split() == [f"w{number}" for number in range(TOKENS)]
    return turn


async def crowd(clients: Sequence[Client], *, turns_each: int, seconds_apart: float) -> list[Turn]:
    """Each person sends again as soon as their reply has ended."""

    async def converse(number: int) -> list[Turn]:
        await asyncio.sleep(number * seconds_apart)
        return [await timed_turn(clients[number]) for _ in range(turns_each)]

    everyone = await asyncio.gather(*map(converse, range(len(clients))))
    return [turn for turns in everyone for turn in turns]


def first_token_p95(turns: list[Turn]) -> float:
    """Of those that got a token."""
    return quantiles([turn.first_token for turn in turns if turn.first_token], n=20)[-1]


def direct_first_token(stub: Stub) -> float:
    body = {"model": "stub", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}

    def once() -> float:
        began = time.perf_counter()
        with stub.http.stream("POST", "/v1/chat/completions", json=body) as response:
            next(response.iter_lines())
            return time.perf_counter() - began

    return median(once() for _ in range(10))
