"""Makes the npm package from wheels, so that both carry the very same binaries.

Usage: pack.py OUT_FOLDER WHEEL...
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# How a wheel's name ends, and Node's name for that platform.
PLATFORMS = {
    r"linux\w*_x86_64": "linux-x64",
    r"linux\w*_aarch64": "linux-arm64",
    r"macosx\w*_x86_64": "darwin-x64",
    r"macosx\w*_arm64": "darwin-arm64",
    r"win_amd64": "win32-x64",
}


def platform_of(wheel: Path) -> str:
    for ending, platform in PLATFORMS.items():
        if re.search(rf"{ending}\.whl$", wheel.name):
            return platform
    sys.exit(f"{wheel.name} is not a wheel for one of {', '.join(PLATFORMS.values())}")


def unpack_binary(wheel: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive:
        [member] = [name for name in archive.namelist() if ".data/scripts/" in name]
        binary = folder / Path(member).name
        binary.write_bytes(archive.read(member))
    binary.chmod(0o755)


def pack(out: Path, wheels: list[Path]) -> None:
    cargo = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    crate = cargo["package"] | cargo["workspace"]["package"]
    manifest = json.loads((HERE / "package.json").read_text(encoding="utf-8"))
    manifest |= {key: crate[key] for key in ["version", "description", "keywords"]}
    # npm accepts a package from a workflow only if it names that workflow's repository.
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        manifest["repository"] = {"type": "git", "url": f"git+https://github.com/{repository}.git"}
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder)
        (package / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        for file in [HERE / "agent-bench.js", ROOT / "README.md", ROOT / "LICENSE"]:
            shutil.copy(file, package)
        for wheel in wheels:
            unpack_binary(wheel, package / "binaries" / platform_of(wheel))
        out.mkdir(parents=True, exist_ok=True)
        command = ["npm", "pack", "--loglevel=error", f"--pack-destination={out.resolve()}"]
        subprocess.run(command, cwd=package, check=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    pack(Path(sys.argv[1]), [Path(wheel) for wheel in sys.argv[2:]])
