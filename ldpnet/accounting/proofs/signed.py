"""The signed bound, for a gradient that is h θ less the mean record.

The replaced record moves every round's gradient along one vector, of length at most S. So Δψ and Δθ are
multiples of that vector, and are followed exactly. As signs cancel, a smaller weight may cost more: no
envelope of the weights will do, and every record is followed with its own.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proofs.recursion import Recursion
from ldpnet.accounting.recurrence import responses
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import RECENT_BATCHES, Account, History, Priced, follow_worst_record
from ldpnet.arrays import Floats, Ints

LARGEST_RESAMPLED_SHARD = 8192
PIECE_ROUNDS = 64
# Work is rounds times rows, at about 50 ns each. Once it is spent, the signs are given up. The agents share
# `MOST_WORK`, and `TAIL_WORK` for the rounds between the run's end and the unlimited tail.
MOST_WORK = 1 << 26
LEAST_WORK = 1 << 20
TAIL_WORK = 1 << 24
CHEAP_ROWS = 256
# Records whose differences are this close to each other's, relative to the largest, share a row.
ALIKE = 1e-13


@dataclass(frozen=True)
class Signed(Recursion):
    """Both `lipschitz` and `convexity` are h. The network has so many `agents`."""

    agents: int = 1

    @property
    def method(self) -> str:
        return "signed"

    def method_for(self, account: Account) -> str:
        return self.method if isinstance(account, SignedRecords) else "signed, then contraction"

    def open_account(self) -> "SignedRecords":
        rows = self.usage.repeats or 1
        return SignedRecords(
            certificate=self,
            respond=self.respond,
            costs=np.zeros(rows),
            centres=np.zeros((rows, 2)),
            times_drawn=np.zeros(rows, np.int64),
            work_left=max(LEAST_WORK, MOST_WORK // self.agents),
        )

    def unlimited_cost(self, timetable: Timetable, tally: Tally) -> float:
        if isinstance(account := tally.settled, SignedRecords):
            work = min(account.work_left, TAIL_WORK // self.agents)
            tally = replace(tally, settled=replace(account, work_left=work))
        return super().unlimited_cost(timetable, tally)

    def responses(self, ledger: Ledger) -> Floats:
        """[cause, t, variable], for a unit in each variable at the start, and a weight of 1 in each round."""
        steps = self.steps(ledger)
        matrices = self.dynamics.transitions(self.r, self.c, steps * self.lipschitz, ledger.gain)
        return responses(matrices, self.dynamics.impulses(ledger.gain) * (steps * self.sensitivity)[:, None])


@dataclass(frozen=True, kw_only=True)
class SignedRecords(Priced):
    """A row for each record of a resampled shard, or else for each round in which records came.

    `centres` are the signed differences. Row 0 also stands for the older rounds, whose records have the same
    weights from now on, cost no more so far, and lie within `radius` of its centre.
    """

    certificate: Signed
    centres: Floats
    radius: Floats = field(default_factory=lambda: np.zeros(2))
    times_drawn: Ints
    work_left: int
    received: int = 0
    rounds: int = 0

    @property
    def cumulative(self) -> bool:
        return not self.certificate.usage.batch

    def after(self, ledger: Ledger) -> Account:  # type: ignore[override]
        """Rows are merged at fixed rounds, so that it does not matter how the ledger was cut."""
        account = self
        while len(ledger):
            piece, ledger = ledger.split(PIECE_ROUNDS - account.rounds % PIECE_ROUNDS)
            account = account._after_piece(piece)
            if account.rounds % PIECE_ROUNDS == 0:
                account = account._merged()
                work = PIECE_ROUNDS * max(len(account.costs), CHEAP_ROWS)
                account = replace(account, work_left=account.work_left - work)
            if account.work_left <= 0:
                lengths = account._without_signs()
                return lengths.after(ledger) if len(ledger) else lengths
        return account

    def _draws(self, ledger: Ledger) -> Ints:
        """[row, round]: how often the row's record came. Rows past the present ones are new."""
        rounds = len(ledger)
        if self.certificate.usage.repeats:
            places = ledger.draws * rounds + np.repeat(np.arange(rounds), ledger.arrived)
            return np.bincount(places, minlength=len(self.costs) * rounds).reshape(-1, rounds)
        first_rounds = np.eye(rounds, dtype=np.int64)[ledger.arrived > 0]
        return np.vstack([np.zeros((len(self.costs), rounds), np.int64), first_rounds])

    def _after_piece(self, ledger: Ledger) -> Self:
        draws, old = self._draws(ledger), len(self.costs)
        received = self.received + np.cumsum(ledger.arrived)
        times_drawn = np.append(self.times_drawn, np.zeros(len(draws) - old, np.int64))
        causes = np.zeros((len(draws), 2 + len(ledger)))
        causes[:old, :2] = self.centres
        if self.cumulative:
            causes[:, 2:] = (times_drawn[:, None] + draws.cumsum(axis=1)) / np.maximum(received, 1)
        else:
            causes[:, 2:] = draws / np.maximum(ledger.arrived, 1)
        unit = self.certificate.responses(ledger).reshape(2 + len(ledger), -1)
        signed, radii = causes @ unit, self.radius @ np.abs(unit[:2])
        lengths, norm = np.abs(signed), self.certificate.norm
        lengths[0] += radii
        costs = lengths[:, :-2] ** norm @ ledger.precision.ravel() ** norm
        costs[:old] += self.costs
        return replace(
            self,
            costs=costs,
            states=lengths[:, -2:].copy(),
            centres=signed[:, -2:].copy(),
            radius=radii[-2:],
            times_drawn=times_drawn + draws.sum(axis=1),
            received=int(received[-1]),
            rounds=self.rounds + len(ledger),
            strayed=self._strayed_by(ledger),
        )

    def _merged(self) -> Self:
        if self.certificate.usage.repeats:
            return self
        # Until the first merge row 0 stands for no record, and is like none.
        first = int(self.times_drawn[0] == 0 and len(self.costs) > 1)
        is_alike = (np.abs(self.centres[first:] - self.centres[first]) <= ALIKE * self.states.max()).all(
            axis=1
        )
        old = max(
            first + 1, first + int(np.argmin(np.append(is_alike, False))), len(self.costs) - RECENT_BATCHES
        )
        corners = np.vstack(
            [self.centres[first:old], self.centres[first] - self.radius, self.centres[first] + self.radius]
        )
        low, high = corners.min(axis=0), corners.max(axis=0)
        return replace(
            self,
            costs=np.append(self.costs[:old].max(), self.costs[old:]),
            states=np.vstack([self.states[:old].max(axis=0), self.states[old:]]),
            centres=np.vstack([(low + high) / 2, self.centres[old:]]),
            radius=(high - low) / 2,
            times_drawn=self.times_drawn[old - 1 :],
        )

    def _without_signs(self) -> Account:
        usage = self.certificate.usage
        if usage.batch:
            fresh = follow_worst_record(usage, self.respond)
            return replace(fresh, costs=self.costs, states=self.states, strayed=self.strayed)
        return History(
            respond=self.respond,
            costs=self.costs.max(keepdims=True),
            states=self.states.max(axis=0, keepdims=True),
            strayed=self.strayed,
            received=self.received,
            times_drawn=self.times_drawn if usage.repeats else None,
        )
