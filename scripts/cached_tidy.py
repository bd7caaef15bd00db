"""Runs clang-tidy on every file of a build, skipping those that passed before and haven't changed since.

Usage: cached_tidy.py CLANG_TIDY BUILD_FOLDER CACHE_FOLDER
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
SETTINGS = [REPO / ".clang-tidy", REPO / "tests/gpu_simulator/.clang-tidy"]


def with_project_headers(path: Path, found: set[Path]) -> set[Path]:
    if path not in found and path.exists():
        found.add(path)
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            with_project_headers(REPO / "src" / name, found)
            with_project_headers(REPO / "tests" / name, found)
            with_project_headers(REPO / "tests/gpu_simulator" / name, found)
            with_project_headers(REPO / "benchmarks" / name, found)
    return found


def check(tidy: str, build: Path, cache: Path, source: Path, commands: str) -> bool:
    # The paths of the tool and of the libraries name their pinned environments, so they stand for the versions.
    digest = hashlib.sha256((tidy + commands.replace(str(REPO), "")).encode())
    for path in sorted({*with_project_headers(source, set()), *SETTINGS}):
        digest.update(path.read_bytes().replace(bytes(REPO), b""))
    stamp = cache / digest.hexdigest()
    if stamp.exists():
        return True
    # A folder's one unit lies in the build folder, so it wouldn't find the simulator's settings by itself.
    settings = SETTINGS[1] if "gpu_simulator" in source.parts else SETTINGS[0]
    command = [tidy, "--quiet", f"--config-file={settings}", "-p", str(build), str(source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(tidy: str, build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    commands: dict[Path, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix == ".cu":  # Only nvcc understands its options.
            continue
        commands[source] = commands.get(source, "") + entry["command"]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(tidy, build, cache, source, commands[source]), commands))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
