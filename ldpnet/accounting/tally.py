"""One agent's δ from its ledger. The monitor feeds it reports; a forecast feeds it the timetable."""

from dataclasses import dataclass, replace

import numpy as np

from ldpnet.accounting.guarantee import Adjacency, Curve, Loss
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proof import Certificate
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import Account

EXPECTED_ROUNDS = 1 << 15
EXPECTED_DRAWS = 1 << 17


@dataclass(frozen=True, eq=False)
class Tally:
    """A value: `after` gives the tally some rounds later, and leaves this one as it was.

    The recursion is exact however the rounds are cut up. The tight bound gives up a little at each cut, so
    it is `settled` in fixed blocks, and is then the same for a monitor and for a forecast. The rounds since
    then are `pending`, and `idle` holds the records that came while the agent stood still.
    """

    certificate: Certificate
    settled: Account
    rounds: int = 0
    pending: Ledger | None = None
    idle: Ledger | None = None

    def after(self, ledger: Ledger) -> "Tally":
        rounds = self.rounds + len(ledger)
        if not self.settled.counts or not len(ledger):
            return replace(self, rounds=rounds)
        if self.idle:
            ledger = Ledger.join([self.idle, ledger])
        rest, idle = ledger.while_active(self.settled.cumulative)
        if self.pending:
            rest = Ledger.join([self.pending, rest])
        settled, length = self.settled, self.certificate.block_rounds
        with np.errstate(all="ignore"):
            if not length:
                return Tally(self.certificate, settled.after(rest) if rest else settled, rounds, None, idle)
            while len(rest) >= length:
                block, rest = rest.split(length)
                settled = settled.after(block)
        return Tally(self.certificate, settled, rounds, rest, idle)

    def until(self, timetable: Timetable, rounds: int) -> "Tally":
        """With the rounds up to `rounds` counted as the timetable foresees them."""
        draws = timetable.arrivals.per_round if timetable.arrivals.mode == "resample" else 1
        length = max(1, min(self.settled.rounds_at_once or EXPECTED_ROUNDS, EXPECTED_DRAWS // max(1, draws)))
        last = rounds if timetable.stops_at is None else min(rounds, timetable.stops_at)
        tally = self
        while tally.settled.counts and tally.rounds < last:
            tally = tally.after(timetable.expected(tally.rounds, min(last, tally.rounds + length)))
        return replace(tally, rounds=max(tally.rounds, rounds))

    @property
    def account(self) -> Account:
        if not self.pending:
            return self.settled
        with np.errstate(all="ignore"):
            return self.settled.after(self.pending)

    def loss(self) -> Loss:
        return self.certificate.loss(self.account)

    def curves(self) -> dict[Adjacency, Curve]:
        return self.certificate.curves(self.account)

    @property
    def method(self) -> str | None:
        """The name of the bound that gives the `loss`."""
        return self.certificate.method_for(self.account)
