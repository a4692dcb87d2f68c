"""private/states.records: the optimum, and θ and ψ of every agent at the rounds that are kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldpnet.arrays import Floats, Ints
from ldpnet.errors import InputError
from ldpnet.store.files import write_whole
from ldpnet.transport.records import MAGIC, RecordReader, record

FORMAT = 1


class StatesWriter:
    """It keeps what the file has of the rounds before `start`."""

    def __init__(self, path: Path, agents: int, optimum: Floats | None, start: int = 0) -> None:
        self._path = path
        kept = (
            [entry for entry in list(RecordReader(path))[1:] if entry[0] < start]
            if start and path.exists()
            else []
        )
        header = {"format": FORMAT, "agents": agents, "optimum": optimum}
        write_whole(path, b"".join([MAGIC, *map(record, [header, *kept])]))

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


def read_states(path: Path) -> States | None:
    """None if the run ended before it kept any."""
    entries = list(RecordReader(path)) if path.is_file() else []
    if len(entries) < 2:
        return None
    header = entries[0]
    if header.get("format") != FORMAT:
        raise InputError(f"{path} has format {header.get('format')}; this ldpnet reads format {FORMAT}")
    rounds, theta, psi = zip(*entries[1:], strict=True)
    shape = len(rounds), header["agents"], -1
    return States(
        np.array(rounds),
        np.array(theta).reshape(shape),
        None if psi[0] is None else np.array(psi).reshape(shape),
        header["optimum"],
    )
