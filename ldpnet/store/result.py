"""A finished run as arrays."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from ldpnet.arrays import AgentName, Floats, Ints
from ldpnet.store.folder import RunFolder, read_json
from ldpnet.store.metrics import Metric, MetricsReader
from ldpnet.store.states import read_states


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays over agents follow the order of `agents`; NaN marks a figure that does not apply.

    `metrics` maps each column of metrics.csv to an array [evaluated round, agent], for the rounds in
    `rounds`. `theta_history` and `psi_history` are [evaluated round, agent, coordinate], on request.
    """

    status: str
    agents: list[AgentName]
    delta: Floats
    delta_unlimited: Floats
    epsilon: Floats
    gap: Floats
    accuracy: Floats
    balanced_accuracy: Floats
    auc: Floats
    rmse: Floats
    theta: Floats | None = field(repr=False)
    optimum: Floats | None = field(repr=False)
    rounds: Ints = field(repr=False)
    metrics: dict[str, Floats] = field(repr=False)
    theta_history: Floats | None = field(repr=False)
    psi_history: Floats | None = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    folder: Path | None

    @property
    def squared_distance(self) -> Floats:
        """‖θ - θ*‖², by evaluated round and agent."""
        return self.metrics["squared_distance"]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        summary = read_json(folder.summary)
        agents = summary["agents"]
        table = np.array(MetricsReader(folder.metrics, len(agents)).read(), dtype=float)
        table = table.reshape(-1, len(agents), len(Metric._fields))
        states = read_states(folder.states)
        history = states if states and (len(states.rounds) > 1 or states.psi is not None) else None

        def figures(name: str) -> Floats:
            return np.array([agent.get(name) for agent in agents], dtype=float)

        return cls(
            status=summary["status"],
            agents=[agent["id"] for agent in agents],
            delta=figures("delta"),
            delta_unlimited=figures("delta_unlimited"),
            epsilon=figures("epsilon"),
            gap=figures("gap"),
            accuracy=figures("accuracy"),
            balanced_accuracy=figures("balanced_accuracy"),
            auc=figures("auc"),
            rmse=figures("rmse"),
            theta=states.theta[-1] if states else None,
            optimum=states.optimum if states else None,
            rounds=table[:, 0, 0].astype(np.int64),
            metrics={name: table[:, :, column] for column, name in enumerate(Metric._fields) if column > 1},
            theta_history=history.theta if history else None,
            psi_history=history.psi if history else None,
            summary=summary,
            folder=folder.path,
        )
