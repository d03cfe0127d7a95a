"""The console in Chromium: from a load, a key or a message until the page shows the result."""

import os
import shutil
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

import trio

from trilogue.api.signin import sign_in_link

from .shop import Shop, gist
from .texts import NEEDLE, chinese

_NO_CALLS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
# It looks before each frame, and lets the frame with the result be drawn.
_UNTIL_SHOWN = """async ([selector, text, fewest, most]) => {
  const frame = () => new Promise(requestAnimationFrame);
  for (const deadline = performance.now() + 30000; performance.now() < deadline; await frame()) {
    const all = [...document.querySelectorAll(selector)];
    const { length } = all.filter((each) => each.textContent.includes(text));
    if (length >= fewest && length <= most) return new Promise((done) => setTimeout(done));
  }
  throw new Error(`The page never showed ${selector}`);
}"""
_ROWS = "[aria-label=Conversations] a.row"


def chromium() -> str | None:
    return os.environ.get("CHROMIUM") or shutil.which("chromium")


class Browser:
    """Playwright runs its own event loop, so it is kept to one thread of its own."""

    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self._thread = thread
        self.page: Any = None

    async def do(self, action: Callable[..., Any], *arguments: Any, **more: Any) -> Any:
        return await trio.to_thread.run_sync(self._thread.submit(action, *arguments, **more).result)

    async def shows(
        self, selector: str, text: str = "", fewest: int = 1, most: int = 10**6
    ) -> None:
        await self.do(self.page.evaluate, _UNTIL_SHOWN, [selector, text, fewest, most])

    async def load(self, shop: Shop, place: str, selector: str, fewest: int = 1) -> float:
        started = perf_counter()
        await self.do(self.page.goto, f"{shop.url}/#/{place}", wait_until="commit")
        await self.shows(selector, fewest=fewest)
        return perf_counter() - started

    async def leave(self) -> None:
        """An open page would follow the events of other measurements."""
        await self.do(self.page.goto, "about:blank")


@asynccontextmanager
async def open_browser(shops: list[Shop]) -> AsyncIterator[Browser]:
    from playwright.sync_api import sync_playwright

    with ThreadPoolExecutor(1) as thread:
        browser = Browser(thread)
        playwright = await browser.do(lambda: sync_playwright().start())
        try:
            launch = playwright.chromium.launch
            program = await browser.do(launch, executable_path=chromium(), args=_NO_CALLS_HOME)
            browser.page = await browser.do(program.new_page)
            for shop in shops:
                await browser.do(browser.page.goto, sign_in_link(shop.url, shop.token))
                await browser.shows("[data-feed=live]")
            await browser.leave()
            yield browser
        finally:
            with trio.CancelScope(shield=True):
                await browser.do(playwright.stop)


async def inbox(shop: Shop, browser: Browser, size: int) -> float:
    return await browser.load(shop, "inbox", _ROWS, 50)


async def accounts(shop: Shop, browser: Browser, size: int) -> float:
    return await _go_on(shop, browser, "accounts", "section.account", size)


async def history(shop: Shop, browser: Browser, size: int) -> float:
    return await _go_on(shop, browser, "inbox/shop/long", "li.message", 50)


async def sessions(shop: Shop, browser: Browser, size: int) -> float:
    return await _go_on(shop, browser, "sessions", "ul.branches a.row", min(size, 500))


async def _go_on(shop: Shop, browser: Browser, place: str, selector: str, fewest: int) -> float:
    """From the inbox. Only the URL's fragment changes, so the console is not loaded again."""
    await inbox(shop, browser, fewest)
    await _settle(browser)
    return await browser.load(shop, place, selector, fewest)


async def search(shop: Shop, browser: Browser, size: int) -> float:
    await inbox(shop, browser, size)
    await _settle(browser)
    await browser.do(browser.page.focus, "[aria-label=Search]")
    started = perf_counter()
    await browser.do(browser.page.keyboard.insert_text, NEEDLE)
    await browser.shows(_ROWS, most=1)
    return perf_counter() - started


async def pause(shop: Shop, browser: Browser, size: int) -> float:
    await _meet(shop, browser)
    started = perf_counter()
    await browser.do(browser.page.keyboard.press, "p")
    await browser.shows("[aria-label=Conversation]", "Paused by")
    return perf_counter() - started


async def reply(shop: Shop, browser: Browser, size: int) -> float:
    await _meet(shop, browser)
    await browser.do(browser.page.fill, "textarea[aria-label=Reply]", chinese(size - 3) + "End")
    started = perf_counter()
    await browser.do(browser.page.keyboard.press, "Enter")
    await browser.shows("li.message.sent", "End")
    return perf_counter() - started


async def turn(shop: Shop, browser: Browser, size: int) -> float:
    name = await _meet(shop, browser)
    started = perf_counter()
    shop.chat.say(name, chinese(size))
    await browser.shows("li.message.ai", gist(chinese(size)))
    return perf_counter() - started


async def _meet(shop: Shop, browser: Browser) -> str:
    """Open a new conversation."""
    shop.chat.say(name := shop.new("new"), "Hello")
    await shop.chat.reply(name)
    await browser.load(shop, f"inbox/shop/{name}", "li.message", 2)
    await _settle(browser)
    return name


async def _settle(browser: Browser) -> None:
    await browser.do(browser.page.wait_for_load_state, "networkidle")
