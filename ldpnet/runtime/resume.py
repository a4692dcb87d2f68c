"""Going on with a run from its folder.

Every draw follows from the key and the round, so the rounds since the last checkpoint come out as they did
before. None is drawn afresh, and each that the trace holds is compared with it before it is sent again.
"""

import os
import time
from dataclasses import replace
from itertools import islice
from typing import Any

from ldpnet.config.source import read_source
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError
from ldpnet.models.base import MODELS, Model
from ldpnet.planning.load import located, plain_yaml
from ldpnet.planning.setup import Setup, compile_config
from ldpnet.planning.targets import with_budgets, with_frozen_targets
from ldpnet.randomness import Key
from ldpnet.runtime import launch, provenance
from ldpnet.runtime.forecast import forecast
from ldpnet.runtime.job import Job
from ldpnet.runtime.summary import EXPOSED, most_rounds_released
from ldpnet.store.checkpoint import read_checkpoint
from ldpnet.store.folder import RunFolder, read_json, write_json, write_whole
from ldpnet.store.metrics import MetricsWriter
from ldpnet.transport.trace import TraceReader, trace_path

KEY_BYTES = 32


def rebuild(folder: RunFolder, model: Model | None = None, settings: dict[str, Any] | None = None) -> Setup:
    """The setup that a folder's run had. Code is never stored, so a `model` from Python is passed again."""
    manifest, source = read_json(folder.manifest), read_source(folder.config)
    for key, value in ((settings or {}) | ({"model": model} if model else {})).items():
        source.set(key, value, key)
    for name, section in source.values.items():
        if isinstance(section, dict) and section.get("kind") == "python":
            raise InputError(
                f"this run's {name} came from Python; pass it to ldpnet.verify or ldpnet.resume as `model`"
            )
    supplied = Supplied.load(folder.supplied) if folder.supplied.exists() else Supplied()
    supplied.followed = manifest.get("followed")
    with located(source):
        config = validate(source.values, source.folder)
        if config.secure and not (folder.key.is_file() and folder.key.stat().st_size == KEY_BYTES):
            raise InputError(f"{folder.key} is gone, and a `secure` run cannot be repeated without its key")
        setup = compile_config(
            config, supplied, Key(folder.key.read_bytes(), secure=True) if config.secure else None
        )
    if provenance.data_fingerprint(setup) != manifest["data_fingerprint"]:
        raise InputError(
            f"the data is not what {folder.path} ran on: the files, or config.yaml, have changed"
        )
    stops = (agent["stops_at"] for agent in manifest["agents"])
    return replace(
        setup, plans=[replace(p, stops_at=stop) for p, stop in zip(setup.plans, stops, strict=False)]
    )


def reopen_run(
    folder: RunFolder, rounds: int | None = None, engine: str | None = None, model: Model | None = None
) -> tuple[Setup, Job] | None:
    """Make the folder ready to go on, or return None if nothing is left to do. Call it under the lock."""
    manifest, values = read_json(folder.manifest), read_source(folder.config).values
    summary = read_json(folder.summary) if folder.summary.exists() else None
    rounds = rounds or manifest["rounds"]
    if rounds < manifest["rounds"]:
        raise InputError(f"--rounds is the new total, and this run has {manifest['rounds']:,} already")
    setup = rebuild(folder, model, {"rounds": rounds} | ({"runtime.engine": engine} if engine else {}))
    _refuse_changes(folder, manifest, values, setup)
    if summary and summary["status"] == "complete" and rounds == summary["rounds"]:
        return None
    launch.refuse_unrunnable(setup)
    setup = with_frozen_targets(with_budgets(setup))
    outlook = (
        manifest
        if rounds == manifest["rounds"]
        else forecast(setup) | {key: manifest[key] for key in ("warnings", "caveats")}
    )
    job = launch.plan_job(setup, outlook, folder)
    saved = _usable_checkpoint(job)
    known: list[Any] = (
        [agent["rounds_released"] for agent in summary["agents"]] if summary else [None] * len(job.agents)
    )
    earlier = replace(job, agents=[replace(a, remote=manifest.get("remote", False)) for a in job.agents])
    released = [min(count, manifest["rounds"]) for count in most_rounds_released(earlier, known)]
    if max(released) > (saved[0]["round"] if saved else 0):
        _refuse_unchecked_repeats(manifest, setup)
    # The manifest comes first, and names both lengths, so that a kill between these writes does no harm.
    now = {"started": time.time(), "launcher_pid": os.getpid(), "earlier_rounds": values["rounds"]}
    failed = [
        i for i, agent in enumerate(summary["agents"] if summary else ()) if agent["delta_reason"] == EXPOSED
    ]
    now["remote"] = manifest.get("remote", False) or job.agents[0].remote
    now["exposed"] = exposed = sorted({*manifest.get("exposed", ()), *failed})
    write_json(folder.manifest, manifest | outlook | now)
    write_whole(folder.config, plain_yaml(values | {"rounds": rounds}).encode())
    for stale in (
        folder.summary,
        folder.model(True),
        folder.model(False),
        *[folder.checkpoint] * (not saved),
    ):
        stale.unlink(missing_ok=True)
    agents = [replace(agent, saved=saved[index] if saved else None) for index, agent in enumerate(job.agents)]
    tick = saved[0]["round"] * setup.config.algorithm.exchanges if saved else 0
    for index, agent in enumerate(agents):
        if agent.remote and (path := trace_path(folder.trace, index)).is_file():
            agents[index] = replace(agent, sent_before=list(islice(TraceReader(path), tick, None)))
    job = replace(job, agents=agents, released_before=released, exposed_before=exposed)
    MetricsWriter(folder.metrics, setup.network.names, job.first_round)  # Before any view reads the old rows.
    folder.log("info", f"resumed from round {job.first_round:,}", {"event": "resumed"})
    return setup, job


def _refuse_changes(
    folder: RunFolder, manifest: dict[str, Any], values: dict[str, Any], setup: Setup
) -> None:
    settings = provenance.config_fingerprint(values, setup.config)
    if settings != manifest.get("config_fingerprint", settings) or values.get("rounds") not in (
        manifest["rounds"],
        manifest.get("earlier_rounds"),
    ):
        raise InputError(f"{folder.config}, or code that it names, has changed; --rounds extends a run")
    constants = provenance.constants(setup)
    if constants != manifest.get("constants", constants):
        raise InputError("the model's size, clip or regularizer is not what this run had")
    if (graph := provenance.graph_fingerprint(setup)) != manifest.get("graph_fingerprint", graph):
        raise InputError(f"the graph is not what {folder.path} ran on")


def _refuse_unchecked_repeats(manifest: dict[str, Any], setup: Setup) -> None:
    """Rounds that no trace holds are sent again on trust. The same noise on another gradient would cancel."""
    if not setup.config.secure or (setup.config.trace != "none" and not manifest.get("remote")):
        return
    if manifest["versions"] != provenance.versions():
        doubt = f"it used {manifest['versions']}, and other versions may round otherwise"
    elif type(setup.config.model) not in MODELS.values():
        doubt = "its model may have changed, or round otherwise"
    else:
        return
    raise InputError(
        "this `secure` run may have sent rounds that no trace "
        f"holds, and {doubt}; sending them again could leak"
    )


def _usable_checkpoint(job: Job) -> list[dict[str, Any]] | None:
    saved = read_checkpoint(job.folder)
    needed = saved[0]["round"] * job.plans[0].algorithm.exchanges if saved else 0
    for agent in job.agents:
        if agent.trace_header:
            if not (path := trace_path(job.folder.trace, agent.plan.index)).is_file():
                if saved:
                    raise InputError(f"{path} is gone, so nothing shows what this agent has sent")
                continue
            reader = TraceReader(path)
            saved = saved if sum(1 for _ in reader) >= needed else None
            if reader.damaged:
                raise InputError(f"{reader.flaw}; going on would cut off what follows")
    return saved
