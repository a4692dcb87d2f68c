"""Which agent holds each row of a user's table, and whose it is."""

import numpy as np

from ldpnet.arrays import AgentName, Ints
from ldpnet.data.categories import refuse_merging
from ldpnet.errors import InputError, SettingError, did_you_mean
from ldpnet.files.cells import is_number, parse_number
from ldpnet.files.names import Names, value_of
from ldpnet.files.sheet import Sheet, Text


def owners_of(sheet: Sheet, place: int, agents: list[AgentName]) -> Ints:
    cells, names = sheet.categories(place), Names([str(agent) for agent in agents])
    firsts: dict[str, AgentName] = {}
    for agent, name in zip(agents, names.listed, strict=True):
        if (other := firsts.setdefault(name, agent)) != agent:
            raise SettingError("data.agent", f"a cell cannot tell agent {other!r} from {agent!r}; rename one")
    found = [names.place(value) for value in cells.values]
    if -1 in found:
        value = cells.values[code := found.index(-1)]
        raise sheet.refusal(
            cells.first_row(code), place, f"no agent is named {value!r}; {did_you_mean(value, agents)}"
        )
    refuse_merging(sheet, place, cells, agents, names)
    return np.array(found, np.int64)[cells.codes]


def persons_of(sheets: list[Sheet], name: str, owners: Ints | None, as_written: bool) -> Ints:
    """A number for each row's person.

    Counting one person as two would give too small a δ. So letter case is ignored, and 7 beside 007 is
    refused unless the config says that ids count `as_written`.
    """
    cells = [sheet.categories(sheet.index(name)) for sheet in sheets]
    people = Text.of(own.values[code].casefold() for own in cells for code in own.codes.tolist())
    if "" in people.values:
        raise refusal_in(sheets, name, people.first_row(people.values.index("")), "the person is missing")
    mixed_marks = len({sheet.decimal for sheet in sheets}) > 1
    if not as_written and (pair := _maybe_one(people.values, mixed_marks)):
        problem = (
            f"{pair[0]!r} and {pair[1]!r} may be one person or two; spell them alike, or list the column "
            "under `categorical` if every spelling is another person"
        )
        raise refusal_in(sheets, name, people.first_row(people.values.index(pair[0])), problem)
    if owners is not None:
        home = owners[np.unique(people.codes, return_index=True)[1]]
        if (away := home[people.codes] != owners).any():
            problem = "this person also has rows at another agent, so their δ would add up over agents"
            raise refusal_in(sheets, name, int(away.argmax()), problem)
    return people.codes


def _maybe_one(persons: list[str], mixed_marks: bool) -> tuple[str, str] | None:
    """Two ids that may be one: of one value, one the other rounded to a float, or, where the files have
    `mixed_marks`, one text such as 1.234 that was read with either decimal mark."""
    rounded = {parse_number(person) for person in persons if "e+" in person} - {None}
    firsts: dict[object, str] = {}
    for person in persons:
        keys: list[object] = [value_of(person)]
        if rounded and parse_number(person) in rounded:
            keys.append(parse_number(person))
        if mixed_marks and is_number(person):
            keys.append(person.replace(".", "").replace(",", ""))
        for key in keys:
            if (other := firsts.setdefault(key, person)) != person:
                return person, other
    return None


def refusal_in(sheets: list[Sheet], name: str, row: int, problem: str) -> InputError:
    """`row` counts through all the sheets."""
    for sheet in sheets:
        if row < len(sheet):
            break
        row -= len(sheet)
    return sheet.refusal(row, sheet.index(name), problem)
