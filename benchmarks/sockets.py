"""1,000 people's sockets while 200 of them get replies, on PostgreSQL and Redis.

python -m benchmarks.sockets
"""

import asyncio
import resource
import tempfile
import time
from contextlib import AsyncExitStack, closing
from statistics import median

import psutil

from benchmarks.conversation.ours import Client, connect
from benchmarks.conversation.turns import (
    STUB,
    Turn,
    direct_first_token,
    first_token_p95,
    timed_turn,
)
from tests.support.processes import Install, Stub, free_port
from tests.support.servers import own_services

SOCKETS, STREAMS, SECONDS_APART = 1000, 200, 0.1
# 200 tokens at this pace take 40 s, so all the streams are open together for up to 20 s.
SLOW_STUB = (*STUB, "--token-ms", "200")
SETTLE_SECONDS = 15


def usage(install: Install) -> dict[str, tuple[float, float]]:
    """Each process's CPU seconds and MiB."""
    processes = {name: psutil.Process(one.pid) for name, one in install.processes.items()}
    return {
        name: (sum(one.cpu_times()[:2]), one.memory_info().rss / 2**20)
        for name, one in processes.items()
    }


async def is_alive(client: Client) -> bool:
    if client.socket.closed:
        return False
    await client.socket.send_str('{"type":1,"invocationId":"2","target":"none"}\x1e')
    async for frame in client.socket:
        if '"invocationId"' in frame.data:
            return True
    return False


async def listen(client: Client) -> None:
    """A socket has to be read for the server's pings to be answered."""
    async for _frame in client.socket:
        pass


async def most_streams(stub: Stub, until: asyncio.Future[list[Turn]]) -> int:
    most = 0
    while not until.done():
        most = max(most, (await asyncio.to_thread(stub.states, "Hello")).count("open"))
        await asyncio.sleep(2)
    return most


async def load(install: Install, stub: Stub, urls: list[str], tokens: list[str]) -> bool:
    direct = direct_first_token(stub)
    async with AsyncExitStack() as stack:
        idle, clients, listening = usage(install), [], []
        for number, token in enumerate(tokens):
            clients.append(await stack.enter_async_context(connect(urls[number % 2], token)))
            listening.append(asyncio.create_task(listen(clients[-1])))

        async def converse(number: int) -> Turn:
            await asyncio.sleep(number * SECONDS_APART)
            listening[number].cancel()
            await asyncio.wait([listening[number]])
            turn = await timed_turn(clients[number])
            listening[number] = asyncio.create_task(listen(clients[number]))
            return turn

        before, replies = usage(install), asyncio.gather(*map(converse, range(STREAMS)))
        streams, turns = await most_streams(stub, replies), await replies
        after = usage(install)
        for task in listening:
            task.cancel()
        await asyncio.wait(listening)
        alive = sum(await asyncio.gather(*map(is_alive, clients)))
    whole = sum(turn.is_whole for turn in turns)
    middle = median(turn.first_token for turn in turns if turn.first_token) - direct
    print(f"{alive} of {SOCKETS} sockets answer at the end")
    print(f"{streams} streams open together, {whole} of {STREAMS} replies whole")
    print(f"{install.log.count('not renewed in time')} leases lapsed")
    print(f"Added time to first token: {middle:.2f} s, p95 {first_token_p95(turns) - direct:.2f} s")
    for name, (seconds, size) in after.items():
        sizes = (
            f"{idle[name][1]:.0f} MiB idle, {before[name][1]:.0f} with sockets, {size:.0f} after"
        )
        print(f"{name}: {seconds - before[name][0]:.1f} s of CPU; {sizes}")
    return (alive, streams, whole) == (SOCKETS, STREAMS, STREAMS)


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        own_services() as (variables, _services),
        closing(Stub(*SLOW_STUB)) as stub,
        tempfile.TemporaryDirectory() as directory,
    ):
        install, second_port = Install(directory, variables | stub.variables), free_port()
        tokens = install.add_people(*(f"person-{number}" for number in range(SOCKETS)))
        urls = [install.url, f"http://127.0.0.1:{second_port}"]
        try:
            install.start().launch("web 2", "web", "--port", second_port)
            install.launch("worker 2", "worker")
            time.sleep(SETTLE_SECONDS)
            raise SystemExit(not asyncio.run(load(install, stub, urls, tokens)))
        finally:
            install.stop()


if __name__ == "__main__":
    main()
