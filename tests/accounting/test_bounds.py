from dataclasses import replace

import numpy as np
import pytest
from support import FIVE, REFERENCE, SMALL, plan_of

import ldpnet
from ldpnet.accounting.proofs.recursion import Recursion


def predicted(config, key="delta", **arguments):
    return [agent[key] for agent in ldpnet.check(config, **arguments)["agents"]]


@pytest.mark.parametrize(
    ("gain", "bound", "expected"),
    [
        ("online", "recursion", [0.0263467, 0.1084109, 0.0746674, 0.0347517, 0.0321914]),
        ("exact", "recursion", [0.0289137, 0.1955862, 0.0667169, 0.033978, 0.0345055]),
        ("exact", "contraction", [0.0256227, 0.0912994, 0.0497483, 0.0305756, 0.0311363]),
        ("exact", "auto", [0.0099099, 0.0225765, 0.0184537, 0.0152654, 0.015083]),
    ],
)
def test_reference_values_are_predicted_and_tallied(gain, bound, expected):
    chosen = {"algorithm.eigenvector": gain, "mechanism.bound": bound}
    assert predicted(REFERENCE, settings=chosen) == pytest.approx(expected, abs=1e-7)
    assert ldpnet.run(REFERENCE, settings=chosen, engine="inline").delta == pytest.approx(expected, abs=1e-7)


def record_weights(plan, batch):
    """w_t of every record, spelled out as [round, record]."""
    arrivals = plan.arrivals
    counts = arrivals.counts(0, plan.rounds)
    rows = arrivals.draws(0, plan.rounds) if arrivals.mode == "resample" else np.arange(counts.sum())
    drawn = np.zeros((plan.rounds, arrivals.size))
    np.add.at(drawn, (np.repeat(np.arange(plan.rounds), counts), rows), 1)
    drawn = drawn if batch else drawn.cumsum(axis=0)
    return drawn / np.maximum(1, drawn.sum(axis=1, keepdims=True))


def textbook_costs(plan, terms, weights):
    """The recursion, one round at a time."""
    ledger, psi, theta, cost = plan.timetable.expected(0, plan.rounds), 0, 0, 0
    for t, weight in enumerate(weights):
        cost = cost + (psi / ledger.psi_grid[t]) ** terms.norm + (theta / ledger.theta_grid[t]) ** terms.norm
        push = ledger.step[t] * (weight * terms.sensitivity + terms.lipschitz * theta)
        if terms.usage.batch and not ledger.arrived[t]:
            push = 0 * push
        psi, theta = (
            (1 - terms.c) * psi + push,
            (1 - terms.r) * theta + ledger.gain[t] * (terms.c * psi + push),
        )
    return cost


def table_setup(rounds, gradient, mode, size=30, initial=4, model=None, seed=0, **extra):
    rng = np.random.default_rng(seed)
    data = [(rng.uniform(-1, 1, (size, 3)), np.arange(size) % 2) for _ in range(5)]
    chosen = {
        "data.bound": 1,
        "data.stream": {"mode": mode, "initial": initial, "per_round": 2},
        "algorithm.gradient": gradient,
        "algorithm.eigenvector": "online",
        "mechanism.psi_scale": 0.7,
        "mechanism.bound": "recursion",
    }
    step, grid = {"initial": 0.1, "decay": 0.3}, {"initial": 3, "decay": 0.5}
    model = model or {"kind": "logistic", "l2": 0.05}
    return plan_of(
        graph=FIVE, data=data, model=model, rounds=rounds, step=step, grid=grid, settings=chosen | extra
    )


def tallied_cost(plan, terms, cuts=()):
    tally = terms.open_tally()
    for until in (*cuts, plan.rounds):
        tally = tally.until(plan.timetable, until)
    return tally.account.cost


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize(
    ("gradient", "mode"), [("history", "once"), ("batch", "once"), ("batch", "resample")]
)
@pytest.mark.parametrize(("rounds", "size"), [(90, 30), (4300, 5000)])
def test_cost_is_that_of_the_worst_record(norm, gradient, mode, rounds, size):
    setup = table_setup(rounds, gradient, mode, size if mode == "once" else 30)
    plan, terms = setup.agents[1], replace(setup.certificates[1], norm=norm)
    worst = textbook_costs(plan, terms, record_weights(plan, gradient == "batch")).max()
    assert tallied_cost(plan, terms) == pytest.approx(worst, rel=1e-9)
    assert tallied_cost(plan, terms, cuts=(1, 2, 17, 60)) == pytest.approx(worst, rel=1e-9)


def test_resampled_history_counts_actual_draws():
    setup = table_setup(200, "history", "resample")
    plan, terms = setup.agents[2], setup.certificates[2]
    weights = record_weights(plan, batch=False)
    envelope = textbook_costs(plan, terms, weights.max(axis=1))
    assert tallied_cost(plan, terms, cuts=(3, 50)) == pytest.approx(envelope)
    assert envelope >= textbook_costs(plan, terms, weights).max()


def literal_tight_costs(plan, terms, weights):
    """The matrix H of signed responses, written out."""
    ledger, rows = plan.timetable.expected(0, plan.rounds), []
    psi = theta = np.zeros(plan.rounds)
    for t, impulse in enumerate(np.eye(plan.rounds)):
        rows += [psi / ledger.psi_grid[t], theta / ledger.theta_grid[t]]
        following = (1 - terms.c) * psi + impulse
        psi, theta = following, (1 - terms.r) * theta - ledger.gain[t] * (following - psi)
    response, amounts = np.array(rows), weights * ledger.step[:, None] * terms.sensitivity
    if terms.norm == 1:
        return np.abs(response).sum(axis=0) @ amounts
    return (amounts * (np.abs(response.T @ response) @ amounts)).sum(axis=0)


@pytest.mark.parametrize("kind", ["rounding", "smooth"])
@pytest.mark.parametrize(
    ("gradient", "mode"), [("history", "once"), ("batch", "once"), ("batch", "resample")]
)
@pytest.mark.parametrize(("rounds", "slack"), [(2, 1e-9), (120, 1e-4), (2100, 1e-2)])
def test_tight_bound_is_never_below_the_literal_one_and_hardly_above(kind, gradient, mode, rounds, slack):
    chosen = {"mechanism.kind": kind, "algorithm.gradient_at": "broadcast", "mechanism.bound": "auto"}
    setup = table_setup(rounds, gradient, mode, 9, **chosen)
    for plan, terms in list(zip(setup.agents, setup.certificates, strict=True))[: 1 if rounds > 200 else 3]:
        literal = literal_tight_costs(plan, terms, record_weights(plan, gradient == "batch")).max()
        assert literal * (1 - 1e-12) <= tallied_cost(plan, terms, cuts=(1,)) <= literal * (1 + slack)
        assert literal <= tallied_cost(plan, Recursion(**vars(terms))) * (1 + 1e-12)


def test_smooth_reference_values():
    chosen = {"algorithm.eigenvector": "exact", "mechanism.kind": "smooth", "mechanism.bound": "recursion"}
    expected = [0.0039685, 0.0309781, 0.0096735, 0.0043547, 0.0042939]
    assert predicted(REFERENCE, settings=chosen) == pytest.approx(expected, abs=1e-7)


def test_a_person_with_k_records_weighs_k_times():
    tripled = predicted(REFERENCE, settings={"data.records_per_person": 3})
    assert tripled == pytest.approx(3 * np.array(predicted(REFERENCE)))


@pytest.mark.parametrize("chosen", [{"algorithm.gradient_at": "broadcast"}, {"monitor.view": "wire"}])
def test_a_quantized_theta_that_is_used_counts_even_unsent(chosen):
    chain = {"theta": {"edges": [[0, 1]]}, "psi": {"edges": [[1, 0]]}}
    chosen = chosen | {"algorithm.eigenvector": "none"}
    assert predicted(SMALL, graph=chain, rounds=2, settings=chosen)[1] == pytest.approx(
        2 * 0.008 * 2**0.6 / 2
    )


def test_a_variable_that_is_never_sent_costs_nothing():
    graphs = {"theta": {"edges": [[0, 1]]}, "psi": {"edges": [[1, 0]]}}
    # Two rounds release one difference: γ_0 = 0.2 · 8/200, on the grid 2/2^0.6. κ_0 is 1/2 at the root.
    once = 0.2 * 8 / 200 / (2 / 2**0.6)
    assert predicted(SMALL, graph=graphs, rounds=2) == pytest.approx([once / 2, once])


def test_per_draw_figure_is_that_of_fresh_records():
    data = {"name": "digits", "stream": {"mode": "resample", "per_round": 250}}
    common = {"graph": FIVE, "model": "mean", "rounds": 30, "step": 0.1, "grid": 50}
    fresh = {"name": "sensors", "dimension": 64, "bound": 1, "stream": {"per_round": 250}}
    per_draw = predicted(None, "delta_per_draw", data=data, **common)
    assert per_draw == pytest.approx(predicted(None, data=fresh, **common))
    assert all(np.less(per_draw, predicted(None, data=data, **common)))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"model": "logistic", "mechanism": "none"}, "no mechanism"),
        ({"model": "logistic"}, "set model.clip"),
        ({"model": {"kind": "logistic", "clip": 1}}, "data.bound"),
        ({"model": "least_squares", "settings": {"data.bound": 1}}, "set model.clip"),
        ({"model": ldpnet.custom_model(gradient=lambda theta, x, y: theta, clip=1)}, "how fast"),
    ],
)
def test_no_proof_means_no_number(arguments, reason):
    data = [(np.eye(2), [0, 1])] * 5
    agent = ldpnet.check(graph=FIVE, data=data, step=1e-6, rounds=3, **arguments)["agents"][0]
    assert agent["delta"] == 1
    assert reason in agent["delta_reason"]
