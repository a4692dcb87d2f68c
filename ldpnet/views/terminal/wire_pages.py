"""The pages of a replay alone: a round's messages, and one of them in full."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from ldpnet.arrays import Array
from ldpnet.store.timeline import Crossing, Route
from ldpnet.transport.wire import Part
from ldpnet.views import text
from ldpnet.views.terminal import messages
from ldpnet.views.terminal.pages import BACK, Page
from ldpnet.views.terminal.roster import name_width
from ldpnet.views.terminal.widgets import Cells, Column, Table

if TYPE_CHECKING:
    from ldpnet.views.terminal.app import ReplayView


class MessagesPage(Page):
    keys = (("↑↓ enter", "message"), BACK)

    def __init__(self, view: "ReplayView") -> None:
        super().__init__(view)
        self._view, self._timeline = view, view.head.timeline

    def table(self) -> Table:
        routes, names, width = self._timeline.routes, self.scene.names, name_width(self.scene)

        def cells(words: Callable[[Crossing], str]) -> Cells:
            def cell(row: int) -> str:
                crossing = messages.telling(self._timeline.crossings(routes[row], self.scene.round))
                return words(crossing) if crossing else "–"

            return cell

        columns = [
            Column("from", width, lambda row: names[routes[row].sender], "left"),
            Column("to", width, lambda row: names[routes[row].receiver], "left"),
            Column("size", 7, cells(lambda crossing: text.size(crossing.size))),
            Column("fate", 10, cells(messages.fate), "left"),
            Column("integers × grid", 0, cells(messages.contents), "left"),
        ]
        return Table(columns, len(routes), "Nothing is sent.")

    def action_open(self) -> None:
        if self._timeline.routes:
            self.view.push_screen(MessagePage(self._view, self._timeline.routes[self.rows.cursor]))


class MessagePage(Page):
    """What one edge carries in the present round."""

    keys = (("↑↓", "coordinates"), BACK)

    def __init__(self, view: "ReplayView", route: Route) -> None:
        super().__init__(view)
        self._timeline, self._route = view.head.timeline, route

    def _crossings(self) -> list[Crossing]:
        return self._timeline.crossings(self._route, self.scene.round)

    def above(self) -> list[Text]:
        sender, receiver = (self.scene.names[end] for end in (self._route.sender, self._route.receiver))
        lines = [Text(text.safe(f"Message {sender} → {receiver}"), "bold")]
        for crossing in self._crossings():
            arrivals = " and ".join(f"{self.scene.round + delay:,}" for delay in crossing.delays)
            arrives = f", arrives in round {arrivals}" if arrivals and not crossing.is_empty else ""
            lines.append(Text(f"{crossing.size:,} bytes, {messages.fate(crossing)}{arrives}"))
            for name, part in _parts(crossing):
                grid = "exact" if part.grid is None else f"on a grid of {messages.grid_of(part)}"
                span = f"from {part.numbers.min():.6g} to {part.numbers.max():.6g}"
                lines.append(
                    Text(f"  {name}: {len(part.numbers):,} × {part.numbers.dtype.name} {span}, {grid}")
                )
        return lines

    def table(self) -> Table:
        parts = [own for crossing in self._crossings() for own in _parts(crossing)]
        columns = [Column("#", 8, lambda row: f"{row:,}")]
        for name, part in parts:
            if part.grid is not None:
                columns.append(Column(f"{name} integer", 11, _numbers(part.numbers, "d")))
            columns.append(Column(f"{name} value", 13, _numbers(part.values(), ".6g")))
        length = max((len(part.numbers) for _, part in parts), default=0)
        return Table(columns, length, "No values were sent here in this round.")


def _parts(crossing: Crossing) -> Iterator[tuple[str, Part]]:
    for part in crossing.frame.parts if crossing.frame else ():
        yield messages.symbol(crossing.channels[part.channel]), part


def _numbers(numbers: Array, form: str) -> Cells:
    return lambda row: format(numbers.item(row), form) if row < len(numbers) else ""
