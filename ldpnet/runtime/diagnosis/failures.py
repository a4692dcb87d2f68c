"""Causes of a failure that lie outside the update rule."""

from ldpnet.agents.group import LARGEST_INTEGER
from ldpnet.errors import Mishap
from ldpnet.runtime.diagnosis.case import Case, Finding

# A failure of another kind is one of the numbers, and has the causes of a divergence.
OUTSIDE: dict[Mishap, Finding] = {
    "exception": Finding("exception"),
    "stream_ended": Finding("stream_ended", "rounds"),
    "killed": Finding("killed", "runtime.on_crash"),
    "frozen": Finding("frozen", "runtime.stall_timeout"),
    "slow_round": Finding("slow_round", "runtime.round_timeout"),
    "unheard": Finding("unheard", "runtime.stall_timeout"),
}
# ψ sums gradients, so a sound one can be this many times a sound θ.
HEADROOM = 10


def fine_grid(case: Case) -> Finding | None:
    """A frame holds 2^40 grid steps, which on a fine enough grid is less than a sound θ."""
    if case.ending.mishap != "overflow" or case.ending.culprit is None:
        return None
    grid, sound = case.plan.agents[case.ending.culprit].grid, case.plan.magnitudes
    size = max(sound.theta, sound.noise)
    if grid is None:
        return None
    scale = float(grid.values(case.rounds, case.rounds + 1)[0])
    if scale * LARGEST_INTEGER > HEADROOM * size:
        return None
    figures = {"scale": scale, "reach": scale * LARGEST_INTEGER, "size": size}
    if grid.initial * LARGEST_INTEGER > HEADROOM * size:  # It began coarse enough, and has shrunk since.
        return Finding("fine_grid", "mechanism.grid.offset", figures)
    return Finding("fine_grid", "mechanism.grid.initial", figures, suggested=float(f"{size * 1e-6:.1g}"))
