"""Has Playwright record a page in each of its three forms. Usage: record_har.py URL"""

import os
import shutil
import sys

from playwright.sync_api import sync_playwright

FORMS = {"embed/site.har": "embed", "attach/site.har": "attach", "site.zip": "attach"}

with sync_playwright() as playwright:
    chromium = os.environ.get("CHROMIUM_BIN") or shutil.which("chromium")
    # It reaches nothing but loopback.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    browser = playwright.chromium.launch(executable_path=chromium, args=flags)
    for path, content in FORMS.items():
        context = browser.new_context(record_har_path=path, record_har_content=content)
        for url in sys.argv[1:]:
            context.new_page().goto(url, wait_until="networkidle")
        context.close()
