"""The table of a comparison or sweep in a terminal."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from ldpnet.accounting.guarantee import Guarantee
from ldpnet.store.studies import Finding, StudyFolder
from ldpnet.views import text
from ldpnet.views.privacy import conditions

STYLES: dict[str, Callable[[float], str]] = {
    "accuracy": text.percent,
    "own_accuracy": text.percent,
    "personal_accuracy": text.percent,
    "rmse": text.number,
    "gap": text.number,
    "rounds_to_gap": text.number,
}


TITLES = {"target_delta": "target δ", "bit_budget": "bits"}


def _known(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _added(row: Mapping[str, Any]) -> list[str]:
    """The columns of the metrics that the config adds."""
    return [name for name in row if name.startswith("metric ") and f"{name}_high" in row]


def _seeds(row: Mapping[str, Any]) -> str:
    mishaps = (f"{row[name]} {name}" for name in ("diverged", "failed") if row.get(name))
    return ", ".join([str(row["seeds"]), *mishaps])


def _bad_news(rows: Sequence[Mapping[str, Any]]) -> Iterator[Text]:
    done, failed, diverged = (
        sum(row.get(name) or 0 for row in rows) for name in ("seeds", "failed", "diverged")
    )
    if diverged:
        yield Text(f"{diverged:,} of {done + failed:,} runs diverged, and they are in the means.", "bold red")
    if failed:
        yield Text(f"{failed:,} of {done + failed:,} runs failed, and the means leave them out.", "bold red")
    for error in dict.fromkeys(row["error"] for row in rows if row["error"]):
        yield Text(text.safe(f"Failed: {error}"), "red")


def study_cells(findings: Sequence[Finding]) -> tuple[list[str], list[list[str]]]:
    """Titles and rows of text."""
    rows: list[Mapping[str, Any]] = [finding.row for finding in findings]
    labels = [name for name in findings[0].labels if any(_known(row[name]) for row in rows)]
    styles = STYLES | dict.fromkeys((name for row in rows for name in _added(row)), text.number)
    measures = [name for name in styles if any(_known(row.get(name)) for row in rows)]

    def measured(row: Mapping[str, Any], name: str) -> str:
        if not _known(row.get(name)):
            return "–"
        margin = f" ± {styles[name](row[f'{name}_high'] - row[name])}" if _known(row[f"{name}_high"]) else ""
        return styles[name](row[name]) + margin

    titles = [TITLES.get(name, name.removeprefix("set ")) for name in labels]
    cells = [
        [
            *(text.safe(row[name]) if _known(row[name]) else "–" for name in labels),
            text.delta(row["delta"]),
            *(measured(row, name) for name in measures),
            text.size(row["bits"] / 8) if _known(row["bits"]) and row.get("variant") != "central" else "–",
            _seeds(row),
        ]
        for row in rows
    ]
    return [
        *titles,
        "worst δ",
        *(name.removeprefix("metric ").replace("_", " ") for name in measures),
        "sent",
        "seeds",
    ], cells


def study_notes(findings: Sequence[Finding]) -> Iterator[Text]:
    yield Text("Figures are means over agents and seeds, with 95 % confidence intervals.", "dim")
    if guarantees := [finding.guarantee for finding in findings if finding.guarantee]:
        weakest = Guarantee.weakest(guarantees)
        adding = "Each δ is for one run. Runs on the same private data add up, tuning runs too"
        if weakest.simulation:
            yield Text(f"{adding}, but only if their noise is independent.", "dim")
        else:
            yield Text(f"{adding}. Each of these had a key of its own.", "dim")
        yield from conditions(weakest)
    for name in dict.fromkeys(n for own in findings for n in _added(own.row) if not _known(own.row[n])):
        yield Text(
            text.safe(f"The {name} gave no figure in some runs; `ldpnet run` shows its errors."), "yellow"
        )
    yield from _bad_news([finding.row for finding in findings])


def describe_study(findings: Sequence[Finding], folder: StudyFolder) -> RenderableType:
    results = Text(text.safe(f"Results: {folder.table}. Next: ldpnet report {folder.path}"))
    return Group(text.table(*study_cells(findings)), *study_notes(findings), results)
