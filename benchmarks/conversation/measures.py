"""The same measures, in the same order, for either product."""

import asyncio
import time
from contextlib import AsyncExitStack
from statistics import median

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.conversation.product import Product
from benchmarks.conversation.turns import crowd, first_token_p95, timed_turn
from tests.support.browser import launch_chromium

Figures = dict[str, float]

TURNS, STARTS, PEOPLE, TURNS_EACH = 10, 3, 50, 4
# Long enough for libraries that load in the background, which idle memory must include.
SETTLE_SECONDS = 8
# Takes in what a client fetches, or a server stores, after the reply.
AFTERMATH_SECONDS = 0.5
# A task queued from an animation frame runs once that frame is painted.
WATCH_PAINT = """reply => {
  addEventListener("click", (event) => (window.clicked = event.timeStamp), true);
  new MutationObserver((_, observer) => {
    if (!document.querySelector(reply)?.textContent.includes("w0")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => (window.painted = performance.now())));
  }).observe(document, { childList: true, subtree: true, characterData: true });
}"""


def measure(product: Product, direct: float) -> Figures:
    """`direct` is the stub's own time to its first token."""
    files = [path.lstat() for path in product.environment.rglob("*")]
    figures: Figures = {"install": sum(file.st_blocks for file in files) * 512 / 2**20}
    try:
        figures["first start"] = _seconds_to_first_page(product)
        figures["start"] = median(_restart(product) for _ in range(STARTS))
        tokens = product.add_people(PEOPLE)
        time.sleep(SETTLE_SECONDS)
        figures |= asyncio.run(_alone(product, tokens[0], direct))
        figures |= _in_chromium(product, direct)
        figures["memory"] = psutil.Process(product.pid).memory_info().rss / 2**20
        for name, apart in [("at once", 0), ("apart", 0.08)]:
            figures |= asyncio.run(_together(product, tokens, direct, name, apart))
    finally:
        product.stop()
    return figures


def _restart(product: Product) -> float:
    product.stop()
    return _seconds_to_first_page(product)


def _seconds_to_first_page(product: Product) -> float:
    began = time.perf_counter()
    product.start()
    httpx.get(product.url, trust_env=False, follow_redirects=True, timeout=60).raise_for_status()
    return time.perf_counter() - began


def _cpu_seconds(product: Product) -> float:
    return sum(psutil.Process(product.pid).cpu_times()[:4])


async def _alone(product: Product, token: str, direct: float) -> Figures:
    waits, costs = [], []
    async with product.connect(token) as client:
        for _ in range(1 + TURNS):
            before, turn = _cpu_seconds(product), await timed_turn(client)
            assert turn.is_whole and turn.first_token, f"{product.name} failed a turn."
            await asyncio.sleep(AFTERMATH_SECONDS)
            waits.append(turn.first_token - direct)
            costs.append(_cpu_seconds(product) - before)
    return {"first token": median(waits[1:]) * 1000, "cpu": median(costs[1:]) * 1000}


async def _together(
    product: Product, tokens: list[str], direct: float, name: str, apart: float
) -> Figures:
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(product.connect(token)) for token in tokens]
        await asyncio.sleep(2)
        turns = await crowd(clients, turns_each=TURNS_EACH, seconds_apart=apart)
    failed = sum(not turn.is_whole for turn in turns)
    return {name: first_token_p95(turns) - direct, f"failed {name}": failed}


def _in_chromium(product: Product, direct: float) -> Figures:
    waits, costs = [], []
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        product.sign_in(context := browser.new_context())
        page = context.new_page()
        context.new_cdp_session(page).send("Network.clearBrowserCache")
        sizes = _transfers(product, page)
        for _ in range(1 + TURNS):
            page.goto(product.url + product.new_conversation)
            page.locator(product.field).fill("Hello")
            page.evaluate(WATCH_PAINT, product.reply)
            page.wait_for_timeout(1500)
            before = _cpu_seconds(product)
            page.locator(product.button).click()
            page.locator(product.ending).wait_for()
            page.wait_for_timeout(AFTERMATH_SECONDS * 1000)
            waits.append(page.evaluate("painted - clicked") - direct * 1000)
            costs.append(_cpu_seconds(product) - before)
    return {
        "paint": median(waits[1:]),
        "page cpu": median(costs[1:]) * 1000,
        "page size": sum(sizes) / 1000,
        "page requests": len(sizes),
    }


def _transfers(product: Product, page: Page) -> list[int]:
    """The bytes of each request until the page can be typed in, and 3 s more. A socket is one."""
    requests, sockets = [], []
    page.on("requestfinished", lambda request: requests.append(request))
    page.on("websocket", lambda socket: sockets.append(0))
    page.goto(product.url)
    page.locator(product.field).wait_for()
    page.wait_for_timeout(3000)
    sizes = [request.sizes() for request in list(requests)]
    return [size["responseBodySize"] + size["responseHeadersSize"] for size in sizes] + sockets
