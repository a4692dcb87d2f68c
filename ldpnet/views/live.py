"""The Rich view of a board."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ldpnet.views import text
from ldpnet.views.board import Board

CURVE_WIDTH = 10
MESSAGE_WIDTH = 40
LEVEL_STYLES = {"warning": "yellow", "error": "bold red"}


class Column(NamedTuple):
    """On a narrow terminal the columns of highest `spare` go first."""

    title: str
    needs: str
    spare: int
    cell: Callable[[Board, int], Text]


def _plain(name: str, style: Callable[[float], str]) -> Callable[[Board, int], Text]:
    return lambda board, row: Text(style(board.value(row, name)))


def _curve(name: str, colour: str, logarithmic: bool) -> Callable[[Board, int], Text]:
    def cell(board: Board, row: int) -> Text:
        values = board.curve(row, name, CURVE_WIDTH)
        return Text(text.sparkline(values, CURVE_WIDTH, logarithmic).ljust(CURVE_WIDTH), colour)

    return cell


def delta_cell(value: float | None) -> Text:
    return Text(text.delta(value), "red" if value is not None and value >= 1 else "green")


def _unlimited(board: Board, row: int) -> Text:
    limit = board.unlimited[row] if board.unlimited and not np.isnan(board.value(row, "delta")) else None
    return Text("none", "red") if limit == 1 else delta_cell(limit)


COLUMNS = [
    Column("δ(0)", "delta", 0, lambda board, row: delta_cell(board.value(row, "delta"))),
    Column("unlimited", "delta", 1, _unlimited),
    Column("ε", "epsilon", 1, _plain("epsilon", text.rounded_up)),
    Column("δ by round", "delta", 2, _curve("delta_bound", "magenta", logarithmic=False)),
    Column("gap", "gap", 0, _plain("gap", text.number)),
    Column("log gap", "gap", 1, _curve("gap", "cyan", logarithmic=True)),
    Column("consensus", "consensus_error", 4, _plain("consensus_error", text.number)),
    Column("accuracy", "accuracy", 0, _plain("accuracy", text.percent)),
    Column("test loss", "test_loss", 1, _plain("test_loss", text.number)),
    Column("lost", "lost", 1, _plain("lost", text.count)),
    Column("late", "lost", 2, _plain("late", text.count)),
    Column("skipped", "skipped", 2, _plain("skipped", text.count)),
    Column("sent", "bytes_sent", 3, _plain("bytes_sent", text.size)),
]


def render(board: Board, width: int, height: int) -> RenderableType:
    log = [
        Text(
            f"{time.strftime('%H:%M:%S', time.localtime(entry.time))} {text.safe(entry.message)}",
            LEVEL_STYLES.get(entry.level, "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )
        for entry in board.log
    ]
    title = Text.assemble(
        (text.safe(board.title), "bold"), f"  {board.status}", no_wrap=True, overflow="ellipsis"
    )
    return Group(title, _progress(board), _agents(board, width, max(1, height - len(log) - 6)), *log)


def _progress(board: Board) -> Table:
    words = f"{board.round:,}/{board.total_rounds:,} rounds"
    if board.rate:
        words += f"  {board.rate:,.0f}/s" if board.rate >= 10 else f"  {board.rate:.2g}/s"
    if board.status in ("running", "replaying") and (left := board.seconds_left()) is not None:
        words += f"  {text.duration(left)} left"
    line = Table.grid(padding=(0, 1), expand=True)
    line.add_column(ratio=1)
    line.add_column(no_wrap=True)
    line.add_row(ProgressBar(board.total_rounds, board.round), Text(words))
    return line


def _agents(board: Board, width: int, most_rows: int) -> RenderableType:
    if not board.latest.agents:
        return Text("waiting for the first round", "dim")
    rows = list(range(board.latest.agents))
    if len(rows) > most_rows:
        rows = sorted(rows, key=lambda row: -np.nan_to_num(board.value(row, "delta_bound"), nan=-1))[
            :most_rows
        ]
    names = [Text(text.safe(board.names[row])[:20]) for row in rows]
    cells = {c: [c.cell(board, row) for row in rows] for c in COLUMNS if board.has(c.needs)}
    widths = {
        column: 1 + max(len(column.title), *(cell.cell_len for cell in own)) for column, own in cells.items()
    }
    wire = board.wire if width >= 2 * MESSAGE_WIDTH else None
    fixed = max(5, *(name.cell_len for name in names)) + MESSAGE_WIDTH * bool(wire)
    while sum(widths.values()) + fixed > width and len(widths) > 1:
        del widths[max(widths, key=lambda column: column.spare)]
    roomy = not wire and sum(widths.values()) + len(widths) + fixed < width
    table = Table(box=None, padding=(0, 1 if roomy else 0, 0, 1), pad_edge=False, header_style="bold")
    table.add_column("agent", no_wrap=True)
    for column in widths:
        table.add_column(column.title, justify="right", no_wrap=True)
    if wire:
        table.add_column("last message", width=width - sum(widths.values()) - fixed + MESSAGE_WIDTH - 1)
    for position, row in enumerate(rows):
        extra = [Text(text.safe(wire[row]), "dim", no_wrap=True, overflow="ellipsis")] if wire else []
        table.add_row(names[position], *(cells[column][position] for column in widths), *extra)
    hidden = board.latest.agents - len(rows)
    return Group(table, Text(f"and {hidden:,} more agents, none with a larger δ", "dim")) if hidden else table
