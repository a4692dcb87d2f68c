"""One run of an experiment, reduced to a few figures and curves."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ldpnet.config.source import Source
from ldpnet.errors import InputError, RunError
from ldpnet.planning.load import prepare
from ldpnet.planning.setup import Setup
from ldpnet.runtime.forecast import forecast
from ldpnet.runtime.launch import execute, open_run, refuse_unrunnable
from ldpnet.runtime.signals import StopRequest
from ldpnet.store.folder import RunFolder, claim_folder
from ldpnet.store.result import Result

MEASURES = (
    "accuracy",
    "balanced_accuracy",
    "auc",
    "rmse",
    "gap",
    "own_accuracy",
    "personal_accuracy",
    "rounds_to_gap",
    "heterogeneity",
)
PILOT_ROUNDS = 20
BUDGET_ATTEMPTS = 8
Outcome = dict[str, Any]
CarryOut = Callable[[Setup, bool], tuple[Outcome, dict[str, bytes]]]


@dataclass(frozen=True)
class Cell:
    """With `bits`, the rounds are as many as fit that total. With `keep`, the run folder goes in there."""

    source: Source
    bits: float | None = None
    keep: Path | None = None

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(
            json.dumps([self.source.values, self.bits], sort_keys=True).encode()
        ).hexdigest()[:16]


def run_cell(cell: Cell, carry_out: CarryOut | None = None) -> Outcome:
    """The setup is made here, where the files are; `carry_out` may run it elsewhere."""

    def run(source: Source, keep: Path | None = None) -> Outcome:
        setup = prepare(source)
        refuse_unrunnable(setup)
        outcome, files = (carry_out or run_setup)(setup, keep is not None)
        for name, content in files.items():
            (path := Path(keep or "") / cell.id / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return outcome

    try:
        if cell.bits is None:
            return run(cell.source, cell.keep)
        source, outcome = _affordable_rounds(cell.source, cell.bits, run)
        return run(source, cell.keep) if cell.keep else outcome
    except (InputError, RunError) as error:
        return {"error": str(error)}
    except Exception as error:  # The other cells are still worth having.
        return {"error": f"{type(error).__name__}: {error}"}


def _affordable_rounds(
    source: Source, bits: float, run: Callable[[Source], Outcome]
) -> tuple[Source, Outcome]:
    """Calibration, and with it the size of a message, depends on the rounds; so this takes a few tries."""
    rounds, best = PILOT_ROUNDS, None
    for _ in range(BUDGET_ATTEMPTS):
        trial = source.changed({"rounds": rounds}, "compare.bits")
        outcome = run(trial)
        if outcome["bits"] <= bits and (best is None or rounds > best[1]["rounds"]):
            best = trial, outcome
        share = outcome["bits"] / bits
        following = int(rounds / share * 0.99) if share else rounds
        if 0.95 <= share <= 1 or following in (0, rounds):
            break
        rounds = following
    if best is None:
        raise InputError(f"{bits:g} bits are not enough; {rounds} rounds take {outcome['bits']:g}")
    return best


def run_setup(setup: Setup, keep: bool) -> tuple[Outcome, dict[str, bytes]]:
    """The outcome, and the run folder's files if they are to be kept."""
    with tempfile.TemporaryDirectory(prefix="ldpnet-") as scratch:
        folder = RunFolder(claim_folder(Path(scratch), "cell"))
        with folder.locked() as lock:
            summary = execute(setup, open_run(setup, forecast(setup), folder), StopRequest(), lock)
        if summary["status"] != "complete":
            raise RunError(summary["error"] or "interrupted")
        result = Result.read(folder)
        paths = [path for path in folder.path.rglob("*") if keep and path.is_file()]
        files = {str(path.relative_to(folder.path)): path.read_bytes() for path in paths}
    bits = 8 * result.metrics["bytes_sent"].sum(axis=1)
    honest = [index for index, agent in enumerate(summary["agents"]) if not agent["hostile"]]
    worst = max((summary["agents"][index] for index in honest), key=lambda agent: agent["delta"])
    export = summary["export"] or {}
    return {
        **{name: summary[name] for name in ("rounds", "seconds", *MEASURES)},
        "export_accuracy": export.get("accuracy"),
        "delta": worst["delta"],
        "delta_reason": worst["delta_reason"],
        "delta_unlimited": float(result.delta_unlimited[honest].max()),
        "epsilon": float(result.epsilon[honest].max()),
        "bits": float(bits[-1]),
        "curves": {
            "round": result.rounds.tolist(),
            "bits": bits.tolist(),
            "delta_bound": np.max(result.metrics["delta_bound"][:, honest], axis=1).tolist(),
            **{name: result.metrics[name][:, honest].mean(axis=1).tolist() for name in ("gap", "accuracy")},
        },
    }, files
