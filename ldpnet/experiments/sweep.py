"""A grid over config keys."""

import json
import math

from ldpnet import limits
from ldpnet.config.source import Source
from ldpnet.errors import InputError
from ldpnet.experiments.pool import Outcomes
from ldpnet.experiments.study import Group, Study, combinations


class Sweep(Study):
    kind = "sweep"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if (options := self.config.sweep) is None:
            raise InputError(f"{source.name} has no `sweep`; pass --over KEY=[A,B] or --seeds N")
        if "seed" in options.over:
            raise InputError("a sweep repeats every cell over seeds already; use --seeds N")
        points = math.prod(map(len, options.over.values()))
        self._seeds, self.size = options.seeds, points * options.seeds
        with source.locating():
            limits.STUDY_RUNS.enforce(self.size, "sweep.over" if points > options.seeds else "sweep.seeds")
        grid = combinations(options.over, "sweep.over")
        self._points = [(settings, self.base.changed(settings, "sweep.over")) for settings in grid]
        for _, point in self._points:
            self.validated(point)

    def groups(self, outcomes: Outcomes) -> list[Group]:
        return [
            Group(
                {
                    f"set {key}": v if isinstance(v, str | int | float) else json.dumps(v)
                    for key, v in settings.items()
                },
                [self.cell(point, seed) for seed in range(self._seeds)],
            )
            for settings, point in self._points
        ]
