"""An audit's progress and verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Group, RenderableType
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from ldpnet.errors import listing
from ldpnet.views import text


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, or a line at every tenth if that is no terminal."""
    output = text.stderr()
    done = 0.0
    with Progress(console=output.console(), transient=True, disable=not output.isatty()) as bar:
        task = bar.add_task(label, total=total)

        def advance(amount: float) -> None:
            nonlocal done
            before, done = done, done + amount
            bar.advance(task, amount)
            if not output.isatty() and int(10 * done / total + 1e-6) > int(10 * before / total + 1e-6):
                output.line(f"{label}: {done / total:.0%}")

        yield advance


def describe_audit(result: dict[str, Any]) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("agent", "lower limit", "", "estimate of δ", "", "certified", "certified/estimate"):
        table.add_column(title, justify="left" if title == "agent" else "right")
    for agent in result["agents"]:
        ratio = agent["delta"] / agent["estimate"] if agent["estimate"] and agent["delta"] < 1 else None
        table.add_row(
            Text(text.safe(agent["id"])),
            text.number(agent["lower"]),
            "≤",
            text.number(agent["estimate"]),
            ">" if agent["estimate"] > agent["delta"] else "≤",
            text.delta(agent["delta"]),
            text.number(ratio),
            style="bold red" if agent["crossed"] else None,
        )
    rounds = f"all {result['rounds']:,} rounds"
    if result["rounds"] < result["planned_rounds"]:
        rounds = (
            f"the first {result['rounds']:,} of {result['planned_rounds']:,} rounds (--rounds takes more)"
        )
    crossed = listing(agent["id"] for agent in result["agents"] if agent["crossed"])
    verdict = (
        Text(
            text.safe(f"CROSSED at agents {crossed}: the certified δ is too small. Do not trust it."),
            "bold red",
        )
        if crossed
        else Text("No crossing. An audit can expose a wrong bound; it cannot prove a right one.", "green")
    )
    scope = (
        f"{result['runs']:,} runs of {rounds}. A lower limit is wrong with probability {result['level']:g}."
    )
    return Group(Text(scope), table, verdict)
