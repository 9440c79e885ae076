#!/usr/bin/env python3
"""tidy.py CLANG_TIDY DATABASE CACHE: checks the files that DATABASE/files.txt lists.

A file that has passed is not checked again until it, what it includes, its command or the checks change.
"""
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent


def output_of(*words: str, folder: str | None = None) -> str:
    return subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def checks_of(tidy: str) -> list[str]:
    return [output_of(tidy, "--version"),
            output_of("git", "grep", "--untracked", "", "--", "*.clang-tidy", folder=str(SOURCE))]


def fingerprint(checks: list[str], entry: dict[str, str]) -> str:
    words = shlex.split(entry["command"])
    del words[words.index("-o"):words.index("-o") + 2]
    included = shlex.split(output_of(*words, "-M", folder=entry["directory"]).replace("\\\n", " "))[1:]
    parts = [*checks, *words[:-1],
             *(Path(entry["directory"], file).read_text(errors="replace") for file in included)]
    # The same in every clone.
    return hashlib.sha256("\0".join(parts).replace(str(SOURCE), "").encode()).hexdigest()


def passes(tidy: str, database: Path, cache: Path, checks: list[str], entry: dict[str, str]) -> bool:
    mark = cache / fingerprint(checks, entry)
    if mark.exists():
        return True
    done = subprocess.run([tidy, "--quiet", "-p", database, entry["file"]], text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout), end="", flush=True)
    if done.returncode == 0:
        mark.touch()
    return done.returncode == 0


def main() -> int:
    tidy, database, cache = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    entries = {entry["file"]: entry for entry in json.loads((database / "compile_commands.json").read_text())}
    files = [os.path.abspath(file) for file in (database / "files.txt").read_text().splitlines() if file]
    if unknown := [file for file in files if file not in entries]:
        sys.exit(f"tidy.py: this build does not compile {', '.join(unknown)}")
    checks = checks_of(tidy)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda file: passes(tidy, database, cache, checks, entries[file]), files))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
