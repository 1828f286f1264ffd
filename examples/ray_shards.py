"""Spreads a run over a Ray cluster, and merges the shards.

    python ray_shards.py --shards 8 --out results/big -- --agent claude --trials 5

Every node needs agent-bench, the tools, the agent's login and any task file. --max-cost is each
shard's. The cluster is the one in RAY_ADDRESS, or else a local one.
"""

import argparse
import fcntl
import io
import os
import subprocess
import tarfile
import tempfile
import uuid
from pathlib import Path

import ray

CAP_REACHED = 3


def run_shard(program: str, run: str, shard: str, flags: list[str]) -> bytes:
    """Runs a shard and returns its folder. A retry on the same node repeats no finished trial."""
    folder = Path(tempfile.gettempdir(), f"{run}-{shard.replace('/', '-of-')}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # A dead worker's run may still be at work, and holds this lock until it is done.
    handle = os.open(folder, os.O_RDONLY)
    fcntl.flock(handle, fcntl.LOCK_EX)
    os.close(handle)

    log = folder / "log.txt"
    command = [program, "run", *flags, "--shard", shard, "--out", str(folder), "--resume"]
    with log.open("a") as output:
        # Ray signals a dead worker's process group, which would cut a paid trial short.
        status = subprocess.call(command, stdout=output, stderr=output, start_new_session=True)
    if status not in (0, CAP_REACHED):
        raise RuntimeError(f"shard {shard} failed:\n{log.read_text()[-1000:]}")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(folder, arcname=".")
    return packed.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, required=True)
    parser.add_argument("--out", required=True)
    parser.add_argument("--program", default="agent-bench")
    parser.add_argument("flags", nargs="*", help="for `agent-bench run`, after --")
    args = parser.parse_args()

    ray.init(ignore_reinit_error=True)
    # Ray retries a task whose worker died, but not one that raised: a failed login stays failed.
    task = ray.remote(max_retries=3)(run_shard)
    run = f"shards-{uuid.uuid4().hex[:8]}"
    shards = [f"{index}/{args.shards}" for index in range(1, args.shards + 1)]
    pending = [task.remote(args.program, run, shard, args.flags) for shard in shards]

    with tempfile.TemporaryDirectory() as scratch:
        folders = []
        for number, result in enumerate(pending):
            try:
                packed = ray.get(result)
            except ray.exceptions.RayError as error:
                # The others have been paid for; the report names what is missing.
                print(error)
                continue
            folders.append(str(Path(scratch, str(number))))
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(folders[-1], filter="data")
        if folders:
            subprocess.check_call([args.program, "report", *folders, "--out", args.out])
    if len(folders) < args.shards:
        raise SystemExit(f"{args.shards - len(folders)} of {args.shards} shards failed")


if __name__ == "__main__":
    main()
