"""What a difference in the gradient costs over a block of rounds. A record has the `weight` w_t."""

from collections.abc import Hashable

import numpy as np

from ldpnet.accounting.recurrence import apply, products, run_backward, run_forward
from ldpnet.accounting.tight import Cancellation, ahead
from ldpnet.arrays import Floats, Ints

_last_saving: dict[Hashable, float] = {}


class NoiseResponse:
    """With noise on the gradient no difference is carried on, and the cost is Σ_t (w_t × `shifts`_t)²."""

    def __init__(self, shifts: Floats) -> None:
        self._shifts = shifts

    def price_sequence(self, carried: Floats, weights: Floats) -> tuple[float, Floats]:
        return float(np.square(weights * self._shifts).sum()), carried

    def price_records(
        self, carried: Floats, records: Ints, rounds: Ints, weights: Floats
    ) -> tuple[Floats, Floats]:
        costs = np.bincount(records, np.square(weights * self._shifts[rounds]), len(carried))
        return costs.astype(float), carried


class MessageResponse:
    """With x_{t+1} = A_t x_t + γ_t b_t, the cost is Σ_t (P_t/d_t)^p + (Θ_t/d_t)^p.

    p is the `norm`, γ_t is w_t times `amounts`, A_t are the `matrices` and b_t the `impulses`. `precision`
    is 1/d_t for ψ and for θ.
    """

    def __init__(
        self,
        norm: int,
        amounts: Floats,
        matrices: Floats,
        impulses: Floats,
        precision: Floats,
        cancellation: Cancellation | None,
    ) -> None:
        self._norm = norm
        self._rounds = len(amounts)
        self._amounts = amounts
        self._matrices = matrices
        self._impulses = impulses
        self._gain = impulses[:, 1]
        self._precision = precision
        self._cancellation = cancellation

    def price_sequence(self, carried: Floats, weights: Floats) -> tuple[float, Floats]:
        amounts = self._amounts * weights
        states = run_forward(self._matrices, carried, self._impulses * amounts[:, None])
        cost = float(((states[:-1] * self._precision) ** self._norm).sum())
        if self._cancellation and self._norm == 1:
            cost -= float(self._cancellation.linear_savings(self._precision[:, 1]) @ amounts)
        elif self._cancellation:
            cost -= self._sequence_saving(self._cancellation, amounts)
        return cost, states[-1]

    def _sequence_saving(self, cancellation: Cancellation, amounts: Floats) -> float:
        # Under constant schedules one block is like the next, and this is nearly all of the work.
        alike = self._matrices.tobytes(), self._gain.tobytes(), self._precision.tobytes(), amounts.tobytes()
        if (saving := _last_saving.get(alike)) is None:
            savings = cancellation.pair_savings(self._quadratic_prices()[1:], self._gain)
            saving = float(np.einsum("ls,ls->s", savings, ahead(amounts, len(savings))) @ amounts)
            _last_saving.clear()
            _last_saving[alike] = saving
        return saving

    def price_records(
        self, carried: Floats, records: Ints, rounds: Ints, weights: Floats
    ) -> tuple[Floats, Floats]:
        impulses = self._impulses[rounds] * (self._amounts[rounds] * weights)[:, None]
        if self._norm == 1:
            costs = self._linear_costs(carried, records, rounds, impulses)
        else:
            costs = self._quadratic_costs(carried, records, rounds, impulses)
        to_end = self._transitions_to_end()
        final = carried @ to_end[0].T
        for variable, share in enumerate(apply(to_end[rounds + 1], impulses).T):
            final[:, variable] += np.bincount(records, share, len(carried))
        return costs, final

    def _transitions_to_end(self) -> Floats:
        transposed, silence = self._matrices.transpose(0, 2, 1), np.zeros((self._rounds, 2))
        return np.stack([run_backward(transposed, unit, silence) for unit in np.eye(2)], axis=1)

    def _linear_costs(self, carried: Floats, records: Ints, rounds: Ints, impulses: Floats) -> Floats:
        """The state x at round t goes on to cost v_t·x, where v_t = 1/d_t + A_tᵀ v_{t+1}."""
        prices = run_backward(self._matrices.transpose(0, 2, 1), np.zeros(2), self._precision)
        each = (prices[rounds + 1] * impulses).sum(axis=1)
        if self._cancellation:
            each -= self._cancellation.linear_savings(self._precision[:, 1])[rounds] * impulses[:, 0]
        return np.asarray(carried @ prices[0] + np.bincount(records, each, len(carried)))

    def _quadratic_prices(self) -> Floats:
        """The state x at round t goes on to cost xᵀM_t x, where M_t = diag(1/d_t²) + A_tᵀ M_{t+1} A_t."""
        (a, b), (c, d) = self._matrices.transpose(1, 2, 0)
        lifted = np.array(
            [[a * a, 2 * a * c, c * c], [a * b, a * d + b * c, c * d], [b * b, 2 * b * d, d * d]]
        )
        own = np.zeros((self._rounds, 3))
        own[:, ::2] = self._precision**2
        return run_backward(lifted.transpose(2, 0, 1), np.zeros(3), own)[:, [[0, 1], [1, 2]]]

    def _quadratic_costs(self, carried: Floats, records: Ints, rounds: Ints, impulses: Floats) -> Floats:
        prices = self._quadratic_prices()
        earlier = self._left_by_earlier_draws(carried, records, rounds, impulses)
        each = (apply(prices[rounds + 1], impulses) * (impulses + 2 * earlier)).sum(axis=1)
        if self._cancellation:
            savings, amounts = self._cancellation.pair_savings(prices[1:], self._gain), impulses[:, 0]
            # Pair each draw with itself, then with its record's next draw, and so on while they are close.
            draws = later = np.arange(len(records))
            while len(draws):
                each[draws] -= (
                    savings[rounds[later] - rounds[draws], rounds[draws]] * amounts[draws] * amounts[later]
                )
                draws, later = draws[later + 1 < len(records)], later[later + 1 < len(records)] + 1
                close = (records[later] == records[draws]) & (rounds[later] - rounds[draws] < len(savings))
                draws, later = draws[close], later[close]
        return np.asarray(
            (carried @ prices[0] * carried).sum(axis=1) + np.bincount(records, each, len(carried))
        )

    def _left_by_earlier_draws(
        self, carried: Floats, records: Ints, rounds: Ints, impulses: Floats
    ) -> Floats:
        """For each draw, the x that its record has after that round, less the draw's own impulse."""
        first = np.diff(records, prepend=-1) != 0
        if first.all() and not carried[records].any():
            return np.zeros_like(impulses)
        steps = products(self._matrices, np.where(first, 0, np.roll(rounds, 1) + 1), rounds + 1)
        inputs = apply(steps, np.where(first[:, None], carried[records], np.roll(impulses, 1, axis=0)))
        steps[first] = 0
        return run_forward(steps, np.zeros(2), inputs)[1:]
