"""Field types for the dataclasses that own config options.

They are plain annotations, so an agent process can load these classes without pydantic.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union

from annotated_types import Ge, Gt, Le, Lt

from ldpnet import limits
from ldpnet.arrays import AgentName
from ldpnet.errors import SettingError, did_you_mean, listing

MAX_AGENTS = limits.AGENTS.most
MAX_PARAMETERS = limits.PARAMETERS.most

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Probability = Annotated[float, Gt(0), Lt(1)]
Share = Annotated[float, Gt(0), Le(1)]
Count = Annotated[int, Ge(0), Le(10**9)]
PositiveCount = Annotated[int, Ge(1), Le(10**9)]
AgentCount = Annotated[int, Ge(2), Le(MAX_AGENTS)]

# What an algorithm needs of its graph. Only `rooted` allows different graphs for θ and ψ.
Shape = Literal["none", "rooted", "connected", "balanced", "undirected", "star"]

T = TypeVar("T")
PerAgent = Union[T, list[T], dict[str, T]]  # noqa: UP007 (a type variable cannot lead `|` in an alias)


class Options:
    """Base of every dataclass that is filled from a config section."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def per_agent(
    value: PerAgent[T] | None, names: Sequence[AgentName], key: str, *, required: bool = True
) -> list[Any]:
    """One value per agent, from one for all, a list in agent order, or a mapping with a `default`."""
    if isinstance(value, list):
        if len(value) != len(names):
            raise SettingError(key, f"has {len(value)} values for {len(names)} agents")
        return value
    if not isinstance(value, dict):
        return [value] * len(names)
    known = [str(name) for name in names]
    for name in value.keys() - {*known, "default"}:
        raise SettingError(f"{key}.{name}", f"no agent has this name; {did_you_mean(name, known)}")
    missing = [name for name in known if name not in value]
    if required and missing and "default" not in value:
        raise SettingError(key, f"has no value for agents {listing(missing)}; add them, or a `default`")
    return [value.get(name, value.get("default")) for name in known]
