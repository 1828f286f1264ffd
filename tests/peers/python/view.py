"""Sorts a table of a benchmark's report, and prints what it saw."""

from report_page import report_page

with report_page() as (page, seen):
    table = page.locator("table", has_text="Answer")
    column = table.locator("th").all_text_contents().index("Tokens")
    seen["sorted"] = []
    for _ in range(2):
        table.locator("th button").nth(column).click()
        seen["sorted"].append(table.locator(f"td:nth-child({column + 1})").all_inner_texts())
    seen["title"] = page.title()
    seen["bands"] = page.locator(".growth rect").count()
