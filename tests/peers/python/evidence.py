"""Uses a report on a phone, by touch and by keyboard, and then prints it.

Each argument after the report is the text or the label of a link to a panel.
"""

import io
import sys
import unicodedata

from pypdf import PdfReader
from report_page import report_page

OFF_SCREEN = """() => [...document.querySelectorAll("td, th, pre, small")].filter((it) => {
    const { left, right } = it.getBoundingClientRect();
    return it.checkVisibility() && (left < 0 || right > innerWidth);
}).length"""
TO_PRINT = "td, th, .legend li, .dates li, .calls li, h2, h3, p"


def letters(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text)))


with report_page() as (page, seen):
    panel = page.locator("dialog[open]")
    seen |= {"panels": [], "files": [], "off_screen": page.evaluate(OFF_SCREEN)}
    for name in sys.argv[2:]:
        link = page.locator("main").get_by_role("link", name=name).first
        link.tap()
        shown = panel.inner_text()
        seen["panels"].append(" ".join(shown.split()))
        seen["files"] += panel.locator("a:not([href^='#'])").evaluate_all(
            "all => all.map(it => it.href)"
        )
        seen["off_screen"] += page.evaluate(OFF_SCREEN)
        panel.get_by_role("button", name="Close").tap()
        assert panel.count() == 0

        link.focus()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert panel.inner_text() == shown
        page.keyboard.press("Escape")
        assert panel.count() == 0 and link.evaluate("it => it === document.activeElement")

    headings = page.locator("main h2")
    page.get_by_text("Contents", exact=True).tap()
    assert page.locator(".contents a").all_inner_texts() == headings.all_inner_texts()
    page.locator(".contents a").last.tap()
    assert 0 <= headings.last.bounding_box()["y"] < 700

    for bar in page.locator("main .bars svg").all()[:1]:
        bar.tap()
    seen["tip"] = page.locator("output").all_inner_texts()
    seen["totals"] = []
    for table in page.locator("main table:has(tfoot)").all():
        table.locator("th button").last.tap()
        seen["totals"].append(table.locator("tr:last-child td:first-child").last.inner_text())
    first_picture = page.locator(".lead + figure .changes > :not(svg)")
    seen["picture"] = first_picture.all_inner_texts()
    seen["intervals"] = page.locator(".changes .interval").count()

    texts = page.locator(TO_PRINT).all_text_contents()
    texts += [
        line for text in page.locator("pre").all_text_contents() for line in text.splitlines()
    ]
    pages = PdfReader(io.BytesIO(page.pdf())).pages
    printed = letters("".join(sheet.extract_text() for sheet in pages))
    seen["unprinted"] = [text for text in texts if letters(text) not in printed]
    seen["prints_colours"] = (
        page.evaluate("getComputedStyle(document.body).printColorAdjust") == "exact"
    )
