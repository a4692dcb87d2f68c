"""Re-executing each agent on its recorded inbox, to check that it sent what the trace says."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.agents.group import Group
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import AgentName
from ldpnet.errors import AgentError, InputError
from ldpnet.models.base import Model
from ldpnet.runtime.resume import rebuild
from ldpnet.store.folder import RunFolder
from ldpnet.store.journal import connected
from ldpnet.transport.mailbox import Mailbox
from ldpnet.transport.outbox import Outbox
from ldpnet.transport.repeats import Comparer, Match
from ldpnet.transport.trace import TraceReader


@dataclass(frozen=True)
class Verdict:
    """`messages` matched, `last_bits` of them only up to the last bits of a float.

    Unless `ok`, `agent` and `round` name the first that did not, and `problem` how. `notes` say where the
    trace is not whole.
    """

    messages: int
    rounds: int
    agent: AgentName | None = None
    round: int | None = None
    problem: str | None = None
    notes: list[str] = field(default_factory=list)
    last_bits: int = 0

    @property
    def ok(self) -> bool:
        return self.problem is None


class _Mismatch(Exception):
    pass


class _Witness:
    """One agent, beside its trace."""

    def __init__(self, plan: AgentPlan, folder: RunFolder) -> None:
        self.name = plan.name
        self.reader = TraceReader(folder.trace_file(plan.index))
        self.group = Group([connected(plan, folder)])
        self.mailbox, self.outbox, self._compare = Mailbox(self.group), Outbox(self.group), Comparer()

    def check(self, tick: int, frames: list[bytes]) -> Match | None:
        """None if an in-neighbour's file was cut short."""
        group = self.group
        if tick and (group.tick != tick - 1 or not self.mailbox.is_complete()):
            return None
        try:
            if tick:
                self.mailbox.deliver()
                group.advance()
            expected = self.outbox.frames(tick, group.release())[0]
        except AgentError as error:
            raise _Mismatch(f"re-executing it failed: {error.cause}") from error
        if (match := self._compare(expected, frames)) is Match.DIFFERENT:
            raise _Mismatch("its message differs from the re-executed one")
        if (self.reader.fates or []) != [list(fate) for fate in self.outbox.fates[tick][0] or ()]:
            raise _Mismatch("its message had another fate on some link")
        return match


def verify_run(folder: RunFolder, model: Model | None = None) -> Verdict:
    if not folder.trace.is_dir():
        raise InputError(f"{folder.path} holds no trace; a run with `trace: none` records none")
    plans = rebuild(folder, model).agents
    for plan in plans:
        if not folder.trace_file(plan.index).is_file():
            return Verdict(0, 0, plan.name, 0, "its trace file is missing")
    with threadpool_limits(1), np.errstate(all="ignore"):
        return _verify([_Witness(plan, folder) for plan in plans], plans[0].algorithm.exchanges)


def _verify(witnesses: list[_Witness], exchanges: int) -> Verdict:
    found, rounds = Counter[Match | None](), 0

    def failed(witness: _Witness, round_: int, problem: str) -> Verdict:
        return Verdict(found.total() - found[None], rounds, witness.name, round_, problem)

    for tick, recorded in enumerate(zip_longest(*(witness.reader for witness in witnesses))):
        for witness, frames in zip(witnesses, recorded, strict=True):
            if frames is None:
                if witness.reader.damaged:
                    return failed(witness, tick // exchanges, "its record is damaged")
                continue
            try:
                found[match := witness.check(tick, frames)] += 1
            except _Mismatch as problem:
                return failed(witness, tick // exchanges, str(problem))
            rounds = rounds if match is None else tick // exchanges + 1
        for witness, frames in zip(witnesses, recorded, strict=True):
            for audience, frame in zip(witness.outbox.audiences[0], frames or [], strict=False):
                for receiver in audience.receivers:
                    witnesses[receiver].mailbox.accept(frame)
    for witness in witnesses:
        if witness.reader.damaged:
            return failed(witness, witness.reader.rounds // exchanges, "its record is damaged")
    notes = [witness.reader.flaw for witness in witnesses if witness.reader.flaw]
    if unchecked := found[None]:
        notes.append(
            f"{unchecked} later messages could not be checked, as their senders' inboxes are incomplete"
        )
    return Verdict(found.total() - unchecked, rounds, notes=notes, last_bits=found[Match.LAST_BITS])
