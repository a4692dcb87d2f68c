"""private/checkpoint.records: every agent at one round. The monitor replaces it as a whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from ldpnet.agents.saved import Average, Heard, InFlight, SavedAgent, Sent
from ldpnet.errors import InputError
from ldpnet.store.files import write_whole
from ldpnet.store.folder import RunFolder
from ldpnet.transport.records import MAGIC, RecordReader, record

FORMAT = 1


def agent_record(saved: SavedAgent) -> bytes:
    """Nothing that is in flight is older than what has arrived, so that needs no time of sending."""
    counters = saved.counters
    in_flight = [
        (due, h.sender, sent_at, [(h.channel, h.grid, h.numbers)]) for due, sent_at, h in saved.in_flight
    ]
    inbox = {
        "counts": (counters.get("lost", 0), counters.get("late", 0)),
        "latest": [(*heard, -1) for heard in saved.heard],
        "in_flight": in_flight,
    }
    average = saved.average
    return record(
        {
            "round": saved.round,
            "skipped": counters.get("skipped", 0),
            "counters": counters,
            "state": saved.state,
            "releases": saved.sent,
            "inbox": inbox,
            "traffic": saved.traffic,
            "average": (average.start, average.count, average.total) if average else None,
            "seconds": saved.seconds,
        }
    )


def _saved_agent(stored: Mapping[str, Any]) -> SavedAgent:
    inbox = stored["inbox"] or {"counts": (0, 0), "latest": [], "in_flight": []}
    heard, newest = [], {}
    for sender, channel, grid, numbers, sent_at in inbox["latest"]:
        heard.append(Heard(sender, channel, 1.0 if grid is None else grid, numbers))
        newest[sender, channel] = sent_at
    in_flight = [
        InFlight(due, sent_at, Heard(sender, channel, 1.0 if grid is None else grid, numbers))
        for due, sender, sent_at, parts in inbox["in_flight"]
        for channel, grid, numbers in parts
        if sent_at > newest.get((sender, channel), -1)
    ]
    (lost, late), (size, coordinates) = inbox["counts"], stored["traffic"]
    return SavedAgent(
        round=int(stored["round"]),
        state=dict(stored["state"]),
        sent={name: Sent(*fields) for name, fields in stored["releases"].items()},
        heard=heard,
        counters={"lost": lost, "late": late, "skipped": stored["skipped"], **stored.get("counters", {})},
        in_flight=in_flight,
        traffic=(size, coordinates),
        average=Average(*stored["average"]) if stored["average"] else None,
        seconds=float(stored["seconds"]),
    )


def write_checkpoint(folder: RunFolder, agent_records: Sequence[bytes]) -> None:
    header = {"format": FORMAT, "agents": len(agent_records)}
    write_whole(folder.checkpoint, b"".join([MAGIC, record(header), *agent_records]))


def read_checkpoint(folder: RunFolder) -> list[SavedAgent] | None:
    """None if there is no whole one; a run can always be repeated from its start."""
    if not folder.checkpoint.is_file() or not (records := list(RecordReader(folder.checkpoint))):
        return None
    header, *agents = records
    try:
        if header["format"] != FORMAT:
            raise InputError(
                f"{folder.checkpoint} has format {header['format']}; this ldpnet reads format {FORMAT}"
            )
        return list(map(_saved_agent, agents)) if len(agents) == header["agents"] else None
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder.checkpoint} is not ldpnet's, or is damaged: {error!r}") from error
