"""The page's HTML after its scripts have run, from Playwright."""

from playwright.sync_api import sync_playwright
from protocol import Launch, serve


class Playwright:
    def __init__(self, launch: Launch) -> None:
        chromium = sync_playwright().start().chromium
        browser = chromium.launch(
            executable_path=launch.executable, args=launch.flags, chromium_sandbox=launch.sandbox
        )
        self.page = browser.new_page()

    def navigate(self, url: str) -> None:
        self.page.goto(url)

    def evaluate(self, expression: str) -> str:
        return str(self.page.evaluate(expression))

    def render(self) -> str:
        return str(self.page.content())


serve(Playwright)
