"""The table of a comparison or sweep in a terminal."""

import math
from collections.abc import Callable
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from ldpnet.views import text

Row = dict[str, Any]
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


def study_cells(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """Titles and rows of text."""
    labels = [
        name for name in list(rows[0])[: list(rows[0]).index("seeds")] if any(_known(r[name]) for r in rows)
    ]
    measures = [name for name in STYLES if any(_known(row.get(name)) for row in rows)]

    def measured(row: Row, name: str) -> str:
        margin = f" ± {STYLES[name](row[f'{name}_high'] - row[name])}" if _known(row[f"{name}_high"]) else ""
        return STYLES[name](row[name]) + margin if _known(row[name]) else "–"

    titles = [TITLES.get(name, name.removeprefix("set ")) for name in labels]
    cells = [
        [
            *(text.safe(row[name]) if _known(row[name]) else "–" for name in labels),
            text.delta(row["delta"]),
            *(measured(row, name) for name in measures),
            text.size(row["bits"] / 8) if _known(row["bits"]) and row.get("variant") != "central" else "–",
            str(row["seeds"]) + f", {row['failed']} failed" * bool(row["failed"]),
        ]
        for row in rows
    ]
    return [*titles, "worst δ", *(name.replace("_", " ") for name in measures), "sent", "seeds"], cells


def study_notes(rows: list[Row]) -> list[str]:
    return [
        "Figures are means over agents and seeds, with 95 % confidence intervals.",
        "Each δ is for one run. Runs on the same private data add up, tuning runs too.",
        *dict.fromkeys(text.safe(f"Failed: {row['error']}") for row in rows if row["error"]),
    ]


def describe_study(rows: list[Row], folder: str) -> RenderableType:
    table = text.table(*study_cells(rows))
    notes = [Text(note, "red" if note.startswith("Failed") else "dim") for note in study_notes(rows)]
    return Group(
        table, *notes, Text(text.safe(f"Results: {folder}/results.csv. Next: ldpnet report {folder}"))
    )
