"""Named variants at equal δ or equal bits, each with the same tuning budget, beside two yardsticks."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ldpnet import limits
from ldpnet.agents.mechanisms.base import Targets
from ldpnet.config.schema import CompareOptions, Config, SweepOptions
from ldpnet.config.source import Source
from ldpnet.config.validate import to_plain, validate_options
from ldpnet.data.datasets import SplitSource
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError, SettingError
from ldpnet.experiments.cells import Cell
from ldpnet.experiments.pool import Outcomes
from ldpnet.experiments.study import Group, Study, combinations
from ldpnet.planning.compiling import compile_config, network_of
from ldpnet.planning.prepare import prepare
from ldpnet.planning.sizes import refuse_oversized
from ldpnet.store.studies import Finding, Outcome, Row

ALONE, CENTRAL = "alone", "central"
TUNING_SEEDS = 1_000_000
LONG_ROUNDS = 1_000_000


@dataclass(frozen=True)
class Entry:
    """A variant at one level. `candidates` are the settings that tuning chooses among."""

    variant: str
    source: Source
    candidates: list[dict[str, Any]]
    delta: float | None = None
    bits: float | None = None


class Comparison(Study):
    kind = "comparison"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if (options := self.config.compare) is None:
            raise InputError(
                f"{source.name} has no `compare` section; `ldpnet init compare-mushroom` is an example"
            )
        self._options: CompareOptions = options
        self._splits = isinstance(self.config.data, SplitSource)
        if isinstance(self.config.data, SplitSource) and self.config.data.split_seed is None:
            # Otherwise one seed's validation rows would be another's test rows.
            self.base = self.base.changed({"data.split_seed": self.config.seed}, source.name)
        self._entries: list[Entry] = []
        self.size = 0
        with source.locating():
            self._add(entry for name in options.variants for entry in self._variant(name))
        yardsticks = self._yardsticks()
        with source.locating():
            self._add(yardsticks)

    def _add(self, entries: Iterable[Entry]) -> None:
        """One at a time, so that too many are refused before they are all made."""
        options = self._options
        for entry in entries:
            trials = options.trials if len(entry.candidates) > 1 else 0
            self.size += options.seeds + trials
            limits.STUDY_RUNS.enforce(
                self.size, "compare.trials" if trials > options.seeds else "compare.seeds"
            )
            self._entries.append(entry)

    def _variant(self, name: str) -> Iterator[Entry]:
        options, key = self._options, f"compare.variants.{name}"
        if name in (ALONE, CENTRAL):
            raise SettingError(key, "every comparison has a yardstick of this name already")
        settings = dict(options.variants[name])
        try:
            own = validate_options(SweepOptions, {"over": settings.pop("tune", {})}).over
        except SettingError as error:
            raise SettingError(f"{key}.tune", error.message) from None
        place = f"{self.source.places.get(key, self.source.name)}: {key}"
        source, candidates = (
            self.base.changed(settings, place),
            combinations(options.tune | own, "compare.tune"),
        )
        if len(candidates) > 1:
            limits.TRIALS.enforce(options.trials, "compare.trials")
        if len(candidates) > options.trials:
            chosen = np.random.default_rng(0).choice(len(candidates), options.trials, replace=False)
            candidates = [candidates[index] for index in sorted(chosen)]
        for candidate in candidates:
            config = self.validated(source.changed(candidate, place))
            if any(
                to_plain(config.data).get(k) != v
                for k, v in to_plain(self.validated(self.base).data).items()
                if k != "stream"
            ):
                raise SettingError(
                    key, "variants must share their data and adjacency; only data.stream may differ"
                )
        if len(candidates) == 1:
            source = source.changed(candidates[0], place)
        if config.rounds > LONG_ROUNDS and not options.bits:
            _refuse_oversized(source, config)
        deltas: list[float | None] = [*options.deltas] if isinstance(config.mechanism, Targets) else []
        budgets: list[float | None] = [*options.bits]
        limits.STUDY_RUNS.enforce(max(1, len(deltas)) * max(1, len(budgets)), "compare")
        for delta in deltas or [None]:
            # A target ε would turn the δ into that of an (ε, δ), which is another promise.
            target = {"mechanism.target_delta": delta} if delta else {}
            if delta and getattr(config.mechanism, "target_epsilon", None):
                raise SettingError(key, "`deltas` sets the target; drop target_epsilon")
            for bits in budgets or [None]:
                yield Entry(name, source.changed(target, place), candidates, delta, bits)

    def _yardsticks(self) -> list[Entry]:
        """Exact averaging of all gradients on a star is central gradient descent."""
        algorithm, names = self.config.algorithm, network_of(self.config).names
        if algorithm.phases:
            algorithm = replace(algorithm.phases[-1], gradient=algorithm.gradient)
        star = {"edges": [[names[0], name] for name in names[1:]], "agents": names, "directed": False}
        plain = {"mechanism": "none", "model.clip": None, "topology": star, "faults": {}, "byzantine": None}
        entries = []
        for name, kind in ((ALONE, "alone"), (CENTRAL, "fedavg")):
            rule = {
                "kind": kind,
                "gradient": algorithm.gradient,
                "step": to_plain(algorithm.step),
                "allow_unstable": True,
            }
            source = self.base.changed(plain | {"algorithm": rule}, f"the yardstick `{name}`")
            step = algorithm.step.initial or prepare(source).config.algorithm.step.initial or 1.0
            trials = self._options.trials if any(len(entry.candidates) > 1 for entry in self._entries) else 1
            steps = [
                {"algorithm.step.initial": step * 2.0 ** (power - trials // 2)} for power in range(trials)
            ]
            entries.append(Entry(name, source, steps))
        return entries

    def _trials(self, entry: Entry) -> list[list[Cell]]:
        """By candidate. With fewer candidates than trials, they are tried on more seeds."""
        count, trials = len(entry.candidates), self._options.trials
        held_out = {"data.validation_fraction": self._options.validation_fraction} if self._splits else {}
        quiet = held_out | {"monitor.evaluations": 1, "trace": "none"}
        return [
            [
                self.cell(
                    entry.source.changed(candidate | quiet, "compare.tune"),
                    TUNING_SEEDS + trial // count,
                    entry.bits,
                )
                for trial in range(index, trials, count)
            ]
            for index, candidate in enumerate(entry.candidates if count > 1 else ())
        ]

    def subjects(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        return [finding for finding in findings if finding.labels["variant"] not in (ALONE, CENTRAL)]

    def groups(self, outcomes: Outcomes) -> list[Group]:
        trials = [self._trials(entry) for entry in self._entries]
        outcomes.run([cell for own in trials for cells in own for cell in cells])
        groups = []
        for entry, own in zip(self._entries, trials, strict=True):
            merits = [np.mean([_merit(outcomes[cell]) for cell in cells]) for cells in own]
            chosen = entry.candidates[int(np.argmax(merits))] if merits else {}
            source = entry.source.changed(chosen, "compare.tune")
            cells = [self.cell(source, seed, entry.bits) for seed in range(self._options.seeds)]
            labels: Row = {"variant": entry.variant, "target_delta": entry.delta, "bit_budget": entry.bits}
            groups.append(Group(labels, cells, {"tuned": json.dumps(chosen) if chosen else None}))
        return groups


def _refuse_oversized(source: Source, config: Config) -> None:
    """Its cells would fail at once, but the yardsticks have no δ, and would run all those rounds."""
    try:
        plan = compile_config(config, Supplied())
    except InputError:
        return  # Its cells will say what is wrong.
    with source.locating():
        refuse_oversized(plan)


def _merit(outcome: Outcome) -> float:
    for name, sign in (("accuracy", 1), ("rmse", -1), ("gap", -1)):
        if (value := getattr(outcome, name)) is not None and math.isfinite(value):
            return float(sign * value)
    return -math.inf
