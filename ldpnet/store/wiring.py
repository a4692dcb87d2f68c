"""Who sends to whom in a stored run. Its manifest lists the links only of a few hundred agents."""

from collections.abc import Iterator

import numpy as np

from ldpnet.arrays import Ints
from ldpnet.config.origin import Origin
from ldpnet.config.validate import validate
from ldpnet.errors import InputError
from ldpnet.planning.compiling import network_of
from ldpnet.planning.outlook import Forecast
from ldpnet.store.documents import Manifest
from ldpnet.store.folder import RunFolder
from ldpnet.store.sections import section
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader

# The kinds that follow from the config alone, and so need no file and no code.
SELF_CONTAINED = ("edges", "ring", "ring_with_chords", "star", "complete", "grid", "exponential", "random")
MOST_REBUILT_LINKS = 500_000


def open_trace(folder: RunFolder, index: int) -> tuple[TraceReader, TraceHeader]:
    if not (path := folder.trace_file(index)).is_file():
        raise InputError(f"{path.name} is missing")
    reader = folder.read_trace(index)
    if reader.header is None:
        raise InputError(f"{path.name} is cut short")
    return reader, reader.header


def receivers_of(header: TraceHeader) -> Ints:
    """In the order of a record's fates."""
    return np.array([index for audience in header.audiences for index in audience.receivers], np.int64)


def read_links(folder: RunFolder, manifest: Manifest, config: str) -> Ints:
    """[link, (sender, receiver)], sorted. There are none if the folder does not tell."""
    if manifest.links is not None:
        links = np.array(manifest.links, np.int64).reshape(-1, 2)
    else:
        try:
            links = np.concatenate(list(_traced_links(folder)))
        except InputError:
            links = _rebuilt_links(manifest.forecast, config)
    if ((links < 0) | (links >= folder.agents)).any():
        raise InputError(f"the run in {folder.path} is damaged: it has a link to an agent that it lacks")
    return links[np.lexsort(links.T[::-1])]


def _traced_links(folder: RunFolder) -> Iterator[Ints]:
    for sender in range(folder.agents):
        receivers = receivers_of(open_trace(folder, sender)[1])
        yield np.column_stack([np.full_like(receivers, sender), receivers])


def _rebuilt_links(forecast: Forecast, config: str) -> Ints:
    unknown, topology = np.empty((0, 2), np.int64), section(config, "topology")
    is_self_contained = isinstance(topology, dict) and topology.get("kind") in SELF_CONTAINED
    if not is_self_contained or forecast.edges["theta"] > MOST_REBUILT_LINKS:
        return unknown
    # A graph depends only on these two keys; the others are there because a config must have them.
    settings = {"seed": section(config, "seed"), "topology": topology, "data": "sensors", "model": "mean"}
    try:
        links = np.array(network_of(validate(settings, Origin())).edges, np.int64)
    except InputError:
        return unknown
    # Another version of a library may draw another random graph.
    degrees = [agent.in_degree.get("theta") for agent in forecast.agents]
    return links if np.bincount(links[:, 1]).tolist() == degrees else unknown
