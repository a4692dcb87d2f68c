"""An audit's progress and verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.progress import Progress
from rich.text import Text

from ldpnet.errors import listing
from ldpnet.store.studies import Audit
from ldpnet.views import text
from ldpnet.views.privacy import conditions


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


def _standing(result: Audit) -> str:
    return "claimed" if result.guarantee.is_claimed else "certified"


def audit_cells(result: Audit) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            text.safe(agent.id),
            text.number(agent.lower),
            "≤",
            text.number(agent.estimate),
            ">" if agent.estimate > agent.delta else "≤",
            text.delta(agent.delta),
            text.number(agent.delta / agent.estimate if agent.estimate and agent.delta < 1 else None),
        ]
        for agent in result.agents
    ]
    whose = _standing(result)
    return ["agent", "lower limit", "", "estimate of δ", "", whose, f"{whose}/estimate"], rows


def audit_scope(result: Audit) -> str:
    rounds = f"all {result.rounds:,} rounds"
    if result.rounds < result.planned_rounds:
        rounds = f"the first {result.rounds:,} of {result.planned_rounds:,} rounds (--rounds takes more)"
    return f"{result.runs:,} runs of {rounds}. A lower limit is wrong with probability {result.level:g}."


def audit_verdict(result: Audit) -> Text:
    if crossed := listing(agent.id for agent in result.agents if agent.crossed):
        return Text(
            text.safe(
                f"CROSSED at agents {crossed}: the {_standing(result)} δ is too small. Do not trust it."
            ),
            "bold red",
        )
    if (draw := result.draw) and draw.crossed:
        return Text(
            f"CROSSED in a single draw: between {draw.inputs[0]:.3g} and {draw.inputs[1]:.3g} grid steps, "
            f"the quantizer's law moves by at least {text.number(draw.lower)}, and its claim allows "
            f"{text.number(draw.delta)}. So the claimed δ is too small. Do not trust it.",
            "bold red",
        )
    return Text("No crossing. An audit can expose a wrong bound; it cannot prove a right one.", "green")


def describe_audit(result: Audit) -> RenderableType:
    verdict = audit_verdict(result)
    return Group(
        Text(audit_scope(result)),
        text.table(*audit_cells(result)),
        verdict,
        *conditions(result.guarantee, seeded=False),
    )
