"""Walks the breakdown of a usage report by keyboard, and prints what it saw."""

from report_page import report_page

with report_page() as (page, seen):
    place, trail = page.locator(".zoom b"), []
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.locator(".zoom li button:focus").count():
            page.keyboard.press("Enter")
            trail.append(place.inner_text().split(":")[0])
        if page.locator(".zoom li a:focus").count():
            break
    page.keyboard.press("Enter")
    seen["opened"] = page.locator("dialog[open]").inner_text()
    page.keyboard.press("Escape")
    seen["calls"] = page.locator(".zoom li span:first-child").all_inner_texts()
    page.keyboard.press("Escape")
    seen["trail"] = [*trail, place.inner_text().split(":")[0]]
    seen["headings"] = page.locator("h2").all_inner_texts()
    seen["chart"] = page.locator(".growth").first.evaluate("chart => chart.textContent")
