"""Catching what is bound to fail, and warning of what may, before a run starts."""

from collections.abc import Iterator

import numpy as np

from ldpnet.agents.mechanisms import Rounding
from ldpnet.agents.tracking import Tracking
from ldpnet.arrays import Floats
from ldpnet.data.sensor import Sensor
from ldpnet.errors import SettingError, listing
from ldpnet.planning.setup import Setup, measured_curvature
from ldpnet.planning.stability import FATAL_GROWTH, WORRYING_GROWTH, bearable_step, error_growth
from ldpnet.schedules import PowerLaw, Schedule, Tabulated
from ldpnet.topology.faults import Spans

FATAL_GAIN = 1e3
SWAMPING_SCALE = 100


def check_setup(setup: Setup) -> list[str]:
    """The warnings. Raises SettingError for a run that would explode, unless that is allowed."""
    warnings: list[str] = []
    try:
        _refuse_huge_gain(setup)
        warnings.extend(_growth(setup))
    except SettingError as error:
        if not setup.config.algorithm.allow_unstable:
            hint = "To run it anyway, set algorithm.allow_unstable: true"
            raise SettingError(error.key, f"{error.message}. {hint}") from None
        warnings.append(str(error))
    if isinstance(setup.config.algorithm, Tracking):
        warnings.extend(_exponents(setup))
    return [*warnings, *_streams(setup), *_targets(setup), *_faults(setup)]


def _refuse_huge_gain(setup: Setup) -> None:
    algorithm = setup.config.algorithm
    if not isinstance(algorithm, Tracking):
        return
    gains = np.array([plan.gain.table for plan in setup.plans if isinstance(plan.gain, Tabulated)])
    agent, round_ = np.unravel_index(gains.argmax(), gains.shape)
    if (largest := gains.max()) > FATAL_GAIN:
        when = f" in round {round_}" if algorithm.eigenvector == "online" else ""
        raise SettingError(
            "algorithm.eigenvector",
            f"the `{algorithm.eigenvector}` gain of agent "
            f"{setup.network.names[agent]} reaches {largest:.2g}{when} "
            "on this graph, so the run will explode. Use `eigenvector: none`, which has the same optimum",
        )


def _growth(setup: Setup) -> Iterator[str]:
    config, network, step = setup.config, setup.network, setup.plans[0].step
    worst = measured_curvature(config, setup.problem)

    gains = [plan.gain for plan in setup.plans]

    def growth(curvature: Floats, gains: list[Schedule] = gains) -> float:
        return error_growth(config.algorithm, network, gains, step, curvature, config.rounds)

    def explain(factor: float, curvature: Floats, verb: str) -> str:
        size = f"about {factor:.0e}-fold" if factor < np.inf else "without limit"
        initial = bearable_step(config.algorithm, network, gains, step, curvature, config.rounds)
        remedies = [f"lower algorithm.step.initial to {initial:g}"] if initial else []
        if (
            getattr(config.algorithm, "eigenvector", "none") != "none"
            and growth(curvature, [PowerLaw(1.0)] * network.size) < WORRYING_GROWTH
        ):
            remedies.append("use `eigenvector: none`")
        remedy = " or ".join(remedies) or "lower the step or add edges"
        if (
            verb == "may" and not config.model.quadratic
        ):  # Its gradient is bounded, and it is seldom this steep.
            return (
                "where the loss curves most this step is unstable, so "
                f"the run may oscillate. If it does, {remedy}"
            )
        return f"with this step and gain the run {verb} explode: errors grow {size}. Remedy: {remedy}"

    # A bounded gradient cannot blow up, so for such models only the regularizer's curvature is certain.
    exact = worst is not None and config.model.quadratic and config.model.clip is None
    certain = worst if exact and worst is not None else np.full(network.size, config.model.l2)
    if certain.any() and (factor := growth(certain)) > FATAL_GROWTH:
        raise SettingError("algorithm.step", explain(factor, certain if worst is None else worst, "will"))
    if worst is not None and config.model.clip is None and (factor := growth(worst)) > WORRYING_GROWTH:
        yield explain(factor, worst, "may")


def _exponents(setup: Setup) -> Iterator[str]:
    """The paper needs 1/2 < ς < ν < 1, with ς the grid's decay and ν the step's."""
    step = setup.plans[0].step
    if not isinstance(step, PowerLaw):
        return
    if step.decay >= 1:
        yield f"step decay {step.decay:g} is outside the paper's range (below 1): convergence is unproven"
    decays = [plan.grid.decay for plan in setup.plans if isinstance(plan.grid, PowerLaw)]
    if not decays or type(setup.config.mechanism) is not Rounding:
        return
    if min(decays) <= 0.5:
        yield (
            f"grid decay {min(decays):g} is outside the paper's range (above 1/2): "
            "its guarantee of convergence to the exact optimum is lost"
        )
    if max(decays) >= step.decay:
        yield (
            f"grid decay {max(decays):g} is outside the paper's range (below step decay {step.decay:g}): "
            "its guarantee that δ stays finite over unlimited rounds is lost"
        )


def _streams(setup: Setup) -> Iterator[str]:
    config = setup.config
    if config.data.stream.mode == "poisson":
        return
    if config.algorithm.gradient == "batch":
        dry = [p.name for p in setup.plans if p.arrivals.counts(config.rounds - 1, config.rounds)[0] == 0]
        if dry:
            yield (
                f"agents {listing(dry)} run out of records before the last round and learn nothing after "
                "that; use `gradient: history` or a `resample` stream"
            )
    elif config.model.clip is not None and isinstance(setup.plans[0].shard, Sensor):
        yield "clipping under `history` keeps every reading, so rounds get ever slower; drop model.clip"


def _targets(setup: Setup) -> Iterator[str]:
    for plan in setup.plans:
        if plan.stops_at is not None:
            yield (
                f"agent {plan.name} stops releasing at round {plan.stops_at:,} to stay within its budget; "
                "its neighbours go on using its last message, which holds them near it"
            )
    scales = [schedule.initial for plan in setup.plans if (schedule := plan.noise or plan.grid)]
    if getattr(setup.config.mechanism, "target_delta", None) and max(scales) > SWAMPING_SCALE:
        yield (
            f"the target takes a grid or noise of {max(scales):.3g}, which will swamp most models; "
            "fewer rounds, `smooth` with gradient_at: broadcast, or `gaussian` need less"
        )


def _faults(setup: Setup) -> Iterator[str]:
    names, last = setup.network.names, setup.config.rounds
    links = [link for plan in setup.plans for link in plan.outgoing.values()]
    presences = [plan.presence for plan in setup.plans if plan.presence]

    def lasts(spans: Spans) -> bool:
        return any(start < last <= stop for start, stop in spans)

    if dead := [f"{names[k.sender]}→{names[k.receiver]}" for k in links if k.loss == 1 or lasts(k.outages)]:
        yield (
            f"the links {listing(dead)} never return; their last "
            "messages stay in use, which will bias the result"
        )
    if gone := [names[presence.agent] for presence in presences if lasts(presence.absences)]:
        yield (
            f"the agents {listing(gone)} never return; their last "
            "messages stay in use, which will bias the result"
        )
    if (links or presences) and not setup.config.algorithm.bears_stale:
        yield (
            "this algorithm counts on every message arriving in its "
            "round; under faults it may drift or explode"
        )
