"""Reads the README and the pages of docs/."""
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from scratch import SOURCE

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    marks: dict[str, str]  # from the NAME=VALUE after the language
    text: str

    def steps(self) -> list[tuple[str, list[str]]]:
        """Each script, with the lines of output that are shown for it."""
        if self.language != "console":
            return [(self.text, [])] if self.language == "sh" else []
        parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", self.text, flags=re.MULTILINE)
        assert not parts[0], f"{self.place}: output without a command"
        return [(script, shown.splitlines()) for script, shown in zip(parts[1::2], parts[2::2])]


def blocks_of(page: Path) -> list[Block]:
    text, blocks = page.read_text(), []
    for match in FENCE.finditer(text):
        language, *marks = match[1].split() or [""]
        line = text.count("\n", 0, match.start()) + 1
        blocks.append(Block(f"{page.name}:{line}", language, dict(mark.split("=") for mark in marks),
                            textwrap.dedent(match[2])))
    return blocks


def prose_of(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def all_blocks() -> list[Block]:
    return [block for page in PAGES for block in blocks_of(page)]
