"""What 64 seeds of a small sweep cost beside one, on one core.

Imports are left out, as they would flatter the ratio.
"""

import statistics
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from ldpnet.config.source import read_source
from ldpnet.experiments.stacking import run_family
from ldpnet.experiments.sweep import Sweep

SETTINGS = {"rounds": 1000, "data.stream.per_round": 10, "sweep": {}}
REPEATS = 5


def seconds(sweep: Sweep, seeds: range) -> float:
    cells, began = [sweep.cell(sweep.base, seed) for seed in seeds], time.process_time()
    if failures := [outcome.error for _, outcome in run_family(cells) if outcome.error]:
        raise SystemExit(failures[0])
    return time.process_time() - began


if __name__ == "__main__":
    threadpool_limits(1)
    sweep = Sweep(
        read_source(Path(__file__).parents[1] / "configs/sensors.yaml").changed(SETTINGS, "seeds.py")
    )
    seconds(sweep, range(1))
    pairs = [(seconds(sweep, range(1)), seconds(sweep, range(64))) for _ in range(REPEATS)]
    one, many = map(statistics.median, zip(*pairs, strict=True))
    print(f"`sensors` for 1,000 rounds: one seed {one:.3f} s, 64 seeds {many:.3f} s, ratio {many / one:.1f}")
