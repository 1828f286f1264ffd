"""Copies a run on WebArena-Infinity to results/webarena-floors: `keep_floors.py FOLDER`.

The copy has our figures, and neither the suite's own text nor a path of the machine that ran it.
"""

import json
import sys
from pathlib import Path

source, kept = Path(sys.argv[1]), Path(__file__).parents[1] / "results/webarena-floors"
kept.mkdir(exist_ok=True)

run = json.loads((source / "run.json").read_bytes())
run["source"]["file"] = "suite.json"
run["tasks"] = [{key: task[key] for key in ("id", "hash", "tier", "note")} for task in run["tasks"]]
(kept / "run.json").write_text(json.dumps(run, indent=2) + "\n")

with (kept / "trials.jsonl").open("w") as rows:
    for line in (source / "trials.jsonl").read_text().splitlines():
        row = json.loads(line) | {"evidence": None}
        if (row["reason"] or "").startswith("the check"):
            # The rest is the verifier's message.
            row["reason"] = row["reason"].split(":")[0]
        rows.write(json.dumps(row, separators=(",", ":")) + "\n")
