"""Prints docs/causes.md from rules/*.toml."""
import re
import tomllib
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

RULES = [tomllib.loads(path.read_text())
         for path in sorted((Path(__file__).resolve().parents[2] / "rules").glob("*.toml"))]
NAMES = {key: name for file in RULES for table in ("mpi", "scheduler")
         for key, name in file.get(table, {}).items()}
GPUS = {key: name for file in RULES for key, name in file.get("gpu", {}).items()}
WORDS = {word: by_gpu for file in RULES for word, by_gpu in file.get("gpu_words", {}).items()}

INTRODUCTION = """# Causes and fixes

Generated from `rules/*.toml` by `python3 tests/docs/causes_page.py`. A finding shows only the fixes for its
own MPI, version, scheduler and GPUs, and a site's [own rules](rules.md) come first. `test` has
[a few more causes](test.md#findings).
"""


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def for_any_gpu(text: str) -> str:
    def choices(match: re.Match[str]) -> str:
        *others, last = WORDS[match[1]].values()
        return f"{', '.join(others)} or {last}"
    return re.sub(r"\{gpu:(\w+)\}", choices, text)


def prose(text: str) -> str:
    """Markdown that shows the text as it is, with what stands in backticks as code."""
    pieces = text.split("`")
    pieces[::2] = [re.sub(r"([*<\[\]|$\\]|(?<!\w)_|_(?!\w))", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def conditions_of(fix: Entry) -> str:
    mpis = ", ".join(NAMES[key] for key in listed(fix.get("mpi", [])))
    versions = [f"{bound} {fix[bound]}" for bound in ("from", "before") if bound in fix]
    parts = [" ".join([mpis, *versions]).strip()]
    parts += [NAMES[key] for key in listed(fix.get("scheduler", []))]
    parts += [", ".join(GPUS[key] for key in listed(fix.get("gpu", [])))]
    parts += [f"{word} {sign.replace('|', ' or ')}" for word in ("with", "without")
              for sign in listed(fix.get(word, []))]
    parts += ["if such a variable is set"] * ("variable" in fix)
    parts += ["needs a rebuild"] * fix.get("rebuild", False)
    return "; ".join(filter(None, parts))


def causes() -> dict[str, Entry]:
    """Entries with the same id add up."""
    merged: dict[str, Entry] = {}
    for entry in (entry for file in RULES for entry in file.get("cause", [])):
        earlier = merged.get(entry["id"], {})
        merged[entry["id"]] = {**earlier, **entry, "fix": earlier.get("fix", []) + entry.get("fix", [])}
    return dict(sorted(merged.items()))


def section(name: str, cause: Entry) -> list[str]:
    lines = ["", f"## {name}", "", f"What happened: {prose(cause['summary'])}."]
    if "confirm" in cause:
        lines += ["", f"To confirm: `` {' '.join(for_any_gpu(cause['confirm']).split())} ``"]
    lines += [""] * bool(cause["fix"])
    for fix in sorted(cause["fix"], key=lambda fix: fix.get("rebuild", False)):
        conditions = conditions_of(fix)
        text = for_any_gpu(fix["text"]).replace("{variable}", "NAME=VALUE")
        lines.append(f"- {f'*{conditions}:* ' if conditions else ''}{prose(text)}")
    return lines


def page() -> str:
    lines = [INTRODUCTION, "| Cause | What happened |", "| --- | --- |"]
    lines += [f"| [`{name}`](#{name}) | {prose(cause['summary'])} |" for name, cause in causes().items()]
    lines += [line for name, cause in causes().items() for line in section(name, cause)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
