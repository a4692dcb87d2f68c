"""The table of agents: which rows, in what order, and with which columns."""

import operator
import re

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from ldpnet.views import text
from ldpnet.views.terminal.figures import DELTA, Figure, figures_of
from ldpnet.views.terminal.scene import Scene
from ldpnet.views.terminal.widgets import Cells, Column, Table

CURVE_WIDTH = 10
MESSAGE_WIDTH = 28
LONGEST_NAME = 20
COMPARISON = re.compile(r"\s*([^<>]+?)\s*([<>])\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*(%?)\s*")


def name_width(scene: Scene) -> int:
    return min(LONGEST_NAME, max(7, *(cell_len(text.safe(name)) for name in scene.names.values())))


class Roster:
    """`order` names a figure, whose largest values come first unless `is_reversed`. `wanted` is part of a
    name, or a comparison such as gap>0.1."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._name_width = name_width(scene)
        self.order: str | None = None
        self.is_reversed = False
        self.wanted = ""
        self.agents: list[int] = []

    def order_by_next(self) -> None:
        orders = [None, *(figure.name for figure in figures_of(self._scene))]
        self.order = orders[(orders.index(self.order) + 1) % len(orders)] if self.order in orders else None

    def _selected(self, figures: list[Figure]) -> list[int]:
        scene = self._scene
        if comparison := COMPARISON.fullmatch(self.wanted.casefold()):
            title, sign, number, percent = comparison.groups()
            for figure in figures:
                if figure.title.startswith(title) or figure.name.startswith(title):
                    compare = operator.gt if sign == ">" else operator.lt
                    passes = compare(scene.figures[figure.name], float(number) / (100 if percent else 1))
                    return [agent for agent in scene.agents if passes[agent]]
        return [agent for agent in scene.agents if self.wanted.casefold() in scene.names[agent].casefold()]

    def table(self, width: int) -> Table:
        scene, figures = self._scene, figures_of(self._scene)
        self.agents = self._selected(figures)
        if self.order:
            # The bound still tells apart those that have no guarantee.
            values = scene.figures["delta_bound" if self.order == "delta" else self.order][self.agents]
            ranks = np.argsort(values if self.is_reversed else -values, kind="stable")
            self.agents = [self.agents[rank] for rank in ranks.tolist()]
        elif self.is_reversed:
            self.agents.reverse()
        return Table(self._columns(figures, width), len(self.agents), "No agent matches the filter.")

    def _columns(self, figures: list[Figure], width: int) -> list[Column]:
        scene, arrow = self._scene, "↑" if self.is_reversed else "↓"
        ranked: list[tuple[int, Column]] = []
        for figure in figures:
            is_sorted = figure.name == self.order
            column = Column(figure.title + arrow * is_sorted, figure.width + is_sorted, self._cells(figure))
            ranked.append((-1 if is_sorted else figure.spare, column))
            if figure is DELTA and any(own.delta_unlimited < 1 for own in scene.planned):
                ranked.append((2, Column("unlimited", 9, self._unlimited)))
            if figure.name == "gap" or (figure.name == "accuracy" and not scene.has("gap")):
                ranked.append((2, Column("so far", CURVE_WIDTH, self._curves(figure), "left")))
        room = width - self._name_width - 2 - MESSAGE_WIDTH * scene.has_messages
        while len(ranked) > 1 and sum(column.width + 1 for _, column in ranked) > room:
            ranked.remove(max(reversed(ranked), key=lambda entry: entry[0]))
        name = Column("agent", self._name_width, lambda row: scene.names[self.agents[row]], "left")
        message = Column(" sends", 0, lambda row: f" {scene.last_message(self.agents[row])}", "left")
        return [name, *(column for _, column in ranked), *[message] * scene.has_messages]

    def _cells(self, figure: Figure) -> Cells:
        values, planned = self._scene.figures[figure.name], self._scene.planned

        def cell(row: int) -> Text:
            value = float(values[agent := self.agents[row]])
            if figure is not DELTA:
                return Text(figure.spelled(value))
            return Text("hostile", "red") if planned[agent].hostile else text.delta_cell(value)

        return cell

    def _unlimited(self, row: int) -> Text:
        agent = self._scene.planned[self.agents[row]]
        return Text("none", "red") if agent.delta_unlimited >= 1 else text.delta_cell(agent.delta_unlimited)

    def _curves(self, figure: Figure) -> Cells:
        rounds = np.linspace(0, self._scene.figures.round, CURVE_WIDTH).tolist()
        past = [self._scene.evaluation_at(round(t))[figure.name] for t in rounds]

        def cell(row: int) -> Text:
            values = [own.item(self.agents[row]) for own in past]
            return Text(text.sparkline(values, CURVE_WIDTH, figure.is_logarithmic), "cyan")

        return cell
