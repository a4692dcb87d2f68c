"""Turning the arguments of the Python API into settings and supplied arrays."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ldpnet import limits
from ldpnet.arrays import AgentName, Floats
from ldpnet.config.examples import read_config
from ldpnet.config.source import Source
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError, listing
from ldpnet.models.neural import GivenModule
from ldpnet.planning.compiling import network_of
from ldpnet.planning.graph_arguments import graph_settings

ConfigArgument = str | os.PathLike[str] | Mapping[str, Any] | None
PLACE = "argument"
KEYS = {
    "graph": "topology",
    "step": "algorithm.step",
    "grid": "mechanism.grid",
    "engine": "runtime.engine",
    "history": "monitor.history",
}


def _copy(value: Any) -> Any:
    """Sections are copied so that the caller's stay untouched."""
    return {str(key): _copy(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def _tabulate(schedule: Callable[[int], float] | Sequence[float], rounds: int, name: str) -> Floats:
    """The accountant and the agents then use the very same numbers."""
    if callable(schedule):
        limits.TABULATED_ROUNDS.enforce(rounds, name)
    values = [schedule(t) for t in range(rounds)] if callable(schedule) else schedule
    try:
        table = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must give one number a round: {error}") from error
    if table.ndim != 1 or len(table) < rounds:
        raise InputError(
            f"{name} must give one number for each of the {rounds} rounds, not shape {table.shape}"
        )
    for t in np.flatnonzero(~((table >= 0 if name == "step" else table > 0) & (table < math.inf))):
        raise InputError(f"{name} is {table[t]} in round {t}; it must be positive and finite")
    return table


def _is_arrays(data: object) -> bool:
    if isinstance(data, Mapping):
        return any(isinstance(value, tuple) or np.ndim(value) == 2 for value in data.values())
    return data is not None and not isinstance(data, str)


def _by_agent(data: Any, names: list[AgentName]) -> list[Any]:
    if not isinstance(data, Mapping):
        if len(data) != len(names):
            raise InputError(f"data has {len(data)} entries for {len(names)} agents")
        return list(data)
    keyed = {str(key): value for key, value in data.items()}
    if keyed.keys() != set(map(str, names)):
        raise InputError(f"data has entries for {listing(keyed)}, but the agents are {listing(names)}")
    return [keyed[str(name)] for name in names]


def interpret(config: ConfigArgument, arguments: Mapping[str, Any]) -> tuple[Source, Supplied]:
    """`arguments` are top-level or dotted config keys, the short names in KEYS, and `test`."""
    if config is None or isinstance(config, Mapping):
        source = Source(_copy(config or {}))
    else:
        source = read_config(Path(config))
    given = {key: value for key, value in arguments.items() if value is not None}
    if hasattr(given.get("model"), "named_parameters"):
        given["model"] = GivenModule(module=given["model"])
    test = given.pop("test", None)
    data = given.pop("data") if _is_arrays(given.get("data")) else None
    tables = {
        n: given[n] for n in ("step", "grid") if callable(given.get(n)) or np.ndim(given.get(n, 0)) == 1
    }
    given |= dict.fromkeys(tables, 1.0)
    if "graph" in given:
        given["graph"] = graph_settings(given["graph"])
    if data is not None:
        source.set("data.name", "arrays", PLACE)
    elif test is not None:
        raise InputError("`test` goes with per-agent arrays in `data`")
    for key, value in sorted(
        ((KEYS.get(k, k), v) for k, v in given.items()), key=lambda pair: pair[0].count(".")
    ):
        source.set(key, _copy(value), PLACE)
    supplied = Supplied()
    with source.locating():
        settings = validate(source.values, source.origin)
        names = network_of(settings).names if data is not None else []
    supplied.arrays |= {name: _tabulate(table, settings.rounds, name) for name, table in tables.items()}
    for index, records in enumerate(_by_agent(data, names) if names else []):
        supplied.add_records(index, records, f"data of agent {names[index]}")
    if test is not None:
        supplied.add_records("test", test, "test")
    return source, supplied
