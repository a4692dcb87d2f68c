"""Where a stack's gradients come from."""

from collections.abc import Callable
from itertools import count

from ldpnet.agents.local import UNIFORMS, LocalMechanism, sampled_coordinates
from ldpnet.agents.plan import Plan
from ldpnet.arrays import Floats
from ldpnet.problems.gradients import Combine, LocalGradient
from ldpnet.problems.records import Records

GradientSource = Callable[[Floats, int], Floats]


def gradient_source(plan: Plan) -> LocalGradient:
    combine = _perturbing(plan, plan.mechanism) if isinstance(plan.mechanism, LocalMechanism) else None
    return LocalGradient(plan.model, plan.shard, plan.arrivals, plan.algorithm.gradient, combine)


def _perturbing(plan: Plan, mechanism: LocalMechanism) -> Combine:
    epsilon = 1 / plan.deviations(0, 1).item()
    coordinates = sampled_coordinates(epsilon, len(plan.start))
    current, calls = -1, count()

    def combine(theta: Floats, records: Records, weights: Floats, t: int) -> Floats:
        nonlocal current, calls
        if t != current:
            current, calls = t, count()
        uniform = plan.key.uniform(
            plan.index, f"local {next(calls)}", t, (1 + UNIFORMS, len(records), coordinates)
        )
        return mechanism.weighted_sum(plan.model.clipped_gradients(theta, records), weights, epsilon, uniform)

    return combine
