"""The forecast before a run and the summary after it, in words and tables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from ldpnet.errors import listing
from ldpnet.store.metrics import FAULTS
from ldpnet.views import text
from ldpnet.views.live import delta_cell

MOST_ROWS = 40
Agent = dict[str, Any]


def _degrees(degrees: dict[str, int]) -> str:
    return (
        str(degrees["theta"])
        if degrees["theta"] == degrees["psi"]
        else f"θ {degrees['theta']}, ψ {degrees['psi']}"
    )


COLUMNS: dict[str, tuple[str, Callable[[Any], str | Text]]] = {
    "in_degree": ("in", _degrees),
    "out_degree": ("out", _degrees),
    "records": ("records", "{:,}".format),
    "gain": ("gain", text.number),
    "grid": ("grid", text.number),
    "noise": ("noise", text.number),
    "epsilon_per_use": ("ε per use", text.number),
    "delta": ("δ", delta_cell),
    "delta_bound": ("uncapped", text.rounded_up),
    "delta_unlimited": ("δ unlimited", delta_cell),
    "epsilon": ("ε", text.rounded_up),
    "stops_at": ("silent from", "{:,}".format),
    "delta_per_draw": ("δ per draw", text.delta),
    "gap": ("gap", text.number),
    "accuracy": ("accuracy", text.percent),
    "balanced_accuracy": ("balanced", text.percent),
    "auc": ("AUC", "{:.3f}".format),
    "test_loss": ("test loss", text.number),
    "own_accuracy": ("on own data", text.percent),
    "personal_accuracy": ("personal", text.percent),
    "personal_mix": ("kNN share", text.number),
    "rmse": ("RMSE", "{:.4g}".format),
    **{name: (name, text.count) for name in FAULTS},
    "bytes_sent": ("sent", text.size),
}
PRIVACY = ("delta", "delta_bound", "delta_unlimited", "delta_per_draw", "epsilon", "stops_at")
RESULTS = (
    *PRIVACY,
    "gap",
    "test_loss",
    "accuracy",
    "balanced_accuracy",
    "auc",
    "rmse",
    "own_accuracy",
    "personal_accuracy",
    "personal_mix",
    *FAULTS,
    "bytes_sent",
)


def _severity(agent: Agent) -> tuple[float, float]:
    return agent["delta"], agent["delta_bound"] or 0


def _honest(agents: list[Agent]) -> list[Agent]:
    return [agent for agent in agents if not agent.get("hostile")]


def _cells(agents: list[Agent], keys: Sequence[str]) -> tuple[list[str], list[list[str | Text]]]:
    agents = _honest(agents)
    if all(agent["delta"] < 1 for agent in agents):
        keys = [key for key in keys if key != "delta_bound"]
    if all(agent["delta_unlimited"] == 1 for agent in agents):
        keys = [key for key in keys if key != "delta_unlimited"]  # The words below the table say so.
    keys = [
        key
        for key in keys
        if any(agent.get(key) not in (None, 0 if key in FAULTS else None) for agent in agents)
    ]
    rows = [
        [
            text.safe(agent["id"]),
            *("–" if agent.get(key) is None else COLUMNS[key][1](agent[key]) for key in keys),
        ]
        for agent in agents
    ]
    return ["agent", *(COLUMNS[key][0] for key in keys)], rows


def _table(agents: list[Agent], keys: Sequence[str]) -> RenderableType:
    shown = agents if len(agents) <= MOST_ROWS else sorted(agents, key=_severity, reverse=True)[:MOST_ROWS]
    table, hidden = text.table(*_cells(shown, keys)), len(agents) - len(shown)
    return Group(table, Text(f"and {hidden:,} more agents, none with a larger δ", "dim")) if hidden else table


def _meaning(report: dict[str, Any]) -> Iterator[Text]:
    """What the figures of a forecast or summary promise, in a sentence each."""
    agents, people = _honest(report["agents"]), report["records_per_person"]
    if hostile := [agent["id"] for agent in report["agents"] if agent.get("hostile")]:
        yield Text(text.safe(f"Hostile agents: {listing(hostile)}. All figures are for the honest ones."))
    secret = "one record" if people == 1 else f"one person's {people} records"
    uncovered = [agent for agent in agents if agent["delta"] >= 1]
    if uncovered:
        who = (
            "any agent" if len(uncovered) == len(agents) else f"agents {listing(a['id'] for a in uncovered)}"
        )
        reason = max(uncovered, key=_severity)["delta_reason"]
        yield Text(text.safe(f"Privacy: no guarantee for {who}: {reason}."), "bold red")
    covered = [agent for agent in agents if agent["delta"] < 1]
    if covered:
        worst = max(covered, key=_severity)
        odds = text.rounded_up(50 * (1 + worst["delta"]))
        yield Text(
            text.safe(
                f"Privacy: δ ≤ {text.delta(worst['delta'])} for every {'other ' if uncovered else ''}agent "
                f"(worst: {worst['id']}). Someone who sees every message, and must guess which of two values "
                f"{secret} had, is right at most {odds}% of the time; a coin gets 50%."
            ),
            "green",
        )
    unbounded = [
        a for a in agents if a["delta_unlimited"] >= 1 and a["delta_unlimited_reason"] != a["delta_reason"]
    ]
    if unbounded:
        who = "" if len(unbounded) == len(agents) else f" for agents {listing(a['id'] for a in unbounded)}"
        reason = unbounded[0]["delta_unlimited_reason"]
        yield Text(text.safe(f"Over unlimited rounds δ is not certified{who}: {reason}."), "yellow")
    if with_epsilon := [agent for agent in agents if agent["epsilon"] is not None]:
        epsilon, level = (max(agent[key] for agent in with_epsilon) for key in ("epsilon", "epsilon_delta"))
        change = (
            "adding or removing (in a shard of public size)"
            if report["epsilon_adjacency"] == "add_remove"
            else "replacing"
        )
        yield Text(
            f"In (ε, δ) terms: ε ≤ {text.rounded_up(epsilon)} at δ = {level:g}, for {change} {secret}."
        )
    if any(agent.get("delta_per_draw") is not None for agent in agents):
        yield Text(
            "δ per draw is the paper's figure. It covers one draw, not a record that is drawn again.", "dim"
        )


def _notes(caveats: list[str]) -> list[Text]:
    return [Text(text.safe(f"Note: {caveat}"), "dim") for caveat in caveats]


def describe_export(export: dict[str, Any]) -> str:
    cover = (
        f"δ ≤ {text.delta(export['delta'])} covers it"
        if export["covered"]
        else f"not covered by δ: {export['reason']}"
    )
    score = f", test accuracy {text.percent(export['accuracy'])}" if export.get("accuracy") else ""
    return f"Model: from the {export['source']}{score}; {cover}."


def _data(data: dict[str, Any]) -> str:
    facts = [f"{data['features']:,} features"]
    if data["training_rows"]:
        facts.insert(0, f"{data['training_rows']:,} training and {data['test_rows']:,} test rows")
    if data["classes"]:
        facts.append(f"{len(data['classes'])} classes ({listing(data['classes'], 10)})")
    return "; ".join([", ".join(facts), *data["notes"][:20]]) + "; and more" * (len(data["notes"]) > 20)


def describe_forecast(outlook: dict[str, Any]) -> RenderableType:
    agents, edges = outlook["agents"], outlook["edges"]
    roots = "all agents" if len(outlook["roots"]) == len(agents) else listing(outlook["roots"])
    gap = "not computed" if outlook["spectral_gap"] is None else text.number(outlook["spectral_gap"])
    trace = f"about {text.size(outlook['trace_bytes'])}" if outlook["trace_bytes"] else "none"
    return Group(
        Text(
            text.safe(
                f"Network: {len(agents):,} agents, {edges['theta']:,} θ edges, {edges['psi']:,} ψ edges. "
                f"Common roots: {roots}. Spectral gap: {gap}."
            )
        ),
        *([Text(text.safe(f"Graph: {'; '.join(notes)}."))] if (notes := outlook["graph_notes"]) else []),
        Text(text.safe(f"Data: {_data(outlook['data'])}.")),
        Text(
            f"Run: {text.safe(outlook['method'])}; {outlook['rounds']:,} rounds, "
            f"{outlook['parameters']:,} parameters, first step {outlook['step']:g}. Trace: {trace}."
        ),
        _table(
            agents,
            ["in_degree", "out_degree", "records", "gain", "grid", "noise", "epsilon_per_use", *PRIVACY],
        ),
        *_meaning(outlook),
        *_notes(outlook["caveats"]),
        *(Text(text.safe(f"Warning: {warning}."), "yellow") for warning in outlook["warnings"]),
    )


def summary_headline(summary: dict[str, Any]) -> Text:
    facts = [f"{summary['status'].capitalize()} after {summary['rounds']:,} rounds"]
    if summary["rounds_per_second"]:
        facts.append(f"{summary['rounds_per_second']:,.0f} rounds/s")
    if summary["bits_per_coordinate"]:
        facts.append(f"{summary['bits_per_coordinate']:.3g} bits per coordinate")
    if entropy := summary.get("entropy_per_coordinate"):
        facts[-1] += f" (entropy {entropy:.3g})"
    if summary["malformed_frames"]:
        facts.append(f"{summary['malformed_frames']:,} malformed frames dropped")
    return Text(", ".join(facts) + ".", "bold" if summary["status"] == "complete" else "bold red")


def summary_words(summary: dict[str, Any]) -> Iterator[Text]:
    yield from _meaning(summary)
    if summary.get("heterogeneity") is not None:
        yield Text(
            f"Heterogeneity: ζ² reached {text.number(summary['heterogeneity'])} at the points evaluated."
        )
    if summary.get("rounds_to_gap") is not None:
        yield Text(f"The target gap was reached by round {summary['rounds_to_gap']:,}.")
    if summary.get("personal_accuracy") is not None:
        yield Text(
            "A personal model holds its agent's records. Nothing of it is sent, and δ does not cover it."
        )
    if export := summary.get("export"):
        yield Text(text.safe(describe_export(export)))
    yield from _notes(summary["caveats"])
    if summary["simulation"] and any(0 < agent["delta"] < 1 for agent in summary["agents"]):
        yield from _notes(
            ["This is a seeded simulation: δ describes the method, and whoever has the seed can undo it."]
        )


def summary_cells(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    titles, rows = _cells(summary["agents"], RESULTS)
    return titles, [list(map(str, row)) for row in rows]


def describe_summary(summary: dict[str, Any], folder: str) -> RenderableType:
    table, results = _table(summary["agents"], RESULTS), Text(text.safe(f"Results: {folder}"))
    return Group(summary_headline(summary), table, *summary_words(summary), results)
