"""What can be said of a run that has no summary: it is still going on, or it was killed."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ldpnet.accounting.guarantee import Guarantee
from ldpnet.planning.outlook import AgentForecast
from ldpnet.runtime.summary import EXPOSED, shown_losses
from ldpnet.store.documents import Manifest
from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import exposed_agents
from ldpnet.store.metrics import Evaluation
from ldpnet.views.privacy import promise


def foreseen_agents(
    folder: RunFolder, manifest: Manifest, evaluations: Sequence[Evaluation]
) -> list[AgentForecast]:
    """The forecast for all the planned rounds, raised to whatever the run has stated so far."""
    agents = manifest.forecast.agents
    floors = list(enumerate(manifest.stated))
    floors += enumerate(shown_losses(evaluations[-1], agents)) if evaluations else ()
    floors += [(index, EXPOSED) for index in (*manifest.exposed, *exposed_agents(folder))]
    losses = dict(enumerate(agent.loss for agent in agents))
    for index, floor in floors:
        if index in losses:
            losses[index] = losses[index].at_least(floor)
    return [agent.with_loss(losses[index]) for index, agent in enumerate(agents)]


def foreseen_guarantee(manifest: Manifest, agents: Sequence[AgentForecast]) -> Guarantee:
    return manifest.forecast.guarantee.with_worst([agent.loss for agent in agents if not agent.hostile])


def unfinished_words(manifest: Manifest, agents: Sequence[AgentForecast], evaluated: int) -> Iterator[Text]:
    forecast = manifest.forecast
    yield Text(
        f"Not finished: evaluated up to round {evaluated:,} of {forecast.rounds:,}. "
        "The run is still going on, or it was killed.",
        "bold red",
    )
    yield Text(
        "Agents may have sent more rounds than the player and the curves show. "
        "What follows is the forecast for all planned rounds, or the tally where that is larger."
    )
    yield from promise(foreseen_guarantee(manifest, agents), agents)
