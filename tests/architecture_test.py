"""Includes between the folders of src/ point one way, as the picture in docs/architecture.md has it."""
import graphlib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "src"


def allowed_uses() -> dict[str, set[str]]:
    """For each name in the picture, those to its right. A folder of the guard is named without guard/."""
    blocks = (ROOT / "docs/architecture.md").read_text().split("```")
    picture = next(block for block in blocks if "exports -> serve" in block)
    uses: dict[str, set[str]] = {}
    for line in picture.splitlines():
        columns = [re.findall(r"\w+", column) for column in line.split(":")[-1].split(">")]
        for index, names in enumerate(columns):
            for name in names:
                uses.setdefault(name, set()).update(*columns[index + 1:])
    for name in graphlib.TopologicalSorter(uses).static_order():
        uses[name] = uses[name].union(*(uses[other] for other in uses[name]))
    return uses


def part_of(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "guard" else path.parts[0]


def unit_of(path: Path) -> Path:
    """A subfolder is one unit. Beside subfolders, each pair of files is: some are below them, some above."""
    return path.parent if len(path.parts) > 2 else path.with_suffix("")


def main() -> int:
    allowed = allowed_uses()
    units: dict[Path, set[Path]] = {}
    faults = []
    for file in sorted(SOURCES.rglob("*.[ch]pp")):
        path = file.relative_to(SOURCES)
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            user, used = part_of(path), part_of(Path(name))
            if user != used and used not in allowed.get(user, ()):
                faults.append(f"src/{path} includes {name}, but the picture has no way from {user} to {used}")
            if unit_of(path) != unit_of(Path(name)):
                units.setdefault(unit_of(path), set()).add(unit_of(Path(name)))
    try:
        graphlib.TopologicalSorter(units).prepare()
    except graphlib.CycleError as error:
        faults.append("includes go round: " + " <- ".join(map(str, error.args[1])))
    print("\n".join(faults) or f"{len(units)} units, and all includes point one way")
    return 1 if faults or not units else 0


sys.exit(main())
