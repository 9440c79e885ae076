"""A run of the GPU benchmark as Markdown and as JSON."""

import dataclasses
import json
from typing import Callable

from results import GUARDED, METHODS, Cell, Comparison, Results, compare, in_bytes, title_of


def heading(results: Results) -> str:
    if results.simulated:
        return "SIMULATED driver: these times say nothing about a GPU"
    return results.hardware


def grid(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def by_method(results: Results, show: Callable[[Cell], str]) -> str:
    def text(cell: Cell) -> str:
        return show(cell) if cell.status == "ok" else cell.status

    rows = [[title_of(case), *(text(cells[case]) for cells in results.cells.values())]
            for case in results.cases]
    return grid(["Case", *(METHODS[method] for method in results.cells)], rows)


def time_of(cell: Cell) -> str:
    assert cell.microseconds is not None
    return f"{cell.microseconds:,.{1 if cell.microseconds < 100 else 0}f}"


def counts_of(cell: Cell) -> str:
    counts = cell.counts
    return f"{counts['copies']:.3g} / {counts['waits']:.3g} / {in_bytes(counts['bytes_to_host'])}"


def targets(results: Results) -> str:
    def text(found: Comparison) -> str:
        verdict = "**missed**" if found.verdict == "missed" else found.verdict
        return verdict if found.ratio is None else f"{found.ratio:.3g}, {verdict}"

    rows: dict[tuple[str, str], list[str]] = {}
    for found in compare(results):
        start = [title_of(found.case), METHODS[found.over], f"{found.at_most:g}"]
        rows.setdefault((found.case, found.over), start).append(text(found))
    guarded = [METHODS[method] for method in GUARDED if method in results.cells]
    return grid(["Case", "Time over that of", "At most", *guarded], list(rows.values()))


def reasons(results: Results) -> list[str]:
    lines = (f"- {METHODS[method]}, {cell.status}: {cell.reason}"
             for method, cells in results.cells.items() for cell in cells.values() if cell.reason)
    return list(dict.fromkeys(lines))


def as_markdown(results: Results) -> str:
    parts = [f"# {heading(results)}",
             f"`{results.command}`, with {results.mpi} as the MPI without GPU support."]
    if results.simulated:
        parts += ["## Simulated: copies / waits / bytes to the host, per message, both ends together",
                  by_method(results, counts_of), "## Simulated: microseconds on this machine's CPU"]
    else:
        parts.append("## Microseconds, median")
    parts += [by_method(results, time_of), "\n".join(reasons(results)), "## Targets",
              "Not measured: they need a real GPU." if results.simulated else targets(results)]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_json(results: Results) -> str:
    comparisons = [dataclasses.asdict(found) for found in compare(results)]
    return json.dumps({**dataclasses.asdict(results), "targets": comparisons}, indent=1) + "\n"
