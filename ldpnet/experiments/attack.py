"""The eavesdropper's attack on a trace. Only its scoring looks at the run's data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ldpnet import limits
from ldpnet.arrays import AgentName
from ldpnet.config.kinds import FAMILIES
from ldpnet.config.origin import Origin
from ldpnet.config.validate import validate_member
from ldpnet.data.gradients import LocalGradient
from ldpnet.errors import InputError, did_you_mean
from ldpnet.experiments.eavesdropping import Eavesdropper, NothingToRecover
from ldpnet.experiments.inversion import closed_form, match_gradient
from ldpnet.models.base import Model
from ldpnet.models.neural import Neural
from ldpnet.planning.observation import PUBLIC_KEYS
from ldpnet.planning.plan import RunPlan
from ldpnet.records import Records
from ldpnet.store.files import Json
from ldpnet.store.folder import RunFolder
from ldpnet.store.journal import connected
from ldpnet.store.replay import Replay
from ldpnet.transport.header import Settings, TraceHeader

MOST_RECORDS = 8
BEST_PSNR = 100.0


@dataclass(frozen=True)
class Attack:
    """`module` names the network of a `torch` model, which a trace does not hold."""

    round: int = 0
    adaptive: bool = False
    window: int = 64
    method: Literal["idlg", "dlg"] = "idlg"
    iterations: int = 1000
    module: str | None = None

    def __post_init__(self) -> None:
        limits.ATTACK_ITERATIONS.enforce(self.iterations, "--iterations")
        limits.ATTACK_WINDOW.enforce(self.window, "--window")


@dataclass(frozen=True)
class Loot:
    """What was recovered from one agent. `held` is how many records its gradient was over."""

    agent: AgentName
    index: int
    shape: list[int]
    method: str
    held: int | None
    rounds: int
    records: Records
    originals: Records | None = None
    psnr: list[float] | None = None

    def as_json(self) -> Json:
        return {
            "id": self.agent,
            "method": self.method,
            "records_in_gradient": self.held,
            "rounds_pooled": self.rounds,
            "labels": self.records.labels.tolist(),
            "true_labels": self.originals.labels.tolist() if self.originals else None,
            "label_accuracy": float(np.isclose(self.records.labels, self.originals.labels).mean())
            if self.originals
            else None,
            "psnr": float(np.mean(self.psnr)) if self.psnr else None,
            "records": self.records.features.tolist(),
        }


def victims(replay: Replay, agents: tuple[str, ...]) -> list[TraceHeader]:
    headers = {str(header.name): header for header in replay.headers}
    for agent in set(agents) - headers.keys():
        raise InputError(f"--agent {agent}: this trace has no such agent; {did_you_mean(agent, headers)}")
    return [headers[name] for name in agents or list(headers)[:10]]


def _public_model(settings: Settings, module: str | None) -> Model:
    if settings["kind"] == "torch" and module is None:
        raise InputError("a trace does not hold the network's code; pass --module file.py:Name")
    if settings["kind"] not in FAMILIES[Model].members:
        raise InputError("the attack knows only the built-in models and torch modules that a config names")
    options = {key: value for key, value in settings.items() if key in PUBLIC_KEYS["model"]}
    model: Model = validate_member(
        Model, options | ({"module": module} if settings["kind"] == "torch" else {}), Origin()
    )
    return model


def _records_in_gradient(header: TraceHeader, round_: int) -> int | None:
    """None for a Poisson batch, whose size is secret."""
    assert header.equations is not None
    size, initial, per_round = header.equations.stream
    history = header.settings["algorithm"]["gradient"] == "history"
    count = initial + per_round * (round_ + 1) if history or not round_ else per_round
    return min(count, size or count) or None


def attack(
    path: Path, header: TraceHeader, plan: Attack, progress: Callable[[float], None] = lambda _: None
) -> Loot:
    eavesdropper, settings = Eavesdropper(Replay(path), header), header.settings
    model, shape = _public_model(settings["model"], plan.module), settings["data"]["shape"]
    width = model.dimension(math.prod(shape), settings["data"]["classes"])
    heard = eavesdropper.listen(plan.round, plan.window if plan.adaptive else 1, width)
    if plan.adaptive and settings["algorithm"]["gradient"] == "batch":
        heard = heard[:2]  # Later rounds are about other records.
    first = plan.round == 0
    estimate = (
        eavesdropper.pooled(heard, first) if plan.adaptive else eavesdropper.solve(heard, first, both=False)
    )
    held, bound = _records_in_gradient(header, plan.round), settings["data"]["bound"]
    extent = (0.0 if len(shape) == 3 and bound == 1 else -bound, bound)  # Pixels are not negative.
    if isinstance(model, Neural):
        count = held if held and held <= MOST_RECORDS else 1
        method: str = "dlg" if count > 1 else plan.method
        records = match_gradient(
            model, estimate, count, extent, method == "dlg", plan.adaptive, plan.iterations, progress
        )
    else:
        method, records = "closed form", closed_form(model, estimate, math.prod(shape), extent)
    return Loot(header.name, header.index, shape, method, held, estimate.rounds, records)


def attack_each(
    path: Path, headers: list[TraceHeader], plan: Attack, progress: Callable[[float], None]
) -> tuple[list[Loot], list[Json]]:
    """What was recovered, and the agents that gave nothing, each with its reason."""
    loots, skipped = [], list[Json]()
    for header in headers:
        try:
            with np.errstate(all="ignore"):
                loots.append(attack(path, header, plan, progress))
        except NothingToRecover as reason:
            skipped.append({"id": header.name, "reason": str(reason)})
    if not loots:
        why = f"agent {skipped[0]['id']}: {skipped[0]['reason']}" if skipped else "the trace is empty"
        raise InputError(f"there is nothing to recover; {why}")
    return loots, skipped


def scored(loot: Loot, run: RunPlan, folder: RunFolder, round_: int) -> Loot:
    """Each reconstruction beside the closest record that really was in the gradient."""
    plan = connected(run.agents[loot.index], folder)
    source = LocalGradient(plan.model, plan.shard, plan.arrivals, plan.algorithm.gradient, each_record=True)
    if (weighted := source.records(round_)) is None or not len(weighted[0]):
        return loot
    truth = Records(weighted[0].features[:, : loot.records.features.shape[1]], weighted[0].labels)
    errors = np.array([np.square(truth.features - row).mean(axis=1) for row in loot.records.features])
    peak = float(np.ptp(truth.features)) or 1.0
    psnr = 10 * np.log10(peak**2 / np.maximum(errors.min(axis=1), peak**2 * 10 ** (-BEST_PSNR / 10)))
    return replace(loot, originals=truth[errors.argmin(axis=1)], psnr=psnr.tolist())
