"""A finished run that can show itself. The views load on first use."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ldpnet.store import result
from ldpnet.store.documents import Summary
from ldpnet.store.parsing import parse

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Result(result.Result):
    __doc__ = result.Result.__doc__

    def plot(self) -> "Figure":
        """The honest agents' gap, accuracy and δ by round."""
        from ldpnet.views.plot import plot_run

        return plot_run(self, self._typed_summary())

    def to_frame(self, by_round: bool = False) -> "pd.DataFrame":
        """A row for each agent, or for each evaluated round and agent, with the guarantee's conditions."""
        from ldpnet.views.frames.runs import agent_frame, round_frame

        summary = self._typed_summary()
        return round_frame(self, summary) if by_round else agent_frame(summary)

    def _repr_html_(self) -> str:
        from ldpnet.views.notebook import summary_html

        return summary_html(self._typed_summary())

    def _typed_summary(self) -> Summary:
        """The folder may be gone, and an old summary has no `guarantee` of its own."""
        return replace(parse(Summary, self.summary, Path("Result.summary")), guarantee=self.guarantee)
