"""Reads and writes casebooks: files of job logs, each under a line `#### NAME: VERDICT [CAUSE]`.

What comes before the first such line describes the file. The verdict says what `mpimedic explain` must find:

    names     CAUSE first, certain or likely
    guesses   CAUSE first, possible
    finds     CAUSE first
    lists     CAUSE among the first three, and no other cause first with confidence
    suspects  CAUSE among the first three, and nothing with confidence
    unsure    nothing with confidence
    healthy   nothing
    cured     nothing, and the program printed `done`
"""
import re
from dataclasses import dataclass
from pathlib import Path

HEADER = re.compile(r"^#### (.+): (\w+)(?: ([\w-]+))?\n", re.MULTILINE)


@dataclass(frozen=True)
class Case:
    name: str
    verdict: str
    cause: str
    log: str


def read(path: Path) -> list[Case]:
    parts = HEADER.split(path.read_text(encoding="utf-8"))[1:]
    return [Case(name, verdict, cause or "", log) for name, verdict, cause, log in zip(*[iter(parts)] * 4)]


def write(path: Path, description: str, cases: list[Case]) -> None:
    texts = [f"#### {case.name}: {case.verdict} {case.cause}".rstrip() + f"\n{case.log}" for case in cases]
    path.write_text("\n".join([description + "\n", *texts]), encoding="utf-8")
