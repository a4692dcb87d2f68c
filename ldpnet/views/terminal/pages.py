"""The pages that a run and a replay share: all agents, one agent, the log, and what δ promises."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ldpnet.views import text
from ldpnet.views.terminal.charts import chart
from ldpnet.views.terminal.figures import DELTA, figures_of
from ldpnet.views.terminal.heading import Keys, event_words, heading, key_lines, latest_events
from ldpnet.views.terminal.roster import Roster, name_width
from ldpnet.views.terminal.widgets import Column, Lines, Rows, Table, side_by_side

if TYPE_CHECKING:
    from ldpnet.views.terminal.app import View

CHART_WIDTH = 38
BACK = ("esc", "back")


class Page(Screen[None]):
    """The heading, some lines `above` a `table` and `below` it, and the `keys`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open")]
    keys: Keys = (BACK,)

    def __init__(self, view: "View") -> None:
        super().__init__()
        self.view, self.scene = view, view.scene
        self._above, self.rows, self._below = Lines(), Rows(), Lines()

    def compose(self) -> ComposeResult:
        yield from (self._above, self.rows, self._below)

    def above(self) -> list[Text]:
        return []

    def table(self) -> Table:
        raise NotImplementedError

    def below(self) -> list[Text]:
        return []

    def action_open(self) -> None:
        pass

    def draw(self) -> None:
        width = self.view.size.width
        self.rows.show(self.table())
        self._above.show([*heading(self.scene, width), *self.above()])
        self._below.show([*self.below(), *key_lines(self.view.keys_with(self.keys), width)])

    def on_screen_resume(self) -> None:
        self.draw()

    def on_resize(self) -> None:
        self.draw()

    def charts(self, agents: list[int]) -> list[Text]:
        """As many as fit. δ is always among them, and a key turns through the others."""
        (width, height), figures = self.view.size, figures_of(self.scene)
        others = [figure for figure in figures if figure.is_drawn and figure is not DELTA]
        turn, last = self.view.chart_turns % max(1, len(others)), [DELTA] * (DELTA in figures)
        shown = (others[turn:] + others[:turn])[: max(1, min(4, width // CHART_WIDTH) - len(last))] + last
        if height < 20 or not shown or not agents:
            return []
        each, lines = (width + 1) // len(shown) - 1, min(14, max(5, (height - 6) // 3))
        return side_by_side([chart(self.scene, figure, agents, each, lines) for figure in shown], each)

    def wrapped(self, *paragraphs: Text) -> list[Text]:
        width = max(1, self.view.size.width - 2)
        return [line for paragraph in paragraphs for line in paragraph.wrap(self.view.console, width)]


class AgentsPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sort"),
        Binding("r", "reverse"),
        Binding("slash", "filter"),
        Binding("escape", "unfilter"),
    ]
    keys = (("↑↓ enter", "agent"), ("sr", "sort"), ("/", "filter"), ("c", "curves"))

    def __init__(self, view: "View") -> None:
        super().__init__(view)
        self.roster = Roster(self.scene)

    def table(self) -> Table:
        return self.roster.table(self.view.size.width - 1)

    def above(self) -> list[Text]:
        return self.charts(self.roster.agents)

    def below(self) -> list[Text]:
        lines = latest_events(self.scene, None, 1 if self.view.size.height < 30 else 3)
        if wanted := self.roster.wanted:
            counts = f"{len(self.roster.agents):,} of {len(self.scene.agents):,} agents"
            lines[0] = Text(text.safe(f"Filter {wanted}: {counts}. esc shows all."), "yellow")
        return lines

    def action_open(self) -> None:
        if self.roster.agents:
            self.view.push_screen(AgentPage(self.view, self.roster.agents[self.rows.cursor]))

    def _from_the_top(self) -> None:
        self.draw()
        self.rows.action_move(-self.rows.cursor)

    def action_sort(self) -> None:
        self.roster.order_by_next()
        self._from_the_top()

    def action_reverse(self) -> None:
        self.roster.is_reversed = not self.roster.is_reversed
        self._from_the_top()

    def _filter(self, wanted: str) -> None:
        self.roster.wanted = wanted.strip()
        self._from_the_top()

    def action_filter(self) -> None:
        self.view.ask("Part of a name, or a comparison such as gap>0.1", self._filter)

    def action_unfilter(self) -> None:
        self._filter("")


class AgentPage(Page):
    keys = (("↑↓ enter", "link"), ("c", "curves"), BACK)

    def __init__(self, view: "View", agent: int) -> None:
        super().__init__(view)
        self.agent, self._links = agent, self.scene.links(agent)

    def above(self) -> list[Text]:
        figures = self.scene.figures
        words = [
            f"{own.title} {own.spelled(figures[own.name][self.agent])}" for own in figures_of(self.scene)
        ]
        line = Text.assemble(
            (text.safe(f"Agent {self.scene.names[self.agent]}"), "bold"), "  ", ", ".join(words)
        )
        return [*self.wrapped(line)[:2], *self.charts([self.agent])]

    def table(self) -> Table:
        links, scene = self._links, self.scene
        columns = [
            Column("link", 4, lambda row: "from" if links[row].is_incoming else "to", "left"),
            Column(
                "agent", name_width(scene), lambda row: scene.names.get(links[row].neighbour, "?"), "left"
            ),
            Column("weights", 17, lambda row: links[row].weights, "left"),
            Column("this round" * scene.has_messages, 0, lambda row: scene.traffic(links[row]), "left"),
        ]
        return Table(columns, len(links), "It has no links, or the run keeps no trace that would list them.")

    def below(self) -> list[Text]:
        return latest_events(self.scene, self.agent, 2 if self.view.size.height < 30 else 5)

    def action_open(self) -> None:
        if self._links:
            self.view.open_link(self._links[self.rows.cursor])


class LogPage(Page):
    keys = (("↑↓ enter", "line"), BACK)

    def __init__(self, view: "View", agent: int | None) -> None:
        super().__init__(view)
        self.agent = agent

    def table(self) -> Table:
        log = self.scene.log(self.agent)
        whose = "" if self.agent is None else f" of agent {self.scene.names[self.agent]}"
        columns = [
            Column("round", 9, lambda row: f"{log[row].round:,}"),
            Column(f"log{whose}", 0, lambda row: event_words(log[row]), "left"),
        ]
        return Table(columns, len(log), "Nothing is in the log.")

    def action_open(self) -> None:
        if log := self.scene.log(self.agent):
            event = log[self.rows.cursor]
            self.view.visit(event.round)
            self.view.push_screen(
                WordsPage(self.view, f"Round {event.round:,}", lambda: [event_words(event)])
            )


class WordsPage(Page):
    keys = (("↑↓", "scroll"), BACK)

    def __init__(self, view: "View", title: str, paragraphs: Callable[[], Iterable[Text]]) -> None:
        super().__init__(view)
        self._title, self._paragraphs = title, paragraphs

    @classmethod
    def about_privacy(cls, view: "View") -> "WordsPage":
        def paragraphs() -> Iterable[Text]:
            standing = view.scene.standing
            return standing.words() if standing else [Text("Replay the run's folder for δ.")]

        return cls(view, "What is promised for the whole run", paragraphs)

    def table(self) -> Table:
        lines = self.wrapped(*self._paragraphs())
        return Table([Column(self._title, 0, lines.__getitem__, "left")], len(lines))
