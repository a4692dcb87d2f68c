"""A grid over config keys."""

import json

from ldpnet.config.source import Source
from ldpnet.errors import InputError
from ldpnet.experiments.pool import Outcomes
from ldpnet.experiments.study import MAX_CELLS, Group, Study, combinations, validated


class Sweep(Study):
    kind = "sweep"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if (options := self.config.sweep) is None:
            raise InputError(f"{source.name} has no `sweep`; pass --over KEY=[A,B] or --seeds N")
        if "seed" in options.over:
            raise InputError("a sweep repeats every cell over seeds already; use --seeds N")
        grid = combinations(options.over)
        self._seeds, self.size = options.seeds, len(grid) * options.seeds
        if self.size > MAX_CELLS:
            raise InputError(f"{self.size:,} runs are above the limit of {MAX_CELLS:,}")
        self._points = [(settings, self.base.changed(settings, "sweep.over")) for settings in grid]
        for _, point in self._points:
            validated(point)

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
