"""Opens a usage report in Chromium, walks its breakdown by keyboard, and prints what it saw."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 375, "height": 700})
    requests, errors, backgrounds, trail = [], [], set(), []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))

    place = page.locator(".zoom b")
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.locator(".zoom li button:focus").count():
            page.keyboard.press("Enter")
            trail.append(place.inner_text().split(":")[0])
        if not page.locator(".zoom li button").count():
            break
    calls = page.locator(".zoom li span:first-child").all_inner_texts()
    page.keyboard.press("Escape")
    trail.append(place.inner_text().split(":")[0])

    seen = {
        "requests": len(requests),
        "errors": errors,
        "images": page.locator("img").count(),
        "backgrounds": len(backgrounds),
        "overflows_a_phone": page.evaluate("document.documentElement.scrollWidth > innerWidth"),
        "headings": page.locator("h2").all_inner_texts(),
        "trail": trail,
        "calls": calls,
        "chart": page.locator(".growth").first.evaluate("chart => chart.textContent"),
    }
    print(json.dumps(seen))
