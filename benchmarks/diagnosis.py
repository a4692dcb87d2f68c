"""How often the diagnosis is right: small random runs, sound or with one cause planted.

    python benchmarks/diagnosis.py FIRST_SEED RUNS [--misses]

A planted run is `harmed` if it fails, or ends with over ten times the loss of the same run without the plant
and above a quarter of its start. That is judged from the gap. Every third run hides the gap from the
diagnosis, if it has test records.
"""

import sys
from collections import Counter, defaultdict

import numpy as np

from ldpnet.errors import InputError
from ldpnet.planning.arguments import interpret
from ldpnet.planning.forecast import forecast
from ldpnet.planning.observation import plan_monitor
from ldpnet.planning.prepare import prepare
from ldpnet.runtime.engines.inline import run_inline
from ldpnet.runtime.session import Session
from ldpnet.runtime.signals import StopRequest

PROBLEMS = [
    ({"name": "sensors", "dimension": 2, "stream": {"per_round": 20}}, {"kind": "mean"}),
    ({"name": "sensors", "dimension": 10, "bound": 8}, {"kind": "mean"}),
    ({"name": "breast_cancer"}, {"kind": "logistic", "l2": 0.01}),
    ({"name": "digits", "max_records": 300}, {"kind": "softmax", "l2": 0.01}),
    ({"name": "breast_cancer"}, {"kind": "least_squares", "l2": 0.01}),
]
PLANTS = ("step", "gain", "delay", "dead_link", "absent_agent", "hostile", "grid", "noise", "fading_step")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")


def plain_run(rng):
    """With the automatic step."""
    (data, model), kind = pick(rng, PROBLEMS), pick(rng, ["tracking"] * 3 + ["dsgd", "dsgd", "push_pull"])
    has_gap = bool(rng.random() < 2 / 3) or data["name"] == "sensors"
    return {
        "seed": int(rng.integers(8)),
        "rounds": int(between(rng, 60, 600)),
        "topology": {"kind": pick(rng, ["ring", "complete"]), "agents": int(rng.integers(3, 9))},
        "data": data,
        "model": model,
        "algorithm": {"kind": kind, "allow_unstable": True},
        "mechanism": pick(rng, [{"kind": "none"}, {"kind": "rounding", "grid": between(rng, 1e-4, 1e-2)}]),
        "monitor": {"evaluations": pick(rng, [4, 10, 40, 100]), "gap": has_gap},
        "runtime": {"engine": "inline"},
    }


def with_step(config, **step):
    return config | {"algorithm": config["algorithm"] | {"step": step}}


def harmless(rng, config, step):
    """One of the things that sound runs have."""
    rounds, stale = config["rounds"], config["algorithm"]["kind"] != "push_pull"
    choices = [
        {},
        {"rounds": int(rng.integers(1, 30))},
        with_step(config, initial=step * between(rng, 1e-4, 0.3)),
        with_step(config, initial=step / 2, decay=0.6, offset=10),
        {"mechanism": {"kind": "gaussian", "noise": between(rng, 0.005, 0.05)}},
        {"mechanism": {"kind": "smooth", "grid": {"initial": between(rng, 0.01, 0.1), "decay": 0.6}}},
    ]
    outage = {"start": rounds // 10, "stop": rounds // 4, "agents": [1]}
    faults = [{"loss": 0.2}, {"jitter": 2}, {"stragglers": 0.2}, {"outages": [outage]}]
    choices += [with_step(config, initial=step / 4) | {"faults": own} for own in faults if stale]
    return config | pick(rng, choices)


def planted(rng, config, step, cause):
    rounds, algorithm = config["rounds"], config["algorithm"] | {"kind": "tracking"}
    start = int(rng.integers(rounds // 2)) * int(rng.integers(2))
    if cause in ("delay", "dead_link", "absent_agent") and config["algorithm"]["kind"] == "push_pull":
        config = config | {"algorithm": algorithm}
    noise = {"kind": pick(rng, ["gaussian", "laplace"]), "noise": between(rng, 3, 300)}
    behaviour = pick(rng, ["same_value", "sign_flip", "gaussian"])
    return (
        config
        | {
            "step": with_step(config, initial=step * between(rng, 3, 100)),
            "gain": {
                "topology": {"kind": "ring", "agents": int(rng.integers(10, 20))},
                "algorithm": algorithm | {"eigenvector": "online", "step": step / 2},
            },
            "delay": {"faults": {"delay": int(between(rng, 2, 60))}},
            "dead_link": {"faults": {"outages": [{"start": start, "edges": [[0, 1]]}]}},
            "absent_agent": {"faults": {"outages": [{"start": start, "agents": [1]}]}},
            "hostile": {"byzantine": {"agents": 1, "behaviour": behaviour}},
            "grid": {"mechanism": {"kind": pick(rng, ["static", "smooth"]), "grid": between(rng, 3, 300)}},
            "noise": {"mechanism": noise},
            "fading_step": with_step(
                config, initial=step * between(rng, 0.02, 0.2), decay=rng.uniform(1.5, 3)
            ),
        }[cause]
    )


def run(config):
    plan = prepare(*interpret(config, {}))
    return run_inline([Session(plan=plan_monitor(plan, forecast(plan)))], StopRequest())[0]


def gaps(config, evaluations=None):
    """The honest agents' mean gap at both ends."""
    if evaluations is None or not config["monitor"]["gap"]:
        evaluations = run(config | {"monitor": {"evaluations": 1}})[1]
    honest = ~np.isnan(evaluations[0]["gap"])
    return [own["gap"][honest].mean() for own in (evaluations[0], evaluations[-1])]


def survey(seeds, show_misses):
    table = defaultdict(Counter)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        config, cause = plain_run(rng), pick(rng, PLANTS) if seed % 2 else "sound"
        try:
            step = prepare(*interpret(config, {})).agents[0].step.initial
            usual = 0 if cause == "sound" else gaps(config)[1]
            config = harmless(rng, config, step) if cause == "sound" else planted(rng, config, step, cause)
            summary, evaluations = run(config)
            start, end = gaps(config, evaluations) if cause != "sound" or summary.diagnosis else (0, 0)
        except InputError:
            table["refused"][cause] += 1
            continue
        is_harmed = summary.status == "failed" or not end < max(10 * usual, start / 4)
        row = cause if cause == "sound" else f"{cause}, {'harmed' if is_harmed else 'unharmed'}"
        found = summary.diagnosis.cause if summary.diagnosis else "none"
        table[row][found] += 1
        if show_misses and found != cause and (found != "none" or row.endswith(", harmed")):
            print(seed, row, f"{start:.3g} to {end:.3g}", summary.accuracy, config, summary.diagnosis, "\n")
    for row, counts in sorted(table.items()):
        print(f"{row:24}{counts.total():4}  ", ", ".join(f"{name} {n}" for name, n in counts.most_common()))


if __name__ == "__main__":
    first, runs = map(int, sys.argv[1:3])
    survey(range(first, first + runs), "--misses" in sys.argv)
