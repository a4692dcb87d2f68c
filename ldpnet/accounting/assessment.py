"""Every privacy figure of one agent."""

from dataclasses import dataclass, replace
from functools import lru_cache

from ldpnet.accounting.calibration import REMEMBERED
from ldpnet.accounting.guarantee import Loss
from ldpnet.accounting.proof import Certificate
from ldpnet.accounting.timetable import Timetable


@dataclass(frozen=True)
class Assessment:
    """The `loss` of the whole run, and over `unlimited` rounds. The `method` names the bound."""

    loss: Loss
    unlimited: Loss
    per_draw: float | None
    method: str | None


@lru_cache(maxsize=REMEMBERED)
def assess(certificate: Certificate, timetable: Timetable, budget: float | None) -> Assessment:
    tally = certificate.whole_run(timetable)
    leaves_at = timetable.presence.leaves_at if timetable.presence else None
    falls_silent = any(t is not None and t <= timetable.rounds for t in (timetable.stops_at, leaves_at))
    unlimited = tally.loss() if falls_silent else certificate.unlimited(timetable, tally)
    if budget is not None and budget < unlimited.delta and certificate.refusal is None:
        unlimited = Loss(budget, budget)  # However long the run, the agent stops before passing it.
    return Assessment(tally.loss(), unlimited, per_draw_delta(certificate, timetable), tally.method)


def per_draw_delta(certificate: Certificate, timetable: Timetable) -> float | None:
    """Under `resample`, the paper's figure: it covers one draw, not a record with all its draws."""
    if (single := certificate.for_one_draw()) is None:
        return None
    endless = replace(timetable.arrivals, mode="once", size=None).anonymous()
    return single.whole_run(replace(timetable, arrivals=endless)).loss().delta
