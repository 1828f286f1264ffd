"""Serves a browser over JSON lines: first how to launch it, then one request at a time."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass
class Launch:
    executable: str
    flags: list[str]
    sandbox: bool


class Browser(Protocol):
    def navigate(self, url: str) -> None: ...

    def evaluate(self, expression: str) -> str: ...

    def render(self) -> str: ...


def perform(browser: Browser, request: dict[str, str]) -> str:
    if "navigate" in request:
        browser.navigate(request["navigate"])
        return ""
    if "evaluate" in request:
        return browser.evaluate(request["evaluate"])
    return browser.render()


def serve(start: Callable[[Launch], Browser]) -> None:
    # Whatever a library or the browser prints must not land among the answers. A page may hold
    # half a surrogate pair, which is replaced.
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    browser = None
    for line in sys.stdin.buffer:
        try:
            if browser is None:
                browser = start(Launch(**json.loads(line)))
                answer = {"value": ""}
            else:
                answer = {"value": perform(browser, json.loads(line))}
        except Exception as error:  # noqa: BLE001 - the caller decides what a failure means
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer, ensure_ascii=False), file=answers, flush=True)
