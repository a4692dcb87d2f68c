import re

import pytest
from support import SMALL

import ldpnet
from ldpnet import InputError

RING = {"kind": "ring", "agents": 32}
FUNNEL = [[i + 1, i] for i in range(19)] + [[0, i] for i in range(1, 20)]


@pytest.mark.parametrize(
    ("graph", "gain"), [(RING, "online"), (RING | {"agents": 16}, "online"), (FUNNEL, "exact")]
)
def test_exploding_gain_is_refused_with_its_remedy(graph, gain):
    with pytest.raises(InputError, match=r"will explode.*eigenvector: none"):
        ldpnet.check(SMALL, graph=graph, settings={"algorithm.eigenvector": gain})
    assert ldpnet.check(SMALL, graph=graph, step=0.001, settings={"algorithm.eigenvector": "none"})["roots"]


def test_exploding_step_is_predicted_and_its_remedy_works():
    def largest_gap(initial, allow):
        algorithm = {"step": {"initial": initial, "decay": 0.3}, "allow_unstable": allow}
        result = ldpnet.run(
            SMALL, graph=RING, rounds=1000, algorithm=algorithm, mechanism="none", engine="inline"
        )
        return result.metrics["gap"].max()

    with pytest.raises(InputError, match="will explode") as refusal:
        largest_gap(0.5, allow=False)
    assert largest_gap(0.5, allow=True) > 1e12
    assert largest_gap(float(re.search(r"initial to ([\d.]*\d)", str(refusal.value))[1]), allow=False) < 10


@pytest.mark.parametrize(
    ("step", "grid", "lost"),
    [
        (0.7, 0.6, None),
        (0.7, 0.4, "exact optimum"),
        (0.6, 0.7, "unlimited rounds"),
        (1.2, 0.6, "convergence"),
    ],
)
def test_exponents_outside_the_papers_range_warn(step, grid, lost):
    chosen = {"algorithm.step.decay": step, "mechanism.grid.decay": grid}
    warnings = ldpnet.check(SMALL, settings=chosen)["warnings"]
    assert [lost in warning for warning in warnings] == ([True] if lost else [])


def test_trace_size_is_predicted(tmp_path):
    arguments = {"rounds": 400, "settings": {"data.dimension": 50}}
    ldpnet.run(SMALL, out=tmp_path / "run", engine="inline", **arguments)
    actual = sum(path.stat().st_size for path in (tmp_path / "run/trace").iterdir())
    assert ldpnet.check(SMALL, **arguments)["trace_bytes"] == pytest.approx(actual, rel=0.3)
