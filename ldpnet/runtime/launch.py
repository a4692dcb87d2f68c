"""A run from start to end: fill the folder, drive an engine, and see that a summary gets written."""

import importlib.util
import math
import os
import shutil
import time
from dataclasses import replace
from typing import Any

from ldpnet.accounting.tally import Tally
from ldpnet.agents.phases import Phases
from ldpnet.config.schema import Config
from ldpnet.config.validate import to_plain
from ldpnet.data.followed import Followed
from ldpnet.errors import InputError, RunError
from ldpnet.planning.load import to_yaml
from ldpnet.planning.setup import Setup
from ldpnet.records import Absent
from ldpnet.runtime.blueprint import describe_model
from ldpnet.runtime.engines.limits import DESCRIPTORS_PER_AGENT, most_descriptors
from ldpnet.runtime.job import AgentJob, Ending, Job
from ldpnet.runtime.provenance import (
    config_fingerprint,
    constants,
    data_fingerprint,
    graph_fingerprint,
    versions,
)
from ldpnet.runtime.signals import StopRequest
from ldpnet.runtime.summary import summarize
from ldpnet.runtime.telemetry import Evaluations
from ldpnet.store.folder import FORMAT, RunFolder, read_json, write_json
from ldpnet.store.metrics import MetricsReader
from ldpnet.transport.trace import trace_header

# One evaluation tries every agent's θ on every agent's records, so larger networks get fewer.
EVALUATED_ROWS = 2500
FEWEST_EVALUATIONS = 10
DRAWN_AGENTS = 300
FEWEST_BETWEEN_CHECKPOINTS = 50


def _public_settings(setup: Setup) -> dict[str, Any]:
    """A list of what may go into a trace, so that a new setting stays out until it is added here."""
    plain = to_plain(setup.config)
    allowed = {
        "model": ("kind", "l2", "clip", "clip_norm", "intercept", "shape", "outputs", "kernel"),
        "algorithm": ("kind", "step", "gradient", "gradient_at", "eigenvector"),
        "mechanism": ("kind", "psi_scale", "protect"),
    }
    public = {
        name: {key: plain[name][key] for key in keys if key in plain[name]} for name, keys in allowed.items()
    }
    for section in public.values():
        section["kind"] = os.path.basename(section["kind"])  # A user's file has a private path.
    problem = setup.problem
    data = {
        "shape": problem.shape or [problem.bounds.features],
        "classes": len(problem.classes),
        "bound": problem.bounds.box,
    }
    return {**public, "data": data, "simulation": not setup.config.secure}


def refuse_unrunnable(setup: Setup) -> None:
    if isinstance(setup.plans[0].shard, Absent):
        raise InputError(
            "`planned` data has counts but no records: `check` and `audit` take it, `run` cannot"
        )
    options, agents = setup.config.runtime, len(setup.plans)
    if options.engine == "ray":
        if options.on_crash == "restart" or isinstance(setup.plans[0].shard, Followed):
            raise InputError(
                "the `ray` engine neither follows streams nor restarts agents; `ldpnet resume` goes on"
            )
        if importlib.util.find_spec("ray") is None:
            raise InputError("the `ray` engine needs Ray; install it with pip install 'PATH_TO_LDPNET[ray]'")
    if options.engine != "inline" and (limit := most_descriptors()) < (
        needed := DESCRIPTORS_PER_AGENT * agents + 64
    ):
        raise InputError(
            f"{agents:,} agent processes take {needed:,} open files, and this system allows {limit:,}; "
            "raise that with `ulimit -Hn`, or use --engine inline"
        )


def open_run(setup: Setup, outlook: dict[str, Any], folder: RunFolder) -> Job:
    """Write what describes the run into its new folder. `outlook` is the forecast."""
    config = setup.config
    if config.secure:
        folder.key.touch(mode=0o600)
        folder.key.write_bytes(setup.plans[0].key.secret)
    folder.config.write_text(to_yaml(config), encoding="utf-8")
    if setup.supplied.arrays:
        setup.supplied.save(folder.supplied)
    if config.trace != "none":
        folder.trace.mkdir()
    for warning in setup.warnings:
        folder.log("warning", warning)
    manifest = {
        **outlook,
        "format": FORMAT,
        "started": time.time(),
        "launcher_pid": os.getpid(),
        "data_fingerprint": data_fingerprint(setup),
        "config_fingerprint": config_fingerprint(to_plain(config), config),
        "remote": config.runtime.engine == "ray",
        "constants": constants(setup),
        "followed": shard.as_json() if isinstance(shard := setup.plans[0].shard, Followed) else None,
        "graph_fingerprint": graph_fingerprint(setup),
        "classes": setup.problem.classes,
        "links": setup.network.edges if setup.network.size <= DRAWN_AGENTS else None,
        "versions": versions(),
    }
    write_json(folder.manifest, manifest)
    return plan_job(setup, outlook, folder)


def _evaluations(config: Config, agents: int) -> Evaluations:
    options = config.monitor
    count = options.evaluations or min(
        config.model.evaluations, max(FEWEST_EVALUATIONS, EVALUATED_ROWS // agents)
    )
    evaluations = Evaluations.spread(config.rounds, count, options.history)
    if options.every:
        evaluations = Evaluations(options.every, frozenset(), options.history)
    if options.average:
        return replace(evaluations, averaged_from=config.rounds - math.ceil(options.average * config.rounds))
    return evaluations


def plan_job(setup: Setup, outlook: dict[str, Any], folder: RunFolder) -> Job:
    config, names, public = setup.config, setup.network.names, _public_settings(setup)
    shared = AgentJob(
        setup.plans[0],
        RunFolder(folder.path.absolute()),
        None,
        _evaluations(config, len(names)),
        config.runtime.checkpoint_every
        or max(FEWEST_BETWEEN_CHECKPOINTS, len(names) // 10, min(config.rounds // 20, 10_000)),
        faulty=any(plan.outgoing or plan.presence for plan in setup.plans),
        restartable=config.runtime.on_crash == "restart",
        remote=config.runtime.engine == "ray",
    )
    agents = [
        replace(
            shared,
            plan=plan,
            trace_header=None if config.trace == "none" else trace_header(plan, names, public),
        )
        for plan in setup.plans
    ]
    facts = {"engine": config.runtime.engine, "simulation": not config.secure, "view": config.monitor.view}
    facts |= {key: outlook[key] for key in ("method", "records_per_person", "epsilon_adjacency", "caveats")}
    silences = [
        (plan.stops_at, f"agent {plan.name} has spent its budget and is silent from round {plan.stops_at}")
        for plan in setup.plans
        if plan.stops_at is not None
    ]
    events = [*silences, *config.faults.events()]
    return Job(
        agents,
        setup.terms,
        setup.problem.test,
        facts,
        outlook["agents"],
        describe_model(setup),
        events,
        [0] * len(names),
        config.monitor.gap and config.model.has_optimum,
        config.monitor.heterogeneity or isinstance(config.algorithm, Phases),
        config.monitor.target_gap,
        any(caveat.uncovers for caveat in setup.problem.caveats),
    )


def execute(setup: Setup, job: Job, stop: StopRequest, lock: int) -> dict[str, Any]:
    """Run to the end, and return the summary. `lock` is the folder's."""
    ending = None
    try:
        if setup.config.runtime.engine == "inline":
            from ldpnet.runtime.engines.inline import run_inline

            run_inline(job, stop)
        else:
            from ldpnet.runtime.engines.processes import run_processes

            run_processes(job, setup.config.runtime, stop, lock)
    except KeyboardInterrupt:
        ending = Ending("interrupted")
    except (RunError, OSError) as error:
        ending = Ending("failed", str(error))
    except Exception as error:
        _summarize_without_monitor(job, Ending("failed", f"{type(error).__name__}: {error}"))
        raise
    if not job.folder.summary.exists():
        _summarize_without_monitor(job, ending or Ending("failed", _last_words(job.folder)))
    return read_json(job.folder.summary)


def _last_words(folder: RunFolder) -> str:
    lines = (
        folder.output.read_text(encoding="utf-8", errors="replace").splitlines()
        if folder.output.exists()
        else []
    )
    if shutil.disk_usage(folder.path).free < 1 << 20:
        return "the disk is full"
    return next((line for line in reversed(lines) if line.startswith("the monitor ")), None) or (
        f"the supervisor process ended unexpectedly{': ' + lines[-1] if lines else ''}"
    )


def _summarize_without_monitor(job: Job, ending: Ending) -> None:
    evaluated = MetricsReader(job.folder.metrics, len(job.agents)).read()
    tallies = [Tally(terms) for terms in job.terms]
    summary = summarize(
        job, ending, tallies, [None] * len(tallies), evaluated[-1] if evaluated else [], {}, {}
    )
    write_json(job.folder.summary, summary)
