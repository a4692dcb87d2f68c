"""What the page says about each kind of folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.text import Text

from ldpnet.config.source import to_yaml
from ldpnet.errors import InputError
from ldpnet.files.opening import read_content
from ldpnet.models.metrics import COLUMNS
from ldpnet.store.audited import audit_of
from ldpnet.store.documents import Manifest
from ldpnet.store.ended import EndedRun
from ldpnet.store.folder import RunFolder
from ldpnet.store.metrics import FAULTS
from ldpnet.store.seals import Incomplete, Seals
from ldpnet.store.studies import AuditFolder, Finding, Outcome, StudyFolder
from ldpnet.views import audit, study, tables
from ldpnet.views.privacy import conditions
from ldpnet.views.report.figures import LABELS, YARDSTICKS, Figure, audit_bars, curves, intervals, network
from ldpnet.views.report.tradeoffs import tradeoff_figures, tradeoff_words


@dataclass(frozen=True)
class Contents:
    """Nothing here is markup."""

    title: str
    statements: list[Text]
    table: tuple[list[str], list[list[str]]]
    figures: list[Figure | None]
    command: str
    config: str
    versions: dict[str, str]


def contents_of(path: Path, audited: Path | None = None) -> Contents:
    if RunFolder(path).manifest.is_file():
        return _run(RunFolder.open(path), audited)
    if audited:
        raise InputError(f"--audit goes with the folder of a run, and {path} is not one")
    if StudyFolder(path).manifest.is_file():
        return _study(StudyFolder(path))
    if AuditFolder(path).result.is_file():
        return _audit(AuditFolder(path))
    raise InputError(f"{path} is not the folder of a run, comparison, sweep or audit")


def _run(folder: RunFolder, audited: Path | None) -> Contents:
    ended = EndedRun(folder)
    manifest, summary = Manifest.read(folder.manifest), ended.summary
    agents = summary.agents
    names = [agent.id for agent in agents]
    figures = [network(names, [agent.delta for agent in agents], manifest.links) if manifest.links else None]
    statements = [
        tables.summary_headline(summary),
        *tables.summary_error(summary),
        *tables.summary_words(summary),
    ]
    config, guesses = _config_text(folder.config, ended.check), []
    if audited:
        result = audit_of(ended.summary, folder, AuditFolder(audited))
        statements += [Text(f"Audit: {audit.audit_scope(result)}"), *audit.audit_findings(result)]
        statements.append(audit.audit_verdict(result))
        guesses = result.agents
    statements += tradeoff_words(summary.guarantee, guesses)
    figures += tradeoff_figures(summary.guarantee, guesses)
    if evaluations := ended.evaluations():
        table = pd.DataFrame(
            {name: np.concatenate([own[name] for own in evaluations]) for name in evaluations[0].names}
        )
        table["round"] = np.repeat([own.round for own in evaluations], len(names))
        table["agent"] = names * len(evaluations)
        table["bits"] = 8 * table.groupby("round").bytes_sent.transform("sum").astype(int)
        table["delta_unlimited"] = [agent.delta_unlimited for agent in agents] * len(evaluations)
        figures += _progress(table, "agent", "Each agent's")
        figures.append(
            curves("heterogeneity", "Heterogeneity at the mean θ.", table, "agent", "round", "heterogeneity")
        )
        figures += [
            curves(name, f"Faults: {LABELS[name]} so far.", table, "agent", "round", name)
            for name in FAULTS
            if table[name].max() > 0
        ]
        figures += [
            curves(f"metric-{name}", f"Each agent's {name}.", table, "agent", "round", name)
            for name in evaluations[0].names
            if name not in COLUMNS and name.isidentifier()
        ]
    return Contents(
        f"Run: {summary.method}",
        statements,
        tables.summary_cells(summary),
        figures,
        "ldpnet run config.yaml",
        config,
        manifest.versions,
    )


def _config_text(path: Path, check: Callable[[Path], None]) -> str:
    """The page says that this config gives these results."""
    check(path)
    return read_content(path).text()


def _progress(table: Any, by: str, whose: str) -> Iterator[Figure | None]:
    limit = "delta_unlimited"
    caption = f"{whose} bound on δ(0). A dotted line is its limit over unlimited rounds."
    yield curves("delta-rounds", caption, table, by, "round", "delta_bound", limit)
    for y, what in (("gap", "optimality gap"), ("accuracy", "test accuracy")):
        rate = " The fitted power of t is over the last nine tenths." * (y == "gap")
        yield curves(f"{y}-rounds", f"{whose} {what} against rounds.{rate}", table, by, "round", y)
        yield curves(f"{y}-bits", f"{whose} {what} against the bits sent.", table, by, "bits", y)


def _study(folder: StudyFolder) -> Contents:
    manifest = folder.read()
    if not (groups := manifest.groups):
        raise InputError(
            f"the {manifest.kind} in {folder.path} is not finished; `ldpnet resume {folder.path}` goes on"
        )
    outcomes = folder.outcomes(manifest)
    if any(cell not in outcomes for group in groups for cell in group.cells):
        raise Incomplete(f"{folder.cells} is cut short; `ldpnet resume {folder.path}` runs what it lacks")
    table = pd.DataFrame([group.row for group in groups])
    for name in table.columns[len(groups[0].labels) :]:
        if not any(isinstance(cell, str | bool) for cell in table[name]):
            table[name] = table[name].astype(float)
    y = next((name for name in ("accuracy", "rmse") if table[name].notna().any()), "gap")
    compared = manifest.kind == "comparison"
    figures = list(
        _comparison(outcomes, groups, table, y) if compared else _sweep(list(groups[0].labels), table, y)
    )
    notes = list(study.study_notes(groups))
    if compared:
        notes.append(
            Text(
                "`alone` is each agent on its own records, sending nothing; "
                "`central` is all records in one place."
            )
        )
    return Contents(
        manifest.kind.capitalize(),
        notes,
        study.study_cells(groups),
        figures,
        f"ldpnet {'compare' if compared else 'sweep'} config.yaml",
        to_yaml(manifest.settings),
        manifest.versions,
    )


def _comparison(
    outcomes: dict[str, Outcome], groups: list[Finding], table: Any, y: str
) -> Iterator[Figure | None]:
    table = table if "target_epsilon" in table else table.assign(target_epsilon=np.nan)
    yardstick, at_epsilon = table.variant.isin(YARDSTICKS), table.target_epsilon.notna()
    series = table.assign(variant=table.variant + _suffixes(table.bit_budget, "{:g} bits"))
    if table.target_delta.notna().any():
        certified = ~yardstick & (table.delta < 1)
        caption = "The privacy-utility frontier. Horizontal lines have no δ to trade."
        points, levels = series[certified & ~at_epsilon], series[~certified & ~at_epsilon]
        yield intervals("frontier", caption, points, "variant", "delta", y, levels)
    if at_epsilon.any():
        level = table.epsilon_delta[at_epsilon].max()
        caption = (
            f"The privacy-utility frontier in ε, for replacing, with δ(ε) ≤ {level:g}. "
            "Horizontal lines have no ε to trade."
        )
        levels = series[~at_epsilon & table.target_delta.isna()]
        yield intervals("frontier-epsilon", caption, series[at_epsilon], "variant", "epsilon", y, levels)
    if table.bit_budget.notna().any():
        targets = _suffixes(table.target_delta, "δ(0) {:g}") + _suffixes(table.target_epsilon, "ε {:g}")
        series = table.assign(variant=table.variant + targets)
        yield intervals(
            "budget", "At equal bit budgets.", series[~yardstick], "variant", "bits", y, table[yardstick]
        )
    one_kind = table[~at_epsilon] if table.target_delta.notna().any() else table
    yield from _variants_progress(outcomes, groups, one_kind)


def _suffixes(column: Any, form: str) -> Any:
    return column.map(lambda value: f", {form.format(value)}" if pd.notna(value) else "")


def _variants_progress(
    outcomes: dict[str, Outcome], groups: list[Finding], table: Any
) -> Iterator[Figure | None]:
    """At the middle one of the levels in the table."""
    outcomes = {id_: own for id_, own in outcomes.items() if own.curves}
    parts, level = [], ""
    for variant, own in table.groupby("variant", sort=False):
        group = groups[own.index[len(own) // 2]]
        if seeds := [
            pd.DataFrame(outcomes[id_].curves, dtype=float) for id_ in group.cells if id_ in outcomes
        ]:
            rounds = pd.concat([seed for seed in seeds if seed["round"].equals(seeds[0]["round"])]).groupby(
                "round"
            )
            mean = rounds.mean().assign(delta_bound=rounds.delta_bound.max()).reset_index()
            mean = mean.assign(delta_bound=None, bits=None) if variant in YARDSTICKS else mean
            parts.append(
                mean.astype(float).assign(variant=variant, delta_unlimited=group.row["delta_unlimited"])
            )
            for label, name in (("target_delta", "δ(0)"), ("target_epsilon", "ε")):
                if target := group.labels.get(label):
                    level = f"At {name} = {target:g}, each"
    if parts:
        yield from _progress(pd.concat(parts), "variant", f"{level or 'Each'} variant's")


def _sweep(keys: list[str], table: Any, y: str) -> Iterator[Figure | None]:
    if keys:
        others = [
            ", ".join(f"{k.rpartition('.')[2].removeprefix('set ')} {row[k]}" for k in keys[1:])
            for _, row in table.iterrows()
        ]
        x = keys[0].removeprefix("set ") + " "  # The blank keeps a key such as `rounds` apart from a figure.
        table = table.assign(series=others).rename(columns={keys[0]: x})
        yield intervals("sweep", "Means over seeds, with 95 % intervals.", table, "series", x, y)
        if table[table.delta < 1].delta.round(4).nunique() > 1:
            yield intervals(
                "frontier",
                "The same against the bound on δ(0).",
                table[table.delta < 1],
                "series",
                "delta",
                y,
            )


def _audit(folder: AuditFolder) -> Contents:
    result = folder.read()
    return Contents(
        "Audit",
        [
            audit.audit_verdict(result),
            Text(audit.audit_scope(result)),
            *audit.audit_findings(result),
            *tradeoff_words(result.guarantee, result.agents),
            *conditions(result.guarantee, seeded=False),
        ],
        audit.audit_cells(result),
        [audit_bars(result.agents), *tradeoff_figures(result.guarantee, result.agents)],
        audit.audit_command(result),
        _config_text(folder.config, Seals(folder.path, result.files).check),
        result.versions,
    )
