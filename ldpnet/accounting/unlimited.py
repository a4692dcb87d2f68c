"""What the rounds after a round T can still add to a record's cost, however many there are."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import Account, Usage
from ldpnet.arrays import Floats
from ldpnet.data.streams import Arrivals
from ldpnet.schedules import PowerLaw, Schedule

# The tail is the looser part, so it starts no earlier than this.
EARLIEST_TAIL = 2000
LATEST_TAIL = 1 << 21


class Unbounded(Exception):
    """Names the condition that fails."""


def power_laws(step: Schedule, scale: Schedule) -> tuple[PowerLaw, PowerLaw]:
    if not isinstance(step, PowerLaw) or not isinstance(scale, PowerLaw):
        raise Unbounded("a schedule from Python says nothing about later rounds")
    return step, scale


def tail_start(timetable: Timetable, rounds: int) -> int:
    """No earlier than `rounds`, and than when a shard that arrives once has all arrived."""
    arrivals, whole = timetable.arrivals, 0
    if arrivals.mode == "once" and arrivals.size is not None and arrivals.per_round:
        whole = -(-(arrivals.size - arrivals.initial) // arrivals.per_round)
    if whole > LATEST_TAIL:
        raise Unbounded(f"the shard takes more than {LATEST_TAIL:,} rounds to arrive, too long to follow")
    return max(rounds, EARLIEST_TAIL, whole)


@dataclass(frozen=True)
class Tail:
    """The sequence γ_t/d_t = λ_t w_t S/d_t, with λ the `step`, and d the `scale`, which is `named` so."""

    usage: Usage
    arrivals: Arrivals
    norm: int
    sensitivity: float
    step: PowerLaw
    scale: PowerLaw
    named: str

    def beginnings(self, account: Account, start: int) -> tuple[Floats, Floats, Floats]:
        """For each record that could be the worst: its cost so far, its x, and its Γ."""
        forcings = np.full(len(account.costs), self.forcing(start))
        if not self.usage.batch or self.usage.repeats:
            return account.costs, account.states, forcings
        # Past records are done with, and future ones start from zero.
        return (
            np.append(account.costs, 0),
            np.vstack([account.states, [0, 0]]),
            np.append(np.zeros_like(forcings), forcings[0]),
        )

    def forcing(self, start: int) -> float:
        """Γ, its ℓp norm from `start` on, from λ_t/d_t ≤ K (t + offset)^-(ν - ς) and a limit on w_t."""
        usage, arrivals, step, scale, p = self.usage, self.arrivals, self.step, self.scale, self.norm
        endless = arrivals.size is None and arrivals.per_round > 0
        if usage.batch and not endless and not (usage.repeats and arrivals.per_round):
            return 0.0  # No record is used from here on.
        offsets = [law.offset for law in (step, scale) if law.decay]
        if endless and not usage.batch:
            offsets.append(1 + arrivals.initial / arrivals.per_round)  # n_t = b (t + this)
        offset, lead = min(offsets, default=1.0), step.decay - scale.decay
        constant = self.sensitivity * step.initial * step.offset**step.decay
        constant /= scale.initial * scale.offset**scale.decay
        constant *= ((start + scale.offset) / (start + offset)) ** scale.decay
        if endless and usage.batch:
            if lead < 0:
                raise Unbounded(f"{self.named} shrinks too fast: later records are ever less protected")
            return float(constant / arrivals.per_round * (start + offset) ** -lead)
        exponent = p * (lead + 1) if endless else p * lead
        if exponent <= 1 + 1e-12:
            if not endless:
                reused = "a finite shard is reused for ever, so a record's weight never falls"
                raise Unbounded(f"{reused}; it takes fresh records")
            limit = 1 - 1 / p + step.decay
            raise Unbounded(
                f"{self.named} shrinks too fast: its decay is {scale.decay:g} and must be below {limit:g}"
            )
        if endless:
            weight = 1 / arrivals.per_round
        elif usage.repeats:
            weight = 1.0
        else:
            weight = 1 / arrivals.received(start)
        return float(constant * weight * special.zeta(exponent, start + offset) ** (1 / p))
