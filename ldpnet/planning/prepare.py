"""From settings to a checked plan, with every error pointing at its file and line."""

from dataclasses import replace

from ldpnet.config.source import Source
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.planning.checks import check_plan
from ldpnet.planning.compiling import compile_config
from ldpnet.planning.plan import RunPlan
from ldpnet.planning.sizes import refuse_oversized
from ldpnet.planning.targets import with_budgets, with_targets


def prepare(source: Source, supplied: Supplied | None = None) -> RunPlan:
    with source.locating():
        plan = compile_config(validate(source.values, source.origin), supplied or source.supplied)
        refuse_oversized(plan)
        plan = with_budgets(with_targets(plan))
        return replace(plan, warnings=[*check_plan(plan), *plan.warnings])
