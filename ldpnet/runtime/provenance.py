"""What a run was made from, in a form that shows later whether any of it has changed."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ldpnet.config.kinds import FILE_MODULE
from ldpnet.config.schema import Config
from ldpnet.models.neural import NamedModule
from ldpnet.planning.setup import Setup
from ldpnet.records import fingerprint


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: version(name) for name in ("ldpnet", "numpy", "scipy")
    }


def data_fingerprint(setup: Setup) -> str:
    return fingerprint([*setup.problem.shards, setup.problem.test])


def constants(setup: Setup) -> list[Any]:
    """What δ takes from the model, which may have come from Python and so be in no config."""
    model = setup.config.model
    return [type(model).__name__, len(setup.plans[0].start), model.clip, model.clip_norm, model.l2]


def graph_fingerprint(setup: Setup) -> str:
    weights = [
        (m.indptr.tolist(), m.indices.tolist(), m.data.tolist())
        for m in (setup.network.theta, setup.network.psi)
    ]
    return hashlib.sha256(json.dumps([setup.network.names, weights]).encode()).hexdigest()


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
