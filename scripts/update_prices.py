"""Writes the built-in price table from the one that LiteLLM maintains.

It downloads LiteLLM's wheel with pip, and reads one file in it. Nothing is installed or run.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

FOLDER = Path(__file__).parent.parent / "crates/usage/src/accounting/prices"
TABLE_IN_WHEEL = "litellm/model_prices_and_context_window_backup.json"
# Our name for each rate, and LiteLLM's.
RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}
# Our name for each service tier, and the ending of LiteLLM's rates for it.
TIERS = {"priority": "priority", "ultrafast": "ultrafast", "flex": "flex", "batch": "batches"}
# Models that no coding agent runs on.
LEFT_OUT = re.compile(r"^ft:|audio|search-(preview|api)|^gpt-3\.5|^claude(-instant|$)|/")
# The other makers whose models these agents use: LiteLLM's provider, and how its own models begin.
# It lists resellers too, at other prices. Where two have a model, the later counts.
MAKERS: list[tuple[str, str | tuple[str, ...]]] = [
    # OpenCode's own service has some that LiteLLM lists under no maker.
    ("opencode_go", ("deepseek-", "hy", "longcat-", "minimax-", "step-")),
    ("vertex_ai", "gemini-"),
    ("gemini", "gemini-"),
    ("vertex_ai-moonshot_models", "kimi-"),
    ("moonshot", "kimi-"),
    ("deepseek", "deepseek-"),
    ("zai", "glm-"),
    ("dashscope", "qwen"),
    ("minimax", "minimax-"),
    ("xai", "grok-"),
    ("meta", "muse-"),
    ("mistral", ("codestral-", "devstral-", "mistral-large", "mistral-medium", "mistral-vibe")),
    ("xiaomi_mimo", "mimo-"),
]
NOT_FOR_CODE = re.compile(r"image|tts|live|omni|robotics|computer-use|gemma|-vl-|vision|beta|-exp")
SNAPSHOT = re.compile(r"([-@]20\d\d-?\d\d-?\d\d)?(-v\d+(:\d+)?)?$")


def download(version: str | None) -> tuple[str, dict[str, Entry]]:
    """LiteLLM's version and its table."""
    with tempfile.TemporaryDirectory() as folder:
        wanted = f"litellm=={version}" if version else "litellm"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--only-binary=:all:", "--dest", folder, wanted], check=True)
        [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            return wheel.name.split("-")[1], json.loads(archive.read(TABLE_IN_WHEEL))


def models(table: dict[str, Entry]) -> dict[str, Entry]:
    """Anthropic's and OpenAI's models, named as `canonical` in model_names.rs names them."""
    priced = {
        key: entry
        for key, entry in sorted(table.items())
        if entry.get("mode") in ("chat", "responses") and entry.get(RATES["input"])
    }
    # Retired Claude models are listed under Bedrock alone, at Anthropic's own prices. Where a
    # model has several snapshots, the newest comes last and so counts.
    found = {
        re.sub(r"^claude-([\d-]+)-([a-z]+)$", r"claude-\2-\1", SNAPSHOT.sub("", name)): entry
        for key, entry in priced.items()
        if (name := key.removeprefix("anthropic.")) != key
    }
    own = {k: e for k, e in priced.items() if e["litellm_provider"] in ("anthropic", "openai")}
    for key, entry in own.items():
        model = own.get(SNAPSHOT.sub("", key))
        if model is entry or model is None or rates(key, model) != rates(key, entry):
            found[key] = entry
    return {name: entry for name, entry in found.items() if not LEFT_OUT.search(name)}


def other_models(table: dict[str, Entry]) -> dict[str, Entry]:
    """Those of `MAKERS`, at their makers' prices."""
    found = {}
    for provider, start in MAKERS:
        for key, listed in sorted(table.items()):
            name = key.rpartition("/")[2].lower().removesuffix("-maas")
            entry = with_tiers(listed)
            if (
                entry.get("litellm_provider") == provider
                and entry.get("mode") == "chat"
                and name.startswith(start)
                and not (NOT_FOR_CODE.search(name) or SNAPSHOT.sub("", name) != name)
                and entry.get(RATES["input"])
            ):
                # Where writing to the cache costs nothing extra, some are listed with a rate of 0.
                found[name] = {key: value for key, value in entry.items() if value != 0}
    return found


def with_tiers(entry: Entry) -> Entry:
    """Qwen's rates are a list by the prompt's length. This spells them as all others are."""
    flat = dict(entry)
    for tier in entry.get("tiered_pricing", []):
        start = int(tier.get("range", [0])[0])
        ending = f"_above_{start // 1000}k_tokens" if start else ""
        flat |= {key + ending: tier[key] for key in RATES.values() if key in tier}
    return flat


def off_peak(entry: Entry) -> Entry | None:
    """The factor on all rates, and the hours since Monday 00:00 UTC in which it holds."""
    cheaper = entry.get("off_peak_pricing", {})
    if "windows" not in cheaper:
        return None
    [factor] = {round(cheaper[key] / entry[key], 3) for key in RATES.values() if key in cheaper}
    hours = []
    for window in cheaper["windows"]:
        spans = window["hours_utc"]
        for span in [spans] if isinstance(spans, str) else spans:
            start, end = (int(time.removesuffix(":00")) for time in span.split("-"))
            days = [24 * (day - 1) for day in window["weekdays"]]
            hours += [[day + start, day + (end or 24)] for day in days]
    return {"factor": factor, "hours": sorted(hours)}


def rates(name: str, entry: Entry, ending: str = "") -> dict[str, float]:
    """Dollars per million tokens."""
    found = {
        ours: round(entry[theirs + ending] * 1e6, 6)
        for ours, theirs in RATES.items()
        if theirs + ending in entry
    }
    if "cache_read" in found:
        # Most models write to the cache at no extra charge.
        found.setdefault("cache_write", found["input"])
        if name.startswith("claude"):
            found.setdefault("cache_write_1h", 2 * found["input"])
    return found


def multipliers(entry: Entry) -> dict[str, float]:
    """A tier whose input and output rates rise by different factors is left out."""
    special = entry.get("provider_specific_entry", {})
    found = {name: special[name] for name in ("fast", "us") if name in special}
    for tier, ending in TIERS.items():
        keys = [RATES["input"], RATES["output"]]
        factors = {round(entry.get(f"{key}_{ending}", 0) / entry[key], 3) for key in keys}
        if len(factors) == 1 and 0 not in factors:
            found[tier] = factors.pop()
    return found


def fields(name: str, entry: Entry) -> Entry:
    """A model's entry in our format."""
    tiers = (re.fullmatch(rf"{RATES['input']}(_above_(\d+)k_tokens)", key) for key in entry)
    return {
        **rates(name, entry),
        "above": {f"{tier[2]}000": rates(name, entry, tier[1]) for tier in tiers if tier},
        "search": entry.get("search_context_cost_per_query", {}).get("search_context_size_medium"),
        "window": entry.get("max_input_tokens"),
        "multipliers": multipliers(entry),
        "off_peak": off_peak(entry),
    }


def add(listed: dict[str, Entry], name: str, addition: Entry) -> None:
    note = f"With an addition of {addition.pop('date')}: {addition.pop('source')}."
    known = listed.get(name, {})
    factors = addition.get("multipliers", {}) | known.get("multipliers", {})
    completed = addition | known | {"multipliers": factors}
    if completed == known:
        print(f"LiteLLM now has all that additions.toml says of {name}")
    else:
        listed[name] = completed | {"note": note}


def section(name: str, model: Entry) -> str:
    def inline(values: dict[str, float]) -> str:
        return "{ " + ", ".join(f"{key} = {value}" for key, value in values.items()) + " }"

    lines = [f"# {model['note']}"] if "note" in model else []
    lines.append(f'["{name}"]')
    keys = [*RATES, "search", "window"]
    lines += [f"{key} = {model[key]}" for key in keys if model.get(key) is not None]
    lines += [f"above.{size} = {inline(tier)}" for size, tier in model.get("above", {}).items()]
    if model["multipliers"]:
        lines.append(f"multipliers = {inline(model['multipliers'])}")
    if model.get("off_peak"):
        lines.append(f"off_peak = {inline(model['off_peak'])}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", nargs="?", help="of LiteLLM; the newest by default")
    version, table = download(parser.parse_args().version)
    found = models(table) | other_models(table)
    listed = {name: fields(name, entry) for name, entry in found.items()}
    for name, addition in tomllib.loads((FOLDER / "additions.toml").read_text()).items():
        add(listed, name, addition)
    header = (
        f"# Made by scripts/update_prices.py on {datetime.now(UTC).date()}, from additions.toml\n"
        f"# and the table in LiteLLM {version} (MIT licence). docs/prices.md explains the fields."
    )
    sections = [section(name, listed[name]) for name in sorted(listed)]
    (FOLDER / "table.toml").write_text("\n\n".join([header, *sections]) + "\n")
    print(f"{len(listed)} models, with LiteLLM {version}")


if __name__ == "__main__":
    main()
