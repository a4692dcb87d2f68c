"""Going on with a run from its folder.

Every draw follows from the key and the round, so the rounds since the last checkpoint come out as they did
before. None is drawn afresh, and each that the trace holds is compared with it and sent as it was recorded.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from ldpnet.accounting.guarantee import Loss
from ldpnet.agents.saved import SavedAgent
from ldpnet.assumptions import is_built_in
from ldpnet.config.source import Source, read_source, to_yaml
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError
from ldpnet.models.base import Model
from ldpnet.planning import provenance
from ldpnet.planning.compiling import compile_config
from ldpnet.planning.forecast import forecast
from ldpnet.planning.outlook import Forecast
from ldpnet.planning.plan import RunPlan
from ldpnet.planning.targets import with_budgets, with_frozen_targets, with_stops
from ldpnet.randomness import Key
from ldpnet.runtime.launch import Launch, refuse_unrunnable, session_in
from ldpnet.runtime.session import Past, Session
from ldpnet.runtime.summary import EXPOSED, most_rounds_released, shown_losses
from ldpnet.store.checkpoint import read_checkpoint
from ldpnet.store.documents import UNCHECKED_GAIN, Manifest, Summary
from ldpnet.store.files import write_json, write_whole
from ldpnet.store.folder import RunFolder
from ldpnet.store.metrics import MetricsWriter
from ldpnet.store.recorder import FolderRecorder
from ldpnet.transport.trace import TraceReader

KEY_BYTES = 32


def rebuild(
    folder: RunFolder, model: Model | None = None, settings: Mapping[str, Any] | None = None
) -> RunPlan:
    """The plan that a folder's run had. Code is never stored, so a `model` from Python is passed again."""
    manifest, source = Manifest.read(folder.manifest), read_source(folder.config)
    for key, value in {**(settings or {}), **({"model": model} if model else {})}.items():
        source.set(key, value, key)
    _leave_out_python(source)
    supplied = Supplied.load(folder.supplied) if folder.supplied.exists() else Supplied()
    supplied.followed = manifest.followed
    with source.locating():
        config, secret = validate(source.values, source.folder), None
        if config.secure:
            if not (folder.key.is_file() and folder.key.stat().st_size == KEY_BYTES):
                raise InputError(
                    f"{folder.key} is gone, and a `secure` run cannot be repeated without its key"
                )
            secret = Key(folder.key.read_bytes(), secure=True)
        plan = compile_config(config, supplied, secret)
    if provenance.data_fingerprint(plan) != manifest.data_fingerprint:
        raise InputError(
            f"the data is not what {folder.path} ran on: the files, or config.yaml, have changed, "
            "or this version reads them otherwise"
        )
    return with_stops(plan, [agent.stops_at for agent in manifest.forecast.agents])


def _leave_out_python(source: Source) -> None:
    """A run can do without a metric that came from Python, but without nothing else."""
    for name, section in source.values.items():
        match section:
            case {"kind": "python"}:
                remedy = "only a class that a config names as file.py:Name can be loaded again"
                if name == "model":
                    remedy = "pass it to ldpnet.verify or ldpnet.resume as `model`"
                raise InputError(f"this run's {name} came from Python; {remedy}")
            case {"metrics": list(metrics)}:
                section["metrics"] = [
                    m for m in metrics if not isinstance(m, dict) or m.get("kind") != "python"
                ]


@contextmanager
def resumed_run(
    folder: RunFolder, rounds: int | None = None, engine: str | None = None, model: Model | None = None
) -> Iterator[Launch | None]:
    """None if nothing is left to do."""
    with folder.locked() as lock:
        manifest, values = Manifest.read(folder.manifest), read_source(folder.config).values
        summary = Summary.read(folder.summary) if folder.summary.exists() else None
        rounds = rounds or manifest.forecast.rounds
        if rounds < manifest.forecast.rounds:
            raise InputError(
                f"--rounds is the new total, and this run has {manifest.forecast.rounds:,} already"
            )
        plan = rebuild(folder, model, {"rounds": rounds, **({"runtime.engine": engine} if engine else {})})
        _refuse_changes(folder, manifest, values, plan)
        if summary and summary.status == "complete" and rounds == summary.rounds:
            yield None
            return
        refuse_unrunnable(plan)
        plan = with_frozen_targets(with_budgets(plan), extended=rounds > manifest.forecast.rounds)
        session = _continued(folder, plan, manifest, summary)
        _reopen(folder, session, manifest, values)
        yield Launch(session, plan.config.runtime, folder, lock)


def _refuse_changes(folder: RunFolder, manifest: Manifest, values: dict[str, Any], plan: RunPlan) -> None:
    same_settings = manifest.config_fingerprint in (None, provenance.config_fingerprint(values, plan.config))
    if not same_settings or values.get("rounds") not in (manifest.forecast.rounds, manifest.earlier_rounds):
        raise InputError(f"{folder.config}, or code that it names, has changed; --rounds extends a run")
    if (stored := manifest.constants) and stored != provenance.constants(plan)[: len(stored)]:
        raise InputError(
            "the model's size, clip or regularizer is not what this run had, or a class of yours has changed "
            "its code, gradient calls, exchanges or claim"
        )
    if manifest.graph_fingerprint not in (None, plan.network.fingerprint):
        raise InputError(f"the graph is not what {folder.path} ran on")


def _continued(folder: RunFolder, plan: RunPlan, manifest: Manifest, summary: Summary | None) -> Session:
    session, saved = (
        session_in(folder, plan, _forecast_again(plan, manifest.forecast)),
        _usable_checkpoint(folder, plan),
    )
    reporting, first_round, recorder = (
        session.plan.reporting,
        saved[0].round if saved else 0,
        FolderRecorder(folder),
    )
    known = [agent.rounds_released for agent in summary.agents] if summary else [None] * len(plan.agents)
    limits = most_rounds_released(
        plan.agents, known, recorder if reporting.traced and not manifest.remote else None
    )
    released = [min(count, manifest.forecast.rounds) for count in limits]
    if plan.config.secure and max(released) > first_round:
        unchecked = not reporting.traced or manifest.remote
        if summary and not summary.resumable and not unchecked:  # A copy may have cut a trace short.
            traced = map(recorder.traced_rounds, plan.agents)
            unchecked = any(sent > held for sent, held in zip(released, traced, strict=True))
        if unchecked:
            _refuse_unchecked_repeats(manifest, plan, first_round)
    sent_before = []
    if reporting.remote and reporting.traced:
        tick = first_round * plan.config.algorithm.exchanges
        for path in (folder.trace_file(agent.index) for agent in plan.agents):
            sent_before.append(list(islice(TraceReader(path), tick, None)) if path.is_file() else [])
    pasts = list(map(Past, released, _stated(manifest, summary, recorder)))
    return replace(session, first_round=first_round, saved=saved, sent_before=sent_before, pasts=pasts)


def _forecast_again(plan: RunPlan, earlier: Forecast) -> Forecast:
    """It loses none of the earlier caveats."""
    outlook = forecast(plan)
    caveats = {caveat.text: caveat for caveat in (*earlier.guarantee.caveats, *outlook.guarantee.caveats)}
    caveats.pop(UNCHECKED_GAIN.text, None)  # Planning has now checked it.
    guarantee = replace(outlook.guarantee, caveats=tuple(caveats.values()))
    return replace(outlook, warnings=earlier.warnings, guarantee=guarantee)


def _stated(manifest: Manifest, summary: Summary | None, recorder: FolderRecorder) -> list[Loss]:
    """For each agent, the largest loss that any file of the run has stated."""
    agents = len(manifest.forecast.agents)
    losses = manifest.stated or [Loss(0.0, 0.0)] * agents
    if summary:
        losses = [agent.loss.at_least(loss) for agent, loss in zip(summary.agents, losses, strict=True)]
    for evaluation in recorder.evaluations(agents)[-1:]:
        losses = list(map(Loss.at_least, losses, shown_losses(evaluation, manifest.forecast.agents)))
    losses = [
        loss.at_least(EXPOSED) if index in manifest.exposed else loss for index, loss in enumerate(losses)
    ]
    return [replace(loss, bound=loss.delta) for loss in losses]  # JSON has no infinity.


def _reopen(folder: RunFolder, session: Session, manifest: Manifest, values: dict[str, Any]) -> None:
    """The manifest comes first, and names both lengths, so that a kill between these writes does no harm."""
    plan = session.plan
    manifest = replace(
        manifest,
        forecast=plan.forecast,
        started=time.time(),
        launcher_pid=os.getpid(),
        earlier_rounds=values["rounds"],
        remote=manifest.remote or plan.reporting.remote,
        versions=provenance.versions(),
        processor=provenance.processor(),
        moved_at=max(past.released for past in session.pasts) if _move_since(manifest) else manifest.moved_at,
        stated=[past.stated for past in session.pasts if past.stated],
    )
    write_json(folder.manifest, manifest.as_json())
    write_whole(folder.config, to_yaml(values | {"rounds": plan.forecast.rounds}).encode())
    for stale in (folder.summary, folder.model(exact=True), folder.model(exact=False)):
        stale.unlink(missing_ok=True)
    if not session.saved:
        folder.checkpoint.unlink(missing_ok=True)
    # Before any view reads the old rows.
    MetricsWriter(
        folder.metrics, [agent.name for agent in plan.agents], plan.added_metrics, session.first_round
    )
    folder.log("info", f"resumed from round {session.first_round:,}", event="resumed")


def _move_since(manifest: Manifest) -> str | None:
    """Why floats may not round as they did in the last attempt."""
    if manifest.versions != provenance.versions():
        return f"it used {manifest.versions}, and other versions may round otherwise"
    if manifest.processor not in (None, provenance.processor()):
        return f"it ran on {manifest.processor}, and this processor may round otherwise"
    return None


def _refuse_unchecked_repeats(manifest: Manifest, plan: RunPlan, first_round: int) -> None:
    """Rounds that no trace holds are sent again on trust. The same noise on another gradient would cancel."""
    config = plan.config
    if move := _move_since(manifest):
        doubt = move
    elif first_round < manifest.moved_at:
        doubt = f"its first {manifest.moved_at:,} ran on another processor or with other versions"
    elif not config.model.in_closed_form:
        doubt = "its model may have changed, or round otherwise"
    elif not is_built_in(config.mechanism, config.algorithm, *config.algorithm.phases):
        doubt = "its code from outside may have changed"
    else:
        return
    raise InputError(
        f"this `secure` run may have sent rounds that no trace holds, and {doubt}; "
        "sending them again could leak"
    )


def _usable_checkpoint(folder: RunFolder, plan: RunPlan) -> list[SavedAgent]:
    saved = read_checkpoint(folder) or []
    if plan.config.trace == "none":
        return saved
    needed, usable = saved[0].round * plan.config.algorithm.exchanges if saved else 0, True
    for path in (folder.trace_file(agent.index) for agent in plan.agents):
        if not path.is_file():
            if saved:
                raise InputError(f"{path} is gone, so nothing shows what this agent has sent")
            continue
        reader = TraceReader(path)
        usable &= sum(1 for _ in reader) >= needed
        if reader.damaged:
            raise InputError(f"{reader.flaw}; going on would cut off what follows")
    return saved if usable else []
