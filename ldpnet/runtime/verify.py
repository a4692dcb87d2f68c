"""Re-executing each agent on its recorded inbox, to check that it sent what the trace says."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.agents.stack import Stack
from ldpnet.arrays import AgentName
from ldpnet.config.load import located
from ldpnet.config.setup import Setup, compile_config
from ldpnet.config.source import read_source
from ldpnet.config.validate import validate
from ldpnet.errors import AgentError, InputError
from ldpnet.problems.models import Model
from ldpnet.problems.records import fingerprint
from ldpnet.problems.supplied import Supplied
from ldpnet.randomness import Key
from ldpnet.runtime.folder import RunFolder, read_json
from ldpnet.runtime.journal import connected
from ldpnet.transport.inbox import Inbox
from ldpnet.transport.trace import TraceReader, trace_path
from ldpnet.transport.wire import Outbox, same_content


@dataclass(frozen=True)
class Verdict:
    """`messages` matched. Unless `ok`, `agent` and `round` name the first that did not, and `problem` how."""

    messages: int
    rounds: int
    agent: AgentName | None = None
    round: int | None = None
    problem: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.problem is None


def rebuild(folder: RunFolder, model: Model | None = None) -> Setup:
    """The setup that a folder's run had. Code is never stored, so a `model` from Python is passed again."""
    manifest, source = read_json(folder.manifest), read_source(folder.config)
    if model is not None:
        source.set("model", model, "model")
    for name, section in source.values.items():
        if isinstance(section, dict) and section.get("kind") == "python":
            raise InputError(
                f"this run's {name} came from Python; call ldpnet.verify(folder, model=...) with it"
            )
    supplied = Supplied.load(folder.supplied) if folder.supplied.exists() else Supplied()
    with located(source):
        config = validate(source.values, source.folder)
        if config.secure and not folder.key.is_file():
            raise InputError(f"{folder.key} is gone, and a `secure` run cannot be repeated without its key")
        setup = compile_config(
            config, supplied, Key(folder.key.read_bytes(), secure=True) if config.secure else None
        )
    if fingerprint(setup.problem.shards) != manifest["data_fingerprint"]:
        raise InputError(
            f"the data is not what {folder.path} ran on: the files, or config.yaml, have changed"
        )
    stops = (agent["stops_at"] for agent in manifest["agents"])
    return replace(
        setup, plans=[replace(p, stops_at=stop) for p, stop in zip(setup.plans, stops, strict=False)]
    )


def verify_run(folder: RunFolder, model: Model | None = None) -> Verdict:
    if not folder.trace.is_dir():
        raise InputError(f"{folder.path} holds no trace; a run with `trace: none` records none")
    setup = rebuild(folder, model)
    with threadpool_limits(1), np.errstate(all="ignore"):
        return _verify(setup, folder)


def _verify(setup: Setup, folder: RunFolder) -> Verdict:
    plans = setup.plans
    for plan in plans:
        if not trace_path(folder.trace, plan.index).is_file():
            return Verdict(0, 0, plan.name, 0, "its trace file is missing")
    readers = [TraceReader(trace_path(folder.trace, plan.index)) for plan in plans]
    stacks, inboxes, outboxes = (
        [Stack([connected(p, folder)]) for p in plans],
        [Inbox(p) for p in plans],
        [Outbox(p) for p in plans],
    )
    matched = unchecked = rounds = 0
    for tick, recorded in enumerate(zip_longest(*readers)):
        round_ = tick // plans[0].algorithm.exchanges
        for plan, stack, inbox, outbox, frames in zip(
            plans, stacks, inboxes, outboxes, recorded, strict=True
        ):
            if frames is None:
                if readers[plan.index].damaged:
                    return Verdict(matched, rounds, plan.name, round_, "its record is damaged")
                continue
            if tick and (stack.tick != tick - 1 or not inbox.is_complete()):
                unchecked += 1  # An in-neighbour's file was cut short.
                continue
            try:
                if tick:
                    stack.advance(inbox.mix())
                expected = outbox.frames(tick, stack.release())
            except AgentError as error:
                return Verdict(matched, rounds, plan.name, round_, f"re-executing it failed: {error.cause}")
            if not all(map(same_content, expected, frames)):
                return Verdict(
                    matched, rounds, plan.name, round_, "its message differs from the re-executed one"
                )
            matched, rounds = matched + 1, round_ + 1
        for outbox, frames in zip(outboxes, recorded, strict=True):
            for audience, frame in zip(outbox.audiences, frames or [], strict=False):
                for receiver in audience.receivers:
                    inboxes[receiver].accept(frame)
    for plan, reader in zip(plans, readers, strict=True):
        if reader.damaged:
            return Verdict(
                matched, rounds, plan.name, reader.rounds // plan.algorithm.exchanges, "its record is damaged"
            )
    notes = [reader.flaw for reader in readers if reader.flaw]
    if unchecked:
        notes.append(
            f"{unchecked} later messages could not be checked, as their senders' inboxes are incomplete"
        )
    return Verdict(matched, rounds, notes=notes)
