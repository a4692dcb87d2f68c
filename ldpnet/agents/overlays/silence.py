"""Agents that release nothing: in the rounds that they miss, or once their budget is spent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ldpnet.accounting.timetable import Timetable
from ldpnet.agents.algorithms.base import Position, Round, State
from ldpnet.agents.blocks import ByRound
from ldpnet.agents.bundles import Bundle, Release
from ldpnet.agents.group import Group
from ldpnet.agents.overlays.base import UNTOUCHED, Overlay
from ldpnet.arrays import Flags, Floats
from ldpnet.assumptions import Assumption
from ldpnet.topology.faults import BLOCK, Presence


def _silence(group: Group, active_now: Callable[[], Flags], exact_too: bool) -> None:
    """The other agents leave their records alone, and draw nothing: `sent` repeats their last release."""
    encode, gradient = group.encode, group.gradient

    def withholding(bundle: Bundle, values: Floats, grid: Floats, dither: Floats) -> Release:
        release = encode(bundle, values, grid, dither)
        if (bundle.exact and not exact_too) or (active := active_now()).all():
            return release
        lanes = bundle.by_lane(active)
        senders = lanes if release.senders is None else lanes & release.senders
        if bundle.exact:
            return replace(release, senders=senders)
        last = group.last.get(bundle.names[0])
        numbers, grid = (last[0].numbers, last[0].grid) if last else (values, np.ones(1))
        numbers = np.where(lanes[:, None], release.numbers, numbers)
        return Release(bundle, numbers, np.where(lanes[:, None], release.grid, grid), senders)

    def idling(points: Floats, idle: Flags | None) -> Floats:
        if (active := active_now()).all():
            return gradient(points, idle)
        return np.where(active[:, None], gradient(points, ~active if idle is None else idle | ~active), 0)

    group.encode, group.gradient = withholding, idling


@dataclass(frozen=True)
class Budget(Overlay):
    """From round `stops_at` on, the agent releases nothing private. It goes on mixing what it hears."""

    stops_at: int

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED

    def rescheduled(self, timetable: Timetable) -> Timetable:
        return replace(timetable, stops_at=self.stops_at)

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        stops = np.array([members[r].stops_at if r in members else np.inf for r in range(len(group.plans))])
        _silence(group, lambda: group.round < stops, exact_too=False)


@dataclass(frozen=True)
class Absence(Overlay):
    """In a round that the agent misses, it stands still and sends empty frames."""

    presence: Presence

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED - {Assumption.FAITHFUL_LINKS}

    def rescheduled(self, timetable: Timetable) -> Timetable:
        return replace(timetable, presence=self.presence)

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        def load(start: int, stop: int) -> list[Flags]:
            table = np.ones((stop - start, len(group.plans)), bool)
            for row, overlay in members.items():
                table[:, row] = overlay.presence.active(start, stop)
            return list(table)

        attendance, update = ByRound(BLOCK, load), group.update
        skipped = group.counters.setdefault("skipped", np.zeros(len(group.plans), np.int64))

        def standing_still(state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
            following, gain = update(state, position, inputs)
            if (active := attendance[group.round]).all():
                return following, gain
            if not group.exchange:
                skipped[~active] += 1
            return {n: np.where(active[:, None], value, state[n]) for n, value in following.items()}, gain

        _silence(group, lambda: attendance[group.round], exact_too=True)
        group.update = standing_still
