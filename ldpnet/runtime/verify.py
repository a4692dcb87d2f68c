"""Re-executing each agent on its recorded inbox, to check that it sent what the trace says."""

from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.agents.stack import Stack
from ldpnet.arrays import AgentName
from ldpnet.errors import AgentError, InputError
from ldpnet.models.base import Model
from ldpnet.planning.setup import Setup
from ldpnet.runtime.resume import rebuild
from ldpnet.store.folder import RunFolder
from ldpnet.store.journal import connected
from ldpnet.transport.inbox import Inbox
from ldpnet.transport.outbox import Outbox
from ldpnet.transport.trace import TraceReader, trace_path
from ldpnet.transport.wire import same_content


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
        [Outbox([p]) for p in plans],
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
                expected = outbox.frames(tick, stack.release())[0]
            except AgentError as error:
                return Verdict(matched, rounds, plan.name, round_, f"re-executing it failed: {error.cause}")
            if not all(map(same_content, expected, frames)):
                return Verdict(
                    matched, rounds, plan.name, round_, "its message differs from the re-executed one"
                )
            if readers[plan.index].fates != ([list(fate) for fate in outbox.fates(0, tick) or ()] or None):
                return Verdict(
                    matched, rounds, plan.name, round_, "its message had another fate on some link"
                )
            matched, rounds = matched + 1, round_ + 1
        for outbox, frames in zip(outboxes, recorded, strict=True):
            for audience, frame in zip(outbox.audiences[0], frames or [], strict=False):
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
