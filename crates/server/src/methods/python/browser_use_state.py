"""The description of a page that browser-use hands its model."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from browser_use import BrowserProfile, BrowserSession
from protocol import Launch, serve

T = TypeVar("T")


class BrowserUse:
    def __init__(self, launch: Launch) -> None:
        # The session's watchdogs must keep running between requests.
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.session = self.wait(start(launch))

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def navigate(self, url: str) -> None:
        self.wait(self.session.navigate_to(url))

    def evaluate(self, expression: str) -> str:
        tab = self.wait(self.session.get_or_create_cdp_session())
        call = tab.cdp_client.send.Runtime.evaluate(
            {"expression": expression}, session_id=tab.session_id
        )
        return str(self.wait(call)["result"]["value"])

    def render(self) -> str:
        return str(self.wait(self.session.get_state_as_text()))


async def start(launch: Launch) -> BrowserSession:
    session = BrowserSession(
        headless=True,
        executable_path=launch.executable,
        args=launch.flags,
        chromium_sandbox=launch.sandbox,
        enable_default_extensions=False,
        auto_download_pdfs=False,
        user_data_dir=None,
    )
    await session.start()
    return session


def start_on_a_blank_page() -> None:
    """Debian's Chromium would open a search engine, and `args` takes no address."""
    flags = BrowserProfile.get_args
    BrowserProfile.get_args = lambda self: [*flags(self), "about:blank"]  # type: ignore[method-assign]


start_on_a_blank_page()
serve(BrowserUse)
