"""What a diff finds. Whatever comes in two is of A and of B, in that order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ldpnet.arrays import AgentName
from ldpnet.store.files import FORMAT, Json, plain

# `calibrated` follows from other settings, `incidental` changes no message, and `source` is what a run was
# made from: data, files and versions.
Kind = Literal["chosen", "calibrated", "incidental", "source"]
What = Literal["agent", "edge", "exchanges", "end", "malformed", "channel", "length", "value", "fate"]


@dataclass(frozen=True)
class Setting:
    """None stands for a key that is not set, or not recorded."""

    key: str
    kind: Kind
    a: Any
    b: Any


@dataclass(frozen=True)
class Number:
    """One coordinate. An exact float has no `integer` and no `grid`."""

    value: float
    integer: int | None
    grid: float | None


@dataclass(frozen=True, kw_only=True)
class Difference:
    """By `what` differs, `a` and `b` are:

    agent, edge, channel, end    whether that side has it, or goes on
    malformed                    whether that side's frame is
    exchanges, length            how many a round has; how many coordinates the channel has
    value                        the Number at the `coordinate`, the first of so many `differing`
    fate                         the delays of the copies that arrive
    """

    what: What
    round: int = 0
    exchange: int = 0
    sender: AgentName
    receivers: Sequence[AgentName] = ()
    channel: str | None = None
    coordinate: int | None = None
    differing: int | None = None
    a: Any
    b: Any


@dataclass(frozen=True)
class Reached:
    """The first round in which what an agent sends differs."""

    agent: AgentName
    round: int


@dataclass(frozen=True)
class Distance:
    """‖A - B‖ over the `agents` that both sides have in this round. So many of them are `apart`."""

    round: int
    agents: int
    apart: int
    mean: float
    largest: float
    farthest: AgentName | None


@dataclass(frozen=True, kw_only=True)
class Diff:
    """`flaws` are why some messages could not be compared, and `notes` concern the rest of the folders.

    `agents` are those with a trace on both sides, and `rounds` the most that both have of one of them.
    `sent` is the distance on the `channel`, and `private` that of the states.
    """

    a: str
    b: str
    settings: list[Setting]
    agents: int = 0
    rounds: int = 0
    first: Difference | None = None
    reached: list[Reached] = field(default_factory=list)
    channel: str | None = None
    sent: list[Distance] = field(default_factory=list)
    private: list[Distance] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool | None:
        """None if no difference was found, but not everything could be read."""
        if self.first:
            return False
        return None if self.flaws else True

    def as_json(self) -> Json:
        return {"format": FORMAT, "same": self.same, **plain(self)}
