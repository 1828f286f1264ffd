"""Opens the report that the command line names in Chromium, on a phone's screen."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright


@contextmanager
def report_page():
    """Gives the page and a record of what was seen, which is printed at the end."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True)
        requests, errors, backgrounds, seen = [], [], set(), {}
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        yield page, seen
        seen |= {
            "images": page.locator("img").count(),
            "requests": len(requests),
            "errors": errors,
            "overflows_a_phone": page.evaluate("document.documentElement.scrollWidth > innerWidth"),
            "backgrounds": len(backgrounds),
        }
        print(json.dumps(seen))
