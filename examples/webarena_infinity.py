"""Turns your checkout of WebArena-Infinity into a task file. See docs/suites.md.

    python3 webarena_infinity.py CHECKOUT OUT.json

The tasks call this script again, with the same Python, to serve an app and to run a verifier.
"""

import argparse
import importlib.util
import json
import os
import re
import runpy
import shutil
import socket
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).resolve()
ACTIONS = SCRIPT.with_name("webarena_infinity_actions.json")
# As in the published run of browser tools with real models.
MAX_TURNS = 80
CORRECT, WRONG, BROKEN = 0, 1, 2
# At commit 1ca7781, these verifiers pass as soon as a browser has opened the app.
DONE_FROM_THE_START = {
    "elation-patient-communication": "h4",
    "figma-slides": "e19",
    "handshake-career-exploration": "e15 m4 h17",
    "superhuman-general": "e3 e8 m9 m13 m14 h46",
    "xero-invoicing": "m20",
}
# So a trial of one is `invalid`, and costs nothing.
REFUSAL = "echo 'its verifier passes even if nothing is done'; exit 1 # on port {port}"
# An app's server hands out its whole folder, so it gets a copy without the tasks and their answers.
PRIVATE = shutil.ignore_patterns("*.py", "*.pyc", "*.md", "*-tasks", "*-tasks.json", "results")
WEB_FONT = re.compile(rb"(<link|@import)[^>\n]*https://fonts\.g[^\n>]*[>;]")


def read_tasks(app: Path) -> list[dict[str, str]]:
    file = app / "real-tasks.json"
    try:
        tasks: list[dict[str, str]] = json.loads(file.read_bytes())
        for task in tasks:
            if not (app / task["verify"]).is_file():
                sys.exit(f"{file}: {task['id']} has no verifier at {task['verify']}")
        return [
            {key: it[key] for key in ("id", "difficulty", "instruction", "verify")} for it in tasks
        ]
    except KeyError as key:
        sys.exit(f"{file}: a task has no {key}")
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"{file}: {error}")


def write_tasks(checkout: Path, out: Path) -> None:
    apps = sorted(file.parent for file in checkout.glob("apps/*/real-tasks.json"))
    if not apps:
        sys.exit(
            f"{checkout} is no checkout of WebArena-Infinity: it has no apps/*/real-tasks.json"
        )
    if not importlib.util.find_spec("requests"):
        sys.exit(f"the verifiers need `requests`: run `{sys.executable} -m pip install requests`")
    actions = json.loads(ACTIONS.read_bytes())["actions"]
    # A set-up's agent cannot read what these commands name, and so nothing in the checkout.
    again = [sys.executable, str(SCRIPT), str(checkout), "--port", "{port}"]
    tasks = []
    for app in apps:
        for theirs in read_tasks(app):
            name = f"{app.name}-{theirs['id']}"
            task: dict[str, Any] = {
                "id": name,
                "tier": theirs["difficulty"],
                "goal": theirs["instruction"],
                "url": "http://127.0.0.1:{port}/",
                "maxTurns": MAX_TURNS,
                "serve": [*again, "--serve", app.name],
                "check": [*again, "--verify", f"{app.name}/{theirs['verify']}"],
            }
            if theirs["id"].removeprefix("task_") in DONE_FROM_THE_START.get(app.name, "").split():
                task["serve"] = REFUSAL
            if name in actions:
                note = "The actions are model-written."
                task |= {"suite": "floors", "note": note, "actions": actions[name]}
            tasks.append(task)
    out.write_text(json.dumps(tasks, indent=1) + "\n")
    scripted = sum("actions" in task for task in tasks)
    print(f"{out}: {len(tasks)} tasks in {len(apps)} apps, {scripted} of them with actions")


def serve(app: Path, port: int) -> None:
    # agent-bench gives each app a temporary folder of its own, and removes it after the trial.
    public = Path(tempfile.mkdtemp(), "app")
    shutil.copytree(app, public, ignore=PRIVATE)
    # With these, a page would look different online and offline, and tell a third party of the run.
    for file in [*public.rglob("*.html"), *public.rglob("*.css")]:
        file.write_bytes(WEB_FONT.sub(b"", file.read_bytes()))

    class LoopbackSocket(socket.socket):
        """The servers ask for every interface."""

        def bind(self, address: Any) -> None:
            super().bind(("127.0.0.1", address[1]))

    setattr(socket, "socket", LoopbackSocket)  # noqa: B010
    os.chdir(public)
    sys.argv = ["server.py", "--port", str(port)]
    code = compile((app / "server.py").read_bytes(), "server.py", "exec")
    exec(code, {"__name__": "__main__", "__file__": str(public / "server.py")})  # noqa: S102


def verify(verifier: Path, port: int) -> int:
    os.environ["no_proxy"] = "127.0.0.1"
    try:
        passed, message = runpy.run_path(str(verifier))["verify"](f"http://127.0.0.1:{port}")
    except Exception:  # noqa: BLE001
        # Left to itself Python would exit with 1, and the agent would get the blame.
        traceback.print_exc()
        return BROKEN
    print(message)
    return CORRECT if passed else WRONG


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a task file for WebArena-Infinity.")
    parser.add_argument("checkout", type=Path, help="a clone of web-arena-x/webarena-infinity")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("out", type=Path, nargs="?", help="the task file to write")
    job.add_argument("--serve", metavar="APP", help="for a trial: serve this app")
    job.add_argument("--verify", metavar="FILE", help="for a trial: run this verifier")
    parser.add_argument("--port", type=int, default=8000, help="for a trial: the app's port")
    args = parser.parse_args()
    checkout = args.checkout.expanduser().resolve()
    if args.serve:
        serve(checkout / "apps" / args.serve, args.port)
    elif args.verify:
        sys.exit(verify(checkout / "apps" / args.verify, args.port))
    else:
        try:
            write_tasks(checkout, args.out)
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
