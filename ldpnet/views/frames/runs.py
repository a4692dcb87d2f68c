"""A finished run as tables."""

import numpy as np
import pandas as pd

from ldpnet.store.documents import Summary
from ldpnet.store.result import Result
from ldpnet.views.frames.guarantees import condition_cells
from ldpnet.views.tables import RESULTS

ALWAYS = ("agent", "hostile", "delta")
FIGURES = (
    "hostile",
    "delta_reason",
    "epsilon_delta",
    "squared_distance",
    "consensus_error",
    "rounds_released",
)


def _with_conditions(frame: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Columns that apply to no row are left out. The guarantee is not for hostile agents."""
    frame = frame[[name for name in frame if name in ALWAYS or frame.empty or frame[name].notna().any()]]
    frame = frame.assign(**condition_cells(summary.guarantee))
    return frame.assign(covered=frame["covered"] & ~frame["hostile"])


def agent_frame(summary: Summary) -> pd.DataFrame:
    rows = [
        {"agent": agent.id, **{name: getattr(agent, name) for name in (*RESULTS, *FIGURES)}, **agent.metrics}
        for agent in summary.agents
    ]
    return _with_conditions(pd.DataFrame(rows), summary)


def round_frame(result: Result, summary: Summary) -> pd.DataFrame:
    rounds = len(result.rounds)
    columns = {
        "round": np.repeat(result.rounds, len(result.agents)),
        "agent": result.agents * rounds,
        **{name: values.ravel() for name, values in result.metrics.items()},
        "hostile": np.tile([agent.hostile for agent in summary.agents], rounds),
    }
    return _with_conditions(pd.DataFrame(columns), summary)
