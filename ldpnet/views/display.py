"""The three ways to show a board: live in a terminal, as plain log lines, and as JSON lines."""

import math
import time

from rich.live import Live

from ldpnet.planning.outlook import Forecast
from ldpnet.store.documents import Summary, forecast_json
from ldpnet.store.files import Json, to_json
from ldpnet.store.follow import LogEntry, Update
from ldpnet.store.metrics import FAULTS
from ldpnet.views import text
from ldpnet.views.board import Board
from ldpnet.views.live import render
from ldpnet.views.tables import describe_forecast, describe_summary

QUIET_SECONDS = 5.0


class Display:
    """Plain log lines: every log entry, and progress at each tenth of the run or after a few seconds."""

    def __init__(self, output: text.Output) -> None:
        self.output = output
        self._shown_tenth = -1
        self._shown_at = time.monotonic()

    def forecast(self, outlook: Forecast) -> None:
        self.output.console().print(describe_forecast(outlook), soft_wrap=not self.output.isatty())

    def summary(self, summary: Summary, folder: str) -> None:
        self.output.console().print(describe_summary(summary, folder), soft_wrap=not self.output.isatty())

    def show(self, board: Board, update: Update) -> None:
        board.apply(Update(log=update.log))
        for entry in update.log:
            if entry.level != "error":
                self.entry(entry)
        for evaluation in update.rounds:
            board.apply(Update([evaluation]))
            tenth = 10 * board.round // board.total_rounds
            if tenth > self._shown_tenth or time.monotonic() - self._shown_at > QUIET_SECONDS:
                self._shown_tenth, self._shown_at = tenth, time.monotonic()
                self.progress(board)
        for entry in update.log:
            if entry.level == "error":
                self.entry(entry)

    def entry(self, entry: LogEntry) -> None:
        moment = time.strftime("%H:%M:%S", time.localtime(entry.time))
        self.output.line(f"{moment} {text.safe(entry.level):7} {text.safe(entry.message)}")

    def progress(self, board: Board) -> None:
        words = [f"round {board.round}/{board.total_rounds}"]
        if board.has("delta"):
            words.append(f"worst δ(0) {text.delta(board.known('delta').max())}")
        for name, style in (
            ("gap", text.number),
            ("consensus_error", text.number),
            ("accuracy", text.percent),
        ):
            if board.has(name):
                words.append(f"{name.replace('_', ' ')} {style(board.known(name).mean())}")
        for name in FAULTS:
            if board.known(name).any():
                words.append(f"{name} {text.count(board.known(name).sum())}")
        words.append(f"sent {text.size(board.known('bytes_sent').sum())}")
        self.entry(LogEntry(time.time(), "info", ", ".join(words)))

    def close(self) -> None:
        pass


class JsonDisplay(Display):
    def _emit(self, event: str, fields: Json) -> None:
        self.output.line(to_json({"event": event, **fields}))

    def forecast(self, outlook: Forecast) -> None:
        self._emit("check", forecast_json(outlook))

    def summary(self, summary: Summary, folder: str) -> None:
        self._emit("summary", {**summary.as_json(), "folder": folder})

    def entry(self, entry: LogEntry) -> None:
        self._emit(
            "log", {"time": entry.time, "level": entry.level, "message": entry.message, **entry.fields}
        )

    def progress(self, board: Board) -> None:
        columns = {name: board.latest.cells(name) for name in board.latest.names}
        agents = [
            {"id": agent} | {name: cells[row] for name, cells in columns.items()}
            for row, agent in enumerate(board.names)
        ]
        self._emit("progress", {"time": time.time(), "round": board.round, "agents": agents})


class LiveDisplay(Display):
    FRAME_SECONDS = 0.1

    def __init__(self, output: text.Output) -> None:
        super().__init__(output)
        self._console = output.console()
        self._live = Live(
            console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._board: Board | None = None
        self._drawn_at = -math.inf

    def show(self, board: Board, update: Update) -> None:
        board.apply(update)
        self._board = board
        if time.monotonic() - self._drawn_at >= self.FRAME_SECONDS:
            self._draw(board)

    def _draw(self, board: Board) -> None:
        self._live.start()
        self._live.update(render(board, *self._console.size), refresh=True)
        self._drawn_at = time.monotonic()

    def close(self) -> None:
        if self._board:
            self._draw(self._board)
        self._live.stop()


def open_display(log_format: str) -> Display:
    output = text.stdout()
    if log_format == "json":
        return JsonDisplay(output)
    console = output.console()
    can_draw = output.isatty() and not console.is_dumb_terminal and not console.options.ascii_only
    return LiveDisplay(output) if log_format == "auto" and can_draw else Display(output)
