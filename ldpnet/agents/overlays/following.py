"""An agent whose stream may end."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from ldpnet.agents.algorithms.base import Position, Round, State
from ldpnet.agents.group import Group
from ldpnet.agents.overlays.base import UNTOUCHED, Overlay
from ldpnet.arrays import Floats
from ldpnet.assumptions import Assumption


@dataclass(frozen=True)
class Following(Overlay):
    """It reads its stream in every round, even if it takes no gradient. Otherwise its ledger would count
    records that never came, and so give each of the others too little weight."""

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        update, stops = group.update, {row: group.plans[row].timetable.stops_at for row in members}

        def reading(state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
            for row, stop in stops.items():
                if stop is None or group.round < stop:
                    group.sources.read(row, group.round)
            return update(state, position, inputs)

        group.update = reading
