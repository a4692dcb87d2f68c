"""Every agent's tally, as its reports come in."""

from collections.abc import Hashable, Sequence

from ldpnet.accounting.guarantee import Loss
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.tally import Tally
from ldpnet.runtime.session import Session
from ldpnet.runtime.telemetry import Report
from ldpnet.store.recorder import Recorder

# What has been worked out for one report. Agents and seeds that share a tally and a ledger share this too.
Worked = dict[Hashable, tuple[Tally, list[Loss]]]


class Accountant:
    def __init__(self, session: Session, recorder: Recorder) -> None:
        self._session = session
        self.tallies = [certificate.open_tally() for certificate in session.plan.certificates]
        if session.first_round:
            self.tallies = [
                tally.until(recorder.as_it_arrived(plan), session.first_round)
                for tally, plan in zip(self.tallies, session.plan.agents, strict=True)
            ]

    def add(self, report: Report, marks: Sequence[int], worked: Worked) -> list[list[Loss]]:
        """For each of the report's agents, its loss at each of these rounds."""
        losses = []
        for agent, ledger in enumerate(report.ledgers, report.agent):
            tally = self.tallies[agent]
            alike = tally if tally.rounds else tally.certificate, ledger
            if alike not in worked:
                worked[alike] = _along(tally, ledger.split(tally.rounds - report.start)[1], marks)
            self.tallies[agent], own = worked[alike]
            if (past := self._session.past(agent)).stated:
                own = [past.floor(loss, mark) for loss, mark in zip(own, marks, strict=True)]
            losses.append(own)
        return losses


def _along(tally: Tally, ledger: Ledger, marks: Sequence[int]) -> tuple[Tally, list[Loss]]:
    losses = []
    for mark in marks:
        before, ledger = ledger.split(mark - tally.rounds)
        tally = tally.after(before)
        losses.append(tally.loss())
    return tally.after(ledger), losses
