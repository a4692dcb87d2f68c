"""The kinds of figure. Each is drawn from the very table that is saved beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ldpnet.store.studies import AuditedAgent
from ldpnet.views import text

# Paul Tol's muted scheme, which stays apart for colour-blind readers.
COLOURS = ("#332288", "#CC6677", "#117733", "#88CCEE", "#AA4499", "#999933", "#44AA99", "#882255", "#DDCC77")
MARKERS = "osD^vPX<>*"
YARDSTICKS = {"alone": ":", "central": "--"}
MOST_NAMED = 14
# The ticks of an axis overflow long before its values do.
LARGEST_DRAWN = 1e100
LABELS = {
    "round": "rounds",
    "bits": "bits sent by all agents",
    "gap": "optimality gap",
    "accuracy": "test accuracy",
    "rmse": "test RMSE",
    "delta": "bound on δ(0) of the worst agent",
    "epsilon": "bound on ε of the worst agent",
    "delta_bound": "bound on δ(0)",
    "lost": "frames lost on their way to the agent",
    "late": "frames that reached the agent late",
    "heterogeneity": "‖∇F − ∇Fᵢ‖²",
    "skipped": "rounds skipped",
}


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    table: Any
    draw: Callable[[Any], None]


def literal(name: object) -> str:
    """Users' text, which matplotlib must take neither for a formula nor for a hidden label."""
    shown = text.safe(name)[:40].replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def fitted_rate(rounds: Any, gaps: Any) -> tuple[float, float] | None:
    """The slope and intercept of log gap against log round, over the last nine tenths of a run."""
    late = (rounds >= rounds.max() / 10) & (gaps > 0) & (rounds > 0)
    if late.sum() < 3:
        return None
    slope, intercept = np.polyfit(np.log(rounds[late]), np.log(gaps[late]), 1)
    return float(slope), float(intercept)


def finish(axes: Any, x: str, y: str, log_x: bool, log_y: bool) -> None:
    axes.set(xlabel=LABELS.get(x) or literal(x), ylabel=LABELS.get(y) or literal(y))
    axes.set(**{scale: "log" for scale, wanted in (("xscale", log_x), ("yscale", log_y)) if wanted})
    if y == "accuracy":
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.grid(alpha=0.25)
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside right upper", frameon=False, fontsize=8)


def curves(
    name: str, caption: str, table: Any, by: str, x: str, y: str, limit: str | None = None
) -> Figure | None:
    """One line for each value of `by`. The gap is drawn log-log, with its fitted rate."""
    table = table[[by, x, y, *filter(None, [limit])]].replace(np.inf, np.nan).dropna(subset=[x, y])
    table = table[(table[x] > 0) & ((table[y] > 0) | (y != "gap")) & (table[y].abs() < LARGEST_DRAWN)]
    if table.empty:
        return None
    wide = y == "gap" or (y == "delta_bound" and table[y].max() > 10)
    joins = "steps-pre" if y == "delta_bound" else "default"  # A chord would pass under the tally.

    def draw(axes: Any) -> None:
        lines = table.groupby(by, sort=False)
        named = len(lines) <= MOST_NAMED
        for (label, own), colour in zip(lines, cycle(COLOURS)):
            rate = fitted_rate(own[x], own[y]) if (x, y) == ("round", "gap") and by != "agent" else None
            title = literal(label) + (f" ({rate[0]:+.2f})" if rate else "")
            dashes = YARDSTICKS.get(label, "-") if by == "variant" else "-"
            colour = colour if dashes == "-" else "#555555"
            axes.plot(own[x], own[y], dashes, color=colour, lw=1.1, ds=joins, label=title if named else None)
            if limit and own[limit].iloc[0] < 1:
                axes.axhline(own[limit].iloc[0], color=colour, lw=0.8, ls=":")
        mean = table.groupby(x, as_index=False)[y].mean()
        if (x, y, by) == ("round", "gap", "agent") and (rate := fitted_rate(mean[x], mean[y])):
            ends = np.array([mean[x].max() / 10, mean[x].max()])
            axes.plot(ends, np.exp(rate[1]) * ends ** rate[0], "k--", label=f"fit: $t^{{{rate[0]:.2f}}}$")
        if y == "delta_bound" and table[y].max() >= 1:
            axes.axhline(1, color="k", lw=0.8, label="no guarantee above")
        finish(
            axes,
            x,
            y,
            y == "gap" or (x == "bits" and by != "agent") or (y == "delta_bound" and table[x].max() > 1000),
            wide,
        )

    return Figure(name, caption, table, draw)


def intervals(
    name: str, caption: str, table: Any, by: str, x: str, y: str, levels: Any = None
) -> Figure | None:
    """Means with their confidence intervals. The rows of `levels` are drawn as horizontal lines."""
    columns = [by, x, y, f"{y}_low", f"{y}_high"]
    table = table[columns].dropna(subset=[x, y])
    levels = table[:0] if levels is None else levels[columns].dropna(subset=[y])
    table, levels = (own[own[y].abs() < LARGEST_DRAWN] for own in (table, levels))
    if table.empty:
        return None
    numeric = pd.api.types.is_numeric_dtype(table[x])
    log_x = bool(numeric and table[x].min() > 0 and table[x].max() > 8 * table[x].min())

    def draw(axes: Any) -> None:
        for (label, own), colour, marker in zip(
            table.groupby(by, sort=False), cycle(COLOURS), cycle(MARKERS)
        ):
            own = own.sort_values(x) if numeric else own
            places, margins = (
                own[x] if numeric else own[x].map(literal),
                (own[f"{y}_high"] - own[y]).fillna(0),
            )
            style = {"color": colour, "marker": marker, "ms": 4, "lw": 1.1 * numeric, "elinewidth": 0.8}
            axes.errorbar(places, own[y], margins, capsize=2, label=literal(label) or None, **style)
        for _, row in levels.iterrows():
            axes.axhline(
                row[y], color="#555555", lw=1, ls=YARDSTICKS.get(row[by], "-."), label=literal(row[by])
            )
        finish(axes, x, y, log_x, y == "gap" and table[y].min() > 0)
        if log_x and len(ticks := sorted({float(f"{value:.2g}") for value in table[x]})) <= 8:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.xaxis.set_minor_locator(ticker.NullLocator())

    return Figure(name, caption, pd.concat([table, levels]), draw)


def network(names: Sequence[Any], deltas: Sequence[float], links: Sequence[Sequence[int]]) -> Figure:
    graph = nx.empty_graph(len(names), nx.DiGraph)
    graph.add_edges_from(links)
    table = pd.DataFrame(
        [(names[a], names[b], deltas[a]) for a, b in links], columns=["sender", "receiver", "sender_delta"]
    )

    def draw(axes: Any) -> None:
        small = len(names) <= 20
        places = (
            nx.circular_layout(graph) if len(names) <= 8 else nx.kamada_kawai_layout(graph.to_undirected())
        )
        shades = ScalarMappable(Normalize(0, max(deltas) or 1), colormaps["YlOrRd"])
        size = 500 if small else 40
        colours = shades.to_rgba(np.array(deltas))
        nx.draw_networkx_nodes(graph, places, ax=axes, node_color=colours, node_size=size, edgecolors="k")
        arrows = len(links) <= 1000
        style = {"arrows": True, "connectionstyle": "arc3,rad=0.08"} if arrows else {"arrows": False}
        nx.draw_networkx_edges(
            graph, places, ax=axes, node_size=size, width=0.9 if small else 0.3, alpha=0.7, **style
        )
        for node in graph if small else ():
            label = f"{literal(names[node])}: {text.delta(deltas[node])}"
            box = {"facecolor": "white", "alpha": 0.8, "lw": 0, "pad": 1}
            axes.annotate(
                label, places[node], (0, -22), textcoords="offset points", ha="center", size=8, bbox=box
            )
        axes.margins(0.15)
        axes.set_axis_off()
        axes.figure.colorbar(shades, ax=axes, label="δ(0)")

    return Figure(
        "network", "The graph, coloured by each agent's δ(0). An arrow points to the receiver.", table, draw
    )


def audit_bars(agents: Sequence[AuditedAgent]) -> Figure:
    table = pd.DataFrame(agents).rename(columns={"id": "agent"})
    table = table[["agent", "lower", "estimate", "delta", "crossed"]]

    def draw(axes: Any) -> None:
        places = np.arange(len(table))
        axes.errorbar(
            places,
            table.estimate,
            [table.estimate - table.lower, 0 * places],
            fmt="o",
            color=COLOURS[0],
            capsize=4,
            label="estimate, lower limit",
        )
        axes.plot(places, table.delta, "_", ms=24, mew=2, color=COLOURS[1], label="bound")
        if len(table) <= 20:
            axes.set_xticks(places, [literal(name) for name in table.agent])
        top = 1.08 * max(table.estimate.max(), table.delta.max())
        axes.set(xlabel="agent", ylabel="δ(0)", ylim=(0, top or None))
        axes.figure.legend(loc="outside right upper", frameon=False, fontsize=8)

    return Figure("audit", "A lower limit above its bound would show that the bound is wrong.", table, draw)
