"""The least of several bounds that all hold. Which one that is follows from public facts alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ldpnet.accounting.guarantee import Adjacency, Curve, Loss, Target
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proof import Certificate
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import Account
from ldpnet.errors import InputError


def least_of(certificates: Sequence[Certificate]) -> Certificate:
    return Least(tuple(certificates)) if len(certificates) > 1 else certificates[0]


def _size(loss: Loss) -> tuple[float, float]:
    return loss.bound, loss.epsilon or 0


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-12)


@dataclass(frozen=True)
class Least(Certificate):
    """Each of the `rivals` keeps a tally of its own."""

    rivals: tuple[Certificate, ...]

    @property
    def block_rounds(self) -> int:
        return max(rival.block_rounds for rival in self.rivals)

    def tally_of(self, tallies: Sequence[Tally]) -> "LeastTally":
        return LeastTally(self, tallies[0].settled, tallies[0].rounds, rivals=tuple(tallies))

    def open_tally(self) -> "LeastTally":
        return self.tally_of([rival.open_tally() for rival in self.rivals])

    def whole_run(self, timetable: Timetable) -> "LeastTally":
        return self.tally_of([rival.whole_run(timetable) for rival in self.rivals])

    def unlimited(self, timetable: Timetable, tally: Tally) -> Loss:
        assert isinstance(tally, LeastTally)
        return min((own.certificate.unlimited(timetable, own) for own in tally.rivals), key=_size)

    def scale_for(self, timetable: Timetable, target: Target) -> float | None:
        scales, refusals = [], []
        for rival in self.rivals:
            try:
                scale = rival.scale_for(timetable, target)
            except InputError as refusal:
                refusals.append(refusal)
                continue
            if scale is None:
                return None
            scales.append(scale)
        if not scales:
            raise refusals[0]
        return min(scales)

    def for_one_draw(self) -> Certificate | None:
        singles = [single for rival in self.rivals if (single := rival.for_one_draw())]
        return least_of(singles) if singles else None


@dataclass(frozen=True, eq=False)
class LeastTally(Tally):
    """It speaks with the voice of the rival whose loss is least, or of the first among equals."""

    certificate: Least
    rivals: tuple[Tally, ...] = ()

    def after(self, ledger: Ledger) -> "LeastTally":
        return self.certificate.tally_of([rival.after(ledger) for rival in self.rivals])

    def until(self, timetable: Timetable, rounds: int) -> "LeastTally":
        return self.certificate.tally_of([rival.until(timetable, rounds) for rival in self.rivals])

    @cached_property
    def _best(self) -> tuple[Tally, Loss]:
        losses = [rival.loss() for rival in self.rivals]
        least = _size(min(losses, key=_size))
        # The last digits depend on how the ledger was cut, and must not change the name.
        first = next(i for i, loss in enumerate(losses) if all(map(_is_close, _size(loss), least)))
        return self.rivals[first], losses[first]

    @property
    def account(self) -> Account:
        return self._best[0].account

    def loss(self) -> Loss:
        return self._best[1]

    def curves(self) -> dict[Adjacency, Curve]:
        return self._best[0].curves()

    @property
    def method(self) -> str | None:
        return self._best[0].method
