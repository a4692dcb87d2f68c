"""Two widgets that draw only what is on screen, as a run pays for the view's time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from rich.cells import set_cell_size
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ldpnet.views import text

Cells = Callable[[int], Text | str]


@dataclass(frozen=True)
class Column:
    """A `width` of 0 takes the rest of the line. A cell that is no `Text` may be a user's."""

    title: str
    width: int
    cell: Cells
    side: Literal["left", "right"] = "right"

    def fitted(self, content: Text | str) -> Text:
        content = Text(text.safe(content)) if isinstance(content, str) else content
        if self.width:
            content.truncate(self.width, overflow="ellipsis")
            content.align(self.side, self.width)
        return content


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column] = ()
    length: int = 0
    if_empty: str = ""


def side_by_side(blocks: Sequence[Sequence[Text]], width: int) -> list[Text]:
    for line in (line for block in blocks for line in block):
        line.truncate(width, overflow="ellipsis", pad=True)
    return [Text(" ").join(lines) for lines in zip(*blocks, strict=True)]


def _strip(widget: Widget, line: Text, width: int) -> Strip:
    line = line.copy()
    line.truncate(width, overflow="ellipsis", pad=True)
    return Strip(line.render(widget.app.console), width).apply_style(widget.rich_style)


class Lines(Widget):
    """As high as its lines."""

    DEFAULT_CSS = "Lines { height: 0; }"
    _lines: Sequence[Text] = ()

    def show(self, lines: Sequence[Text]) -> None:
        before, self._lines = self._lines, lines
        if len(lines) != len(before):
            self.styles.height = len(lines)
            self.refresh()
        for y, (old, new) in enumerate(zip(before, lines, strict=False)):
            if old != new or old.style != new.style:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Text()
        return _strip(self, Text.assemble(line), self.size.width)


class Rows(ScrollView, can_focus=True):
    """A table of any length, with a cursor. Its titles stay in the first line."""

    DEFAULT_CSS = "Rows { height: 1fr; overflow-x: hidden; scrollbar-size-vertical: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "move(-1000000000)"),
        Binding("end", "move(1000000000)"),
        Binding("left", "app.step(-1)"),
        Binding("right", "app.step(1)"),
    ]
    table = Table()
    cursor = 0

    def show(self, table: Table) -> None:
        self.table = table
        self.cursor = max(0, min(self.cursor, table.length - 1))
        self.virtual_size = Size(0, table.length + 1)
        self.refresh()

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, self.table.length - 1))
        top = min(max(self.scroll_offset.y, self.cursor - self.size.height + 2), self.cursor)
        self.scroll_to(y=top, animate=False, immediate=True)
        self.refresh()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    async def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= self.table.length - self.scroll_offset.y:
            self.action_move(self.scroll_offset.y + event.y - 1 - self.cursor)
            if event.chain > 1:
                await self.run_action("screen.open")

    def render_line(self, y: int) -> Strip:
        row, table, width = self.scroll_offset.y + y - 1, self.table, self.scrollable_content_region.width
        if y == 0:
            line = Text(" ").join([Text(), *(column.fitted(column.title) for column in table.columns)])
            line.stylize("bold")
        elif row >= table.length:
            line = Text.assemble((f" {table.if_empty}" if y == 1 else "", "dim"))
        else:
            cells = Text(" ").join(column.fitted(column.cell(row)) for column in table.columns)
            line = Text.assemble("›" if row == self.cursor else " ", cells)
            if row == self.cursor:
                line = Text.assemble((set_cell_size(line.plain, max(width, line.cell_len)), "reverse"))
        return _strip(self, line, width)
