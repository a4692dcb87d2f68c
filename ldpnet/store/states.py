"""private/states.records: the optimum, and θ and ψ of every agent at the rounds that are kept."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ldpnet.arrays import Floats, Ints
from ldpnet.store.files import write_whole
from ldpnet.store.folder import RunFolder
from ldpnet.store.own_records import OwnRecords, header
from ldpnet.transport.records import record, records


class StatesWriter:
    """It keeps what the file has of the rounds before `start`."""

    def __init__(self, folder: RunFolder, agents: int, optimum: Floats | None, start: int = 0) -> None:
        self._path = path = folder.states
        kept = [own for own in OwnRecords(folder, path) if own[0] < start] if start and path.exists() else []
        write_whole(path, header(folder, agents=agents, optimum=optimum) + records(kept))

    def append(self, round_: int, theta: Floats, psi: Floats | None) -> None:
        with self._path.open("ab") as file:
            file.write(record((round_, theta, psi)))


@dataclass(frozen=True)
class States:
    """`theta` and `psi` are indexed by kept round, agent and coordinate."""

    rounds: Ints
    theta: Floats
    psi: Floats | None
    optimum: Floats | None


def read_states(folder: RunFolder) -> States | None:
    """None if the run ended before it kept any."""
    if not folder.states.is_file():
        return None
    with OwnRecords(folder, folder.states) as stored:
        if not (entries := list(stored)):
            return None
        rounds, theta, psi = zip(*entries, strict=True)
        shape = len(rounds), stored.header["agents"], -1
        return States(
            np.array(rounds, np.int64),
            np.array(theta).reshape(shape),
            None if psi[0] is None else np.array(psi).reshape(shape),
            stored.header["optimum"],
        )


def kept_thetas(folder: RunFolder) -> Iterator[tuple[int, Floats]]:
    """θ by agent and coordinate, one kept round at a time."""
    with OwnRecords(folder, folder.states) as stored:
        for round_, theta, _ in stored:
            yield round_, theta.reshape(folder.agents, -1)
