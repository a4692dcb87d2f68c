"""The curves of a run's agents, and of the rows of a study."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ldpnet.models.metrics import COLUMNS
from ldpnet.store.metrics import FAULTS
from ldpnet.store.studies import Finding, Outcome
from ldpnet.views.report.figures import LABELS, Figure, curves
from ldpnet.views.report.history import History

MOST_ROWS = 200_000


def progress(
    table: Any, by: str, whose: str, outages: Sequence[tuple[int, int]] = ()
) -> Iterator[Figure | None]:
    caption = f"{whose} bound on δ(0). A dotted line is its limit over unlimited rounds."
    yield curves("delta-rounds", caption, table, by, "round", "delta_bound", "delta_unlimited", outages)
    for y, what in (("gap", "optimality gap"), ("accuracy", "test accuracy")):
        yield curves(f"{y}-rounds", f"{whose} {what} against rounds.", table, by, "round", y, None, outages)
        yield curves(f"{y}-bits", f"{whose} {what} against the bits sent.", table, by, "bits", y)


def run_curves(history: History) -> Iterator[Figure | None]:
    history = history.thinned(max(10, MOST_ROWS // len(history.agents)))
    agents, times = history.agents, len(history.rounds)
    table = pd.DataFrame({name: values.ravel() for name, values in history.columns.items()})
    table["round"] = history.rounds.repeat(len(agents))
    table["agent"] = [agent.id for agent in agents] * times
    table["bits"] = 8 * table.groupby("round").bytes_sent.transform("sum").astype(int)
    table["delta_unlimited"] = [agent.delta_unlimited for agent in agents] * times
    yield from progress(table, "agent", "Each agent's", history.outage_spans)
    by_round = partial(curves, table=table, by="agent", x="round", outages=history.outage_spans)
    yield by_round("heterogeneity", "Heterogeneity at the mean θ.", y="heterogeneity")
    for name in FAULTS:
        if table[name].max() > 0:
            yield by_round(name, f"Faults: {LABELS[name]} so far.", y=name)
    for name in history.columns:
        if name not in COLUMNS and name.isidentifier():
            yield by_round(f"metric-{name}", f"Each agent's {name}.", y=name)


def over_seeds(outcomes: Mapping[str, Outcome], group: Finding) -> Any:
    """The mean curves of the seeds that share the first one's rounds, with the worst δ of all. Or None."""
    seeds = [pd.DataFrame(outcomes[id_].curves, dtype=float) for id_ in group.cells if outcomes[id_].curves]
    if not seeds:
        return None
    alike = pd.concat([seed for seed in seeds if seed["round"].equals(seeds[0]["round"])])
    mean = alike.groupby("round").mean().reset_index()
    # A bound that is stored as null is infinite. Each seed gives its next evaluation's, or else its last.
    bounds = np.max(
        [
            seed.delta_bound.fillna(np.inf).iloc[
                np.searchsorted(seed["round"], mean["round"]).clip(max=len(seed) - 1)
            ]
            for seed in seeds
        ],
        axis=0,
    )
    # The row's δ also counts the seeds that ran longer, or failed.
    bounds[-1] = max(bounds[-1], float(group.row["delta"] or 0))
    return mean.assign(delta_bound=bounds, delta_unlimited=group.row["delta_unlimited"])
