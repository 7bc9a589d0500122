"""What one conversation costs, on an embedded install against the model stub.

python -m benchmarks.conversation [--turns 10] [--starts 3]
"""

import argparse
import compileall
import json
import platform
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import httpx
import psutil
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from benchmarks.harness import report
from tests.support.browser import launch_chromium, send, sign_in, transfers_of
from tests.support.processes import ROOT, Install, Stub

STUB = ("--tokens", "200", "--first-token-ms", "100", "--token-ms", "20")
PASSWORD = "benchmark password"
# Long enough for the model libraries to load, which idle memory must include.
SETTLE_SECONDS = 8
# A task queued from an animation frame runs once that frame is painted.
WATCH_PAINT = """
addEventListener("click", (event) => (window.clicked = event.timeStamp), true);
new MutationObserver((_, observer) => {
  if (!document.getElementById("draft")?.textContent.trim()) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.painted = performance.now())));
}).observe(document, { childList: true, subtree: true });
"""


def seconds_to_first_page(install: Install) -> float:
    started = time.perf_counter()
    install.start()
    with httpx.Client(trust_env=False, follow_redirects=True) as http:
        http.get(install.url).raise_for_status()
    return time.perf_counter() - started


def direct_first_token(stub: Stub) -> float:
    body = {"model": "stub", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
    started = time.perf_counter()
    with stub.http.stream("POST", "/v1/chat/completions", json=body) as response:
        next(response.iter_lines())
        return time.perf_counter() - started


def cpu_of(server: psutil.Process, turn: Callable[[], object]) -> float:
    before = sum(server.cpu_times()[:2])
    turn()
    time.sleep(0.5)  # Takes in what a page fetches after the reply.
    return sum(server.cpu_times()[:2]) - before


def api_turns(install: Install, server: psutil.Process, turns: int) -> tuple[list, list]:
    """Each opens a conversation with a Task, and hears its reply on the hub."""
    headers = {"Authorization": f"Bearer {install.command('token', 'ann').stdout.strip()}"}
    submit = f"{install.url}/api/workspaces/personal/entries/prepare-report/interactions"
    hub = f"{install.url.replace('http', 'ws')}/hubs/workplace"
    first_tokens = []
    with (
        httpx.Client(headers=headers, trust_env=False) as http,
        connect(hub, additional_headers=headers, proxy=None) as socket,
    ):

        def hear(words: str) -> None:
            while words not in str(socket.recv(30)):
                pass

        def turn() -> None:
            started = time.perf_counter()
            http.post(submit, json={"values": {"request": "Hello"}}).raise_for_status()
            hear('"MessageDelta"')
            first_tokens.append(time.perf_counter() - started)
            hear('"status":"idle"')

        join = {"type": 1, "invocationId": "1", "target": "SubscribeAsync"}
        for message in ({"protocol": "json", "version": 1}, join | {"arguments": ["personal"]}):
            socket.send(json.dumps(message) + "\x1e")
        hear('"result"')
        cpu = [cpu_of(server, turn) for _ in range(turns + 1)]
    return first_tokens[1:], cpu[1:]


def browser_turns(install: Install, server: psutil.Process, turns: int) -> tuple[list, list, list]:
    """The same turn from the Dashboard, with every fragment that the page fetches for it."""
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page()
        page.goto(install.url)
        sign_in(page, "ann", PASSWORD)
        page.add_init_script(WATCH_PAINT)
        fresh = browser.new_context(storage_state=page.context.storage_state()).new_page()
        first_page = transfers_of(fresh, install.url)
        fresh.close()
        painted = []

        def turn() -> None:
            send(page, "Hello")
            page.get_by_label("Copy the reply").wait_for()
            painted.append(page.evaluate("painted - clicked") / 1000)

        cpu = []
        for _ in range(turns + 1):
            page.goto(f"{install.url}/w/personal", wait_until="networkidle")
            cpu.append(cpu_of(server, turn))
        return cpu[1:], painted[1:], first_page


def upload_cost(install: Install, server: psutil.Process) -> tuple[float, float]:
    """The slowest answer that others get during the largest upload, and the memory it takes."""
    headers = {"Authorization": f"Bearer {install.command('token', 'ann').stdout.strip()}"}
    address = f"{install.url}/api/workspaces/personal/attachments"
    before, waits, memory = server.memory_info().rss, [], []
    with (
        tempfile.TemporaryFile() as content,
        httpx.Client(trust_env=False, timeout=60) as http,
        ThreadPoolExecutor(1) as thread,
    ):
        content.truncate(100 * 2**20)
        upload = thread.submit(http.post, address, headers=headers, files={"file": content})
        while not upload.done():
            waits.append(http.get(f"{install.url}/healthz").elapsed.total_seconds())
            memory.append(server.memory_info().rss - before)
        upload.result().raise_for_status()
    return max(waits), max(memory) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--starts", type=int, default=3)
    options = parser.parse_args()
    print(f"Python {platform.python_version()}, {psutil.cpu_count()} cores, {platform.machine()}")
    # As an installer does, so that no start is timed with the compiler in it.
    for package in ("apps", "config"):
        compileall.compile_dir(ROOT / package, quiet=1)
    stub = Stub(*STUB)
    with tempfile.TemporaryDirectory() as directory:
        installs = [Install(Path(directory, str(n)), stub.variables) for n in range(options.starts)]
        try:
            first_starts, restarts = [], []
            for install in installs:
                for samples in (first_starts, restarts):
                    samples.append(seconds_to_first_page(install))
                    install.stop()
            install.command("adduser", "ann", "--password-stdin", stdin=PASSWORD)
            server = psutil.Process(install.start().processes["serve"].pid)
            time.sleep(SETTLE_SECONDS)
            direct = median(direct_first_token(stub) for _ in range(options.turns))
            first_tokens, api_cpu = api_turns(install, server, options.turns)
            browser_cpu, painted, first_page = browser_turns(install, server, options.turns)
            memory = server.memory_info().rss / 2**20
            stall, upload_memory = upload_cost(install, server)
        finally:
            for install in installs:
                install.stop()
            stub.close()
    added = [(seconds - direct) * 1000 for seconds in first_tokens]
    met = [
        report("Added time to first token", added, "ms", 70),
        report("The same, click to paint", [(s - direct) * 1000 for s in painted], "ms", 180),
        report("First page, empty cache", [sum(first_page) / 1000], "KB", 400),
        report("The same, in requests", [len(first_page)], "", 15),
        report("Server CPU per 200-token turn, API", [s * 1000 for s in api_cpu], "ms", 175),
        report("The same, from the page", [s * 1000 for s in browser_cpu], "ms", 175),
        report("Start to first page", restarts, "s", 3.5),
        report("The same, creating the database", first_starts, "s", 3.5),
        report("Idle memory after these turns", [memory], "MiB", 260),
        report("Longest stall in a 100 MB upload", [stall * 1000], "ms", 300),
        report("Memory that it adds", [upload_memory], "MiB", 50),
    ]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
