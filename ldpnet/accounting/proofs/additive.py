"""What the certificates share whose cost is a sum over rounds, for the worst record."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from ldpnet.accounting.guarantee import Loss, Target, no_guarantee
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proof import Certificate
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.unlimited import Unbounded
from ldpnet.accounting.worst_record import Account, Response, Usage, follow_worst_record
from ldpnet.errors import InputError

LARGEST_SCALE = 1e30


@dataclass(frozen=True)
class Additive(Certificate):
    """`sensitivity` is S in the ℓ`norm` norm, for all of a person's records.

    The cost is proportional to (1/scale)^`norm`, so one tally serves every grid or noise.
    """

    usage: Usage
    norm: int
    sensitivity: float
    epsilon_delta: float

    def respond(self, ledger: Ledger) -> Response:
        raise NotImplementedError

    def loss_at(self, cost: float) -> Loss:
        raise NotImplementedError

    def cost_for(self, target: Target) -> float:
        """The largest cost that meets the target."""
        raise NotImplementedError

    def unlimited_cost(self, timetable: Timetable, tally: Tally) -> float:
        """Raises Unbounded if there is no limit."""
        raise NotImplementedError

    def open_account(self) -> Account:
        return follow_worst_record(self.usage, self.respond)

    def loss(self, account: Account) -> Loss:
        return self.loss_at(account.cost)

    def whole_run(self, timetable: Timetable) -> Tally:
        unit, factor = _at_unit_scale(self, timetable.with_scale(1.0)), timetable.scale.initial
        with np.errstate(all="ignore"):
            settled = replace(unit.settled, costs=unit.settled.costs / np.float64(factor) ** self.norm)
        return replace(unit, settled=settled, pending=unit.pending.scaled(factor) if unit.pending else None)

    def _total_cost(self, timetable: Timetable, tally: Tally) -> float:
        if timetable.may_end:
            raise Unbounded("a followed stream may end, and its records would then be reused for ever")
        with np.errstate(all="ignore"):
            cost = self.unlimited_cost(timetable, tally)
        return math.inf if math.isnan(cost) else cost

    def unlimited(self, timetable: Timetable, tally: Tally) -> Loss:
        try:
            return self.loss_at(self._total_cost(timetable, tally))
        except Unbounded as condition:
            return no_guarantee(str(condition))

    def scale_for(self, timetable: Timetable, target: Target) -> float | None:
        unit = timetable.with_scale(1.0)
        tally = self.whole_run(unit)
        leaves_at = unit.presence.leaves_at if unit.presence else None
        endless = target.unlimited and (leaves_at is None or leaves_at > unit.rounds)
        try:
            cost = self._total_cost(unit, tally) if endless else tally.account.cost
        except Unbounded as condition:
            raise InputError(f"over unlimited rounds {condition}") from None
        if cost == 0:
            return None  # Nothing that is released depends on the data.
        allowed = self.cost_for(target)
        scale: float = (cost / allowed) ** (1 / self.norm) if allowed > 0 else math.inf
        if not scale < LARGEST_SCALE:
            remedy = "lower the step, or use gradient_at: broadcast"
            raise InputError(f"it takes a scale above {LARGEST_SCALE:g}; {remedy}")
        return scale

    def for_one_draw(self) -> Self | None:
        return replace(self, usage=replace(self.usage, repeats=None)) if self.usage.repeats else None


@lru_cache(maxsize=16)
def _at_unit_scale(certificate: Additive, timetable: Timetable) -> Tally:
    """Calibration and the forecast both need it, and a long run takes seconds."""
    return certificate.open_tally().until(timetable, timetable.rounds)
