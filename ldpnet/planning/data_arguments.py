"""The `data` and `test` arguments of the Python API, as supplied arrays."""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ldpnet.arrays import AgentName, Array
from ldpnet.config.schema import Config
from ldpnet.data.given_labels import read_labels
from ldpnet.data.given_rows import match_columns, read_records
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError, listing
from ldpnet.planning.compiling import network_of

# Each of a thousand agents may give the same cause for one.
MOST_WARNINGS = 10


def _groups(grouped: Any) -> dict[Any, Any]:
    """Without the column that they were grouped by, which names the agent and is no feature."""
    keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    columns = [key for key in (getattr(key, "name", key) for key in keys) if isinstance(key, str | int)]
    groups = {}
    for name, frame in grouped:
        agent = name[0] if isinstance(name, tuple) and len(name) == 1 else name
        groups[agent] = frame.drop(columns=columns, errors="ignore")
    return groups


def _is_named(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str | Real)


def _by_agent(data: Any, names: list[AgentName]) -> list[Any]:
    wanted = [str(name) for name in names]
    if isinstance(data, DataFrameGroupBy):
        data = _groups(data)
    if isinstance(data, Mapping) or (
        isinstance(data, pd.Series) and set(map(str, data.index)) == set(wanted)
    ):
        entries = list(data.items())
    elif isinstance(data, Iterable) and not isinstance(data, pd.DataFrame | set | frozenset):
        entries = list(islice(data, len(names) + 1))  # It may be endless.
        if len(entries) != len(names):
            count = len(entries) if len(entries) < len(names) else f"more than {len(names)}"
            raise InputError(f"data has {count} entries for {len(names)} agents")
        if not all(map(_is_named, entries)):
            return entries
    else:
        raise InputError(
            f"data must be a list or dict with one (X, y) or X for each agent, not a {type(data).__name__}"
        )
    if sorted(keys := [str(key) for key, _ in entries]) != sorted(wanted):
        raise InputError(f"data has entries for {listing(keys)}, but the agents are {listing(names)}")
    keyed = {str(key): value for key, value in entries}
    return [keyed[name] for name in wanted]


def supplied_records(data: Any, test: Any, config: Config) -> Supplied:
    names, warnings = network_of(config).names, list[str]()
    given = {
        str(index): read_records(records, f"data of agent {names[index]}", warnings.append)
        for index, records in enumerate(_by_agent(data, names))
    }
    if test is not None:
        given["test"] = read_records(test, "test", warnings.append)
    owners, declared = list(given.values()), getattr(config.data, "classes", None)
    columns = match_columns(owners, warnings.append)
    labels = read_labels(owners, len(names), config.model.task == "classification", declared, warnings.append)
    arrays: dict[str, Array] = {"columns": np.array(columns)} if columns else {}
    for (key, own), y in zip(given.items(), labels, strict=True):
        arrays[f"features/{key}"] = own.features
        if y is not None:
            arrays[f"labels/{key}"] = y
    return Supplied(arrays, warnings=warnings[:MOST_WARNINGS])
