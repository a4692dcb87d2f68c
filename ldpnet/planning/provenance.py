"""What a run was made from, in a form that shows later whether any of it has changed."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ldpnet.config.kinds import FILE_MODULE
from ldpnet.config.schema import Config
from ldpnet.models.neural import NamedModule
from ldpnet.planning.coverage import claimed
from ldpnet.planning.plan import RunPlan
from ldpnet.records import fingerprint


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: version(name) for name in ("ldpnet", "numpy", "scipy")
    }


@cache
def processor() -> str:
    """The vector instructions that NumPy uses decide how it rounds."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return " ".join([platform.machine(), *extensions.get("found", ())])


def data_fingerprint(plan: RunPlan) -> str:
    return fingerprint([*plan.problem.shards, plan.problem.test])


def constants(plan: RunPlan) -> list[str | float | None]:
    """What δ takes from code, which may have come from Python or from a package, and so be in no config.

    New entries go last, as a run is held to as many as it stored.
    """
    model, algorithm = plan.config.model, plan.config.algorithm
    claims = [str(claim) for _, claim in claimed(plan.agents[0])]
    modules = [type(phase).__module__ for phase in algorithm.phases]
    return [
        type(model).__name__,
        len(plan.agents[0].start),
        model.clip,
        model.clip_norm,
        model.l2,
        algorithm.gradient_calls,
        algorithm.exchanges,
        " ".join(claims),
        " ".join(module for module in modules if module.startswith(FILE_MODULE)),
    ]


def config_fingerprint(values: dict[str, Any], config: Config) -> str:
    """Of the settings but `rounds`, and of the users' code that they name."""
    code = [type(section).__module__ for section in vars(config).values()]
    if (
        isinstance(config.model, NamedModule)
        and (file := Path(str(config.model.module).rpartition(":")[0])).is_file()
    ):
        code.append(FILE_MODULE + hashlib.sha256(file.read_bytes()).hexdigest())
    parts = [values | {"rounds": None}, [module for module in code if module.startswith(FILE_MODULE)]]
    parts = json.loads(json.dumps(parts), parse_int=float)  # Reading a config turns 1.0 into 1.
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
