"""A run's summary as HTML for a notebook."""

from collections.abc import Iterable
from dataclasses import replace
from html import escape

from rich.text import Text

from ldpnet.store.documents import Summary
from ldpnet.views.privacy import severity
from ldpnet.views.tables import summary_cells, summary_error, summary_headline, summary_words

MOST_ROWS = 12
# They can be read on light and dark themes.
STYLES = {"bold": "font-weight:bold", "dim": "opacity:0.75", "red": "color:#d33", "yellow": "color:#b7791f"}


def _paragraph(line: Text) -> str:
    style = ";".join(STYLES[word] for word in str(line.style).split() if word in STYLES)
    return f'<p style="{style}">{escape(line.plain)}</p>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def summary_html(summary: Summary) -> str:
    honest = [agent for agent in summary.agents if not agent.hostile]
    shown = honest if len(honest) <= MOST_ROWS else sorted(honest, key=severity, reverse=True)[:MOST_ROWS]
    titles, rows = summary_cells(replace(summary, agents=shown))
    words = list(summary_words(summary))
    if hidden := len(honest) - len(shown):
        words.insert(0, Text(f"and {hidden:,} more agents, none with a larger δ; to_frame() has all", "dim"))
    return "".join(
        [
            '<div class="tex2jax_ignore mathjax_ignore">',  # A name between dollar signs is no formula.
            *map(_paragraph, [summary_headline(summary), *summary_error(summary)]),
            f"<table><thead>{_row('th', titles)}</thead><tbody>",
            *(_row("td", row) for row in rows),
            "</tbody></table>",
            *map(_paragraph, words),
            "</div>",
        ]
    )
