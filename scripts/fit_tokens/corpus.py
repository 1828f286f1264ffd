"""Gathers texts to fit the estimator on, as CORPUS/{train,test}/KIND/NAME.txt.

Everything from one site, manual page, catalogue or folder falls on the same side of the split.
"""

# mypy: disable-error-code="import-untyped, import-not-found"

import argparse
import gettext
import gzip
import json
import random
import string
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Text(NamedTuple):
    kind: str
    origin: str
    body: str


class Page(NamedTuple):
    site: str
    html: str
    gold: str


def read_pages(tasks: Path) -> Iterator[Page]:
    for task in json.loads(tasks.read_text()):
        html = gzip.decompress((tasks.parent / task["file"]).read_bytes())
        site = (urlsplit(task.get("source") or "").hostname or task["id"]).removeprefix("www.")
        yield Page(site, html.decode(errors="replace"), task.get("content") or "")


def pages(tasks: Path) -> Iterator[Text]:
    """Each page as HTML, as its gold text, as Markdown and as two text browsers show it."""
    from html2text import html2text

    browsers = {
        "lynx": "lynx -dump -stdin -assume_charset=utf-8 -display_charset=utf-8",
        "w3m": "w3m -dump -T text/html -I utf-8 -O utf-8",
    }
    for number, page in enumerate(read_pages(tasks)):
        yield Text("html", page.site, page.html)
        yield Text("prose", page.site, page.gold)
        if number % 2:
            yield Text("markdown", page.site, html2text(page.html, f"https://{page.site}", 0))
        # Without a base, lynx lists every relative link as a temporary file.
        based = f'<base href="https://{page.site}/">{page.html}'.encode()
        for kind, command in browsers.items():
            shown = subprocess.run(command.split(), input=based, capture_output=True, check=False)
            yield Text(kind, page.site, shown.stdout.decode(errors="replace"))


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def snapshots(tasks: Path) -> Iterator[Text]:
    """What Playwright MCP returns for every third page, served on loopback."""
    with tempfile.TemporaryDirectory() as folder:
        site = ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder))
        threading.Thread(target=site.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{site.server_port}"
        command = [
            "agent-bench",
            "serve",
            "--method=playwright-mcp",
            "--call-timeout=8",
        ]
        command += [
            f"--allow-host={host}",
            "--allowed-only",
            f"--ledger={folder}/ledger",
        ]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:

            def ask(method: str, **params: Any) -> Any:
                assert server.stdin and server.stdout
                request = {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": method,
                    "params": params,
                }
                print(json.dumps(request), file=server.stdin, flush=True)
                return next(m for m in map(json.loads, server.stdout) if "id" in m)["result"]

            client = {"name": "corpus", "version": "1"}
            ask(
                "initialize",
                protocolVersion="2025-06-18",
                capabilities={},
                clientInfo=client,
            )
            for number, page in enumerate(list(read_pages(tasks))[::3]):
                Path(folder, f"{number}.html").write_text(page.html, encoding="utf-8-sig")
                arguments = {"url": f"http://{host}/{number}.html"}
                result = ask("tools/call", name="browser_navigate", arguments=arguments)
                if not result.get("isError"):
                    yield Text("snapshot", page.site, result["content"][0]["text"])


def languages(locales: Path) -> Iterator[Text]:
    """The translations in message catalogues, apart from the lists of names in iso-codes."""
    for path in sorted(locales.glob("*/LC_MESSAGES/*.mo")):
        language = path.parts[-3]
        if path.stem.startswith("iso") or language.startswith("en"):
            continue
        try:
            with path.open("rb") as file:
                catalogue = vars(gettext.GNUTranslations(file))["_catalog"]
        except (ValueError, LookupError):
            continue
        kind = {"zh": "chinese", "ja": "japanese", "ko": "korean"}.get(language.split("_")[0])
        if kind or zlib.crc32(f"{language}/{path.stem}".encode()) % 4 == 0:
            body = "\n".join(text for key, text in catalogue.items() if key)
            yield Text(kind or "other-languages", path.stem, body)


def code(root: Path) -> Iterator[Text]:
    """A sample of the source and JSON files below a folder."""
    for suffix in ("py", "rs", "js", "ts", "c", "json"):
        paths = sorted(path for path in root.rglob(f"*.{suffix}") if path.is_file())
        for path in random.Random(1).sample(paths, min(len(paths), 80)):
            kind = "json" if suffix == "json" else "code"
            yield Text(kind, path.relative_to(root).parts[0], path.read_text(errors="replace"))


def shell(root: Path) -> Iterator[Text]:
    """What a coding agent's commands print, in a sample of the folders below one."""
    commands = {
        "listing": ["ls -la", "find $PWD | head -200", "wc * | head -200", "sha1sum * | head -40"],
        "search": ["grep -rIn -m3 error . | head -200", "grep -rIn -m2 -A3 return . | head -200"],
        "numbered": [
            'cat -n "$1"',
            """awk '{ printf "%6d→%s\\n", NR, $0 }' "$1" """,
            """awk '{ printf "%d\\t%s\\n", NR, $0 }' "$1" """,
        ],
        "diff": ['sed -e 9~17d -e 5~23p "$1" | diff -u "$1" -'],
        "tabs": ['unexpand -t4 --first-only "$1"', 'unexpand -t4 --first-only "$1" | cat -n'],
        "file": ['cat "$1"'],
    }
    suffixes = (".py", ".rs", ".js", ".ts", ".c", ".md", ".toml", ".yml", ".sh", ".log", ".txt")
    paths = sorted(path for path in root.rglob("*") if path.suffix in suffixes and path.is_file())
    dice = random.Random(1)
    for kind, choices in commands.items():
        for path in dice.sample(paths, min(len(paths), 150)):
            command = ["sh", "-c", dice.choice(choices), "sh", path.name]
            shown = subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
            origin = path.relative_to(root).parts[0]
            yield Text(f"shell-{kind}", origin, shown.stdout.decode(errors="replace"))


def terminal(root: Path) -> Iterator[Text]:
    """What programs draw on a terminal, around the names of the files below a folder."""
    dice = random.Random(1)

    def tree(path: Path) -> str:
        indent = dice.choice(["│\xa0\xa0 ", "│   ", "│   ", "    "])
        return indent * (len(path.parts) - 1) + dice.choice(["├── ", "├── ", "└── "]) + path.name

    def table(path: Path) -> str:
        rule = f"\n├{'─' * 32}┼{'─' * 8}┤" if dice.random() < 0.2 else ""
        return f"│ {path.name:30} │ {dice.randint(0, 9999):6} │{rule}"

    def checks(path: Path) -> str:
        return f"  {dice.choice('✓✓✓✔✗×•→⚠✅❌')} {path.stem} ({dice.randint(1, 900)}ms)"

    def colours(path: Path) -> str:
        return f"\x1b[{dice.choice([1, 2, 31, 32, 33, 36])}m{path.stem}\x1b[0m {path}"

    def spinner(path: Path) -> str:
        frames = dice.choices("⠋⠙⠹⠸⠼⠴⠦⠧⣾⣽⣻⢿⡿⣟", k=dice.randint(1, 4))
        return dice.choice(["\r", "\b", "\x1b[1G\x1b[0K"]).join(frames) + f" {path.stem}"

    for folder in sorted(path for path in root.iterdir() if path.is_dir())[:150]:
        paths = sorted(path.relative_to(folder) for path in folder.rglob("*"))[:300]
        draw = dice.choice([tree, tree, table, checks, colours, spinner])
        yield Text("terminal", folder.name, "\n".join(map(draw, paths)))


def noise(_: Path) -> Iterator[Text]:
    """What pages hold too seldom to learn from: keys, emoji, rare letters and long runs."""
    dice = random.Random(1)
    spans = [
        (0x21, 0x7E),
        (0xA1, 0x24F),
        (0x2190, 0x27BF),
        (0x4E00, 0x9FFF),
        (0x1F300, 0x1F64F),
    ]
    alphabets = ["".join(map(chr, range(*span))) for span in spans]
    alphabets += [
        string.ascii_lowercase,
        string.ascii_letters + string.digits,
        "0123456789abcdef",
    ]
    runs = string.punctuation + string.ascii_letters + "0 \t\n\xa0─━═█…"
    for number in range(90):
        if number % 3:
            alphabet = dice.choice(alphabets)
            words = ["".join(dice.choices(alphabet, k=dice.randint(1, 30))) for _ in range(200)]
        else:
            words = [f"x {dice.choice(runs) * int(2 ** dice.uniform(1, 8))}" for _ in range(400)]
        yield Text("noise", str(number), " ".join(words))


def main() -> None:
    kinds = (pages, snapshots, languages, code, shell, terminal, noise)
    sources = {source.__name__: source for source in kinds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("source", choices=sources)
    parser.add_argument("path", type=Path, nargs="?", help="a page-task file, or a folder")
    args = parser.parse_args()
    for text in sources[args.source](args.path):
        if len(text.body) >= 300:
            side = "test" if zlib.crc32(text.origin.encode()) % 10 < 3 else "train"
            body = text.body.encode()
            path = args.corpus / side / text.kind / f"{text.origin}-{zlib.crc32(body):08x}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)


if __name__ == "__main__":
    main()
