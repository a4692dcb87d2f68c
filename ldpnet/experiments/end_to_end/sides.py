"""Adjacent versions of the user's data, each read and planned as `ldpnet run` would."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from ldpnet.arrays import Array, Floats, Ints
from ldpnet.assumptions import stated
from ldpnet.config.source import Source
from ldpnet.data.datasets import Table
from ldpnet.data.fitting import column_index
from ldpnet.data.own import OwnFile
from ldpnet.errors import InputError, listing
from ldpnet.experiments.end_to_end.rewriting import TableFile
from ldpnet.experiments.end_to_end.worst_cases import FAR, WorstCase, worst_cases
from ldpnet.files.cells import category
from ldpnet.files.sheet import Sheet
from ldpnet.options import per_agent
from ldpnet.planning.compiling import problem_of
from ldpnet.planning.plan import RunPlan
from ldpnet.planning.prepare import prepare
from ldpnet.records import Records, fingerprint
from ldpnet.runtime.scratch import scratch_folder

OWN = "your data"
OTHER = "the other file"
WHOSE_FILE = "each agent has its own file, so say with --agent whose file is replaced"
CANNOT_TAKE = (
    "an end-to-end audit takes table files that are not followed, `mushroom`, `digits`, `breast_cancer`, "
    "or a `Table` of yours. Save this data as a table, or audit it without --end-to-end"
)


@dataclass(frozen=True)
class Side:
    """`prepare` reads and plans it anew, and raises InputError if it is refused."""

    name: str
    prepare: Callable[[], RunPlan]


@dataclass(frozen=True)
class Adjacent:
    """Any two of the `sides` differ in so many `records` of the `agent`. The first is the user's own."""

    agent: int
    records: int
    sides: Sequence[Side]
    other_file: Path | None = None


def with_first_file(source: Source, path: Path, name: str | None) -> Source:
    """`path` takes the place of the one file for all, or of that of the agent with this `name`."""
    data = source.values.get("data")
    if not (isinstance(data, dict) and isinstance(data.get("file"), list | dict)):
        return source.changed({"data.file": str(path.absolute())}, "--files")
    if name is None:
        raise InputError(WHOSE_FILE)
    plan = prepare(source)
    return _naming(source, plan, plan.network.index_of(name, "--agent"), path)


def refuse_without_table(plan: RunPlan) -> None:
    if not plan.problem.rows:
        raise InputError(CANNOT_TAKE)


def with_worst_cases(source: Source, plan: RunPlan, agent: int, rounds: int) -> Adjacent:
    data, rows = plan.config.data, _most_exposed(plan, agent, rounds)
    people = data.records_per_person
    if not isinstance(data, OwnFile):
        assert isinstance(data, Table)
        cases = worst_cases(data.read()[0].shape[1])
        sides = [Side(c.name, partial(_with_named_set, source, data, rows[:people], c)) for c in cases]
        return Adjacent(agent, len(rows[:people]), [Side(OWN, lambda: plan), *sides])
    sheet = data.read_file(_files(plan)[agent])
    rows = np.searchsorted(sheet.rows, rows)
    if data.person is not None:
        persons = _persons(data, sheet)
        rows = rows[persons[rows] == persons[rows[0]]]
    table, chosen, preprocessing = TableFile(sheet, data), rows[:people].tolist(), plan.problem.preprocessing
    assert preprocessing is not None

    def prepared(case: WorstCase | None) -> RunPlan:
        cells: dict[int, float | str | None] = {}
        if case and preprocessing.target:
            cells[sheet.index(preprocessing.target.name)] = case.label_cell(preprocessing.target)
        for number, column in enumerate(preprocessing.columns):
            if case and case.offsets is not None and (place := sheet.find(column.name)) is not None:
                cells[place] = case.cell(number, column)
        with scratch_folder() as folder:
            copy = table.write(chosen, cells, folder)
            try:
                return _with_file(source, plan, agent, copy)
            except InputError as error:
                raise InputError(str(error).replace(str(copy), f"a copy of {sheet.path}")) from error

    _refuse_unless_same(Side(OWN, partial(prepared, None)), plan, sheet.path)
    sides = [Side(case.name, partial(prepared, case)) for case in worst_cases(len(preprocessing.columns))]
    return Adjacent(agent, len(chosen), [Side(OWN, lambda: plan), *sides])


def _refuse_unless_same(copy: Side, plan: RunPlan, path: Path) -> None:
    """Otherwise the audit would tell the copy from the original, and blame the record."""
    with suppress(InputError):
        if fingerprint(copy.prepare().problem.shards) == fingerprint(plan.problem.shards):
            return
    raise InputError(
        f"ldpnet cannot write a copy of {path} that reads the same; make one with a record changed, "
        "and give it as --adjacent"
    )


def with_other_file(
    source: Source, plan: RunPlan, agent: int | None, other: Path, warn: Callable[[str], None]
) -> Adjacent:
    """`other` takes the place of the one file for all, or of the `agent`'s own."""
    data = plan.config.data
    if not isinstance(data, OwnFile):
        raise InputError("--adjacent takes the place of data.file, and this config has none")
    shared = isinstance(data.file, Path)
    if agent is None and not shared:
        raise InputError(WHOSE_FILE)
    ours, theirs = data.read_file(_files(plan)[agent or 0]), data.read_file(other)
    rows, apart = _differing_rows(plan, ours, theirs), f"{ours.path} and {other} are not adjacent"
    numbers = ours.rows[rows]
    if len(rows) > data.records_per_person:
        raise InputError(
            f"{apart}: they differ in {len(rows):,} records (rows {listing(numbers, 5)}), and δ is for "
            f"{data.records_per_person}. Keep the other rows as they are, in the same order"
        )
    if data.person is not None and len(set(_persons(data, ours)[rows].tolist())) > 1:
        raise InputError(f"{apart}: rows {listing(numbers, 5)} are those of more than one person")
    readers = range(len(plan.agents)) if shared else [agent or 0]
    holders = [index for index in readers if np.isin(numbers, plan.problem.rows[index]).any()]
    names = listing(plan.agents[index].name for index in holders)
    if len(holders) > 1:
        raise InputError(f"{apart}: the rows that differ go to agents {names}, and δ is for one agent's")
    if holders and agent not in (None, holders[0]):
        raise InputError(f"--agent: the rows that differ go to agent {names}")
    if not len(rows):
        warn("the two files hold the same records, so there is nothing to tell apart")
    elif not holders:
        warn(f"no agent trains on row {listing(numbers, 5)} under this seed, so the audit may find little")
    index = holders[0] if holders else agent or 0
    sides = [Side(OWN, lambda: plan), Side(OTHER, partial(_with_file, source, plan, index, other))]
    return Adjacent(index, len(rows), sides, other)


def _files(plan: RunPlan) -> list[Path]:
    assert isinstance(plan.config.data, OwnFile)
    return per_agent(plan.config.data.file, plan.network.names, "data.file")


def _naming(source: Source, plan: RunPlan, agent: int, path: Path) -> Source:
    files = [str(file) for file in _files(plan)]
    shared = len(set(files)) == 1
    files[agent] = str(path.absolute())
    return source.changed({"data.file": files[agent] if shared else files}, "the audit")


def _with_file(source: Source, plan: RunPlan, agent: int, path: Path) -> RunPlan:
    return prepare(_naming(source, plan, agent, path))


def _with_named_set(source: Source, data: Table, rows: Ints, case: WorstCase) -> RunPlan:
    """The same class with the same statements, whose `read` gives the worst case in these rows."""

    def read(_: Table) -> tuple[Floats, Array]:
        features, labels = (np.array(part) for part in data.read())
        features = features.astype(np.result_type(features, np.float32))
        if case.offsets is not None and not np.isnan(case.offsets).any():  # A named set has no gaps.
            features[rows] = features.mean(axis=0) + case.offsets * features.std(axis=0)
        if labels.dtype.kind == "f" and data.public_classes is None and len(np.unique(labels)) > 20:
            labels[rows] = FAR if case.label else -FAR
        else:
            labels[rows] = np.unique(labels)[case.label]
        return features, labels

    kind = type(data)
    members = {"read": read, "keeps": stated(data, "keeps"), "__module__": kind.__module__}
    changed = type(kind.__name__, (kind,), members)(**{f.name: getattr(data, f.name) for f in fields(data)})
    return prepare(replace(source, values=source.values | {"data": changed}))


def _persons(data: OwnFile, sheet: Sheet) -> Ints:
    assert data.person is not None
    return sheet.categories(column_index(sheet, data.person, "person")).mapped(str.casefold).codes


def _most_exposed(plan: RunPlan, agent: int, rounds: int) -> Ints:
    """The agent's row numbers: those that are drawn most often, or else arrive first, come first."""
    own, rows = plan.agents[agent], plan.problem.rows[agent]
    if plan.problem.personal:  # Some were set aside.
        whole = problem_of(plan.config, plan.network.names, plan.supplied).shards[agent]
        assert isinstance(whole, Records) and isinstance(own.shard, Records)
        places = {row.tobytes(): place for place, row in enumerate(whole.features)}
        rows = rows[list(dict.fromkeys(places[row.tobytes()] for row in own.shard.features))]
    times_drawn = np.bincount(own.arrivals.draws(0, rounds), minlength=len(rows))[: len(rows)]
    return rows[np.argsort(-times_drawn, kind="stable")]


def _differing_rows(plan: RunPlan, ours: Sheet, theirs: Sheet) -> Ints:
    apart = f"{ours.path} and {theirs.path} are not adjacent"
    if len(ours) != len(theirs):
        raise InputError(
            f"{apart}: they have {len(ours):,} and {len(theirs):,} records. δ takes that number as public, "
            "so replace a record instead of adding or removing one"
        )
    if sorted(ours.names) != sorted(theirs.names) and not (ours.sparse or ours.keyed):
        raise InputError(f"{apart}: only one has the columns {listing(set(ours.names) ^ set(theirs.names))}")
    if ours.names != theirs.names and not (ours.sparse or ours.keyed):
        raise InputError(f"{apart}: their columns are in another order, which changes every record")
    if listed := [name for name in ours.names if ours.declared.get(name) != theirs.declared.get(name)]:
        raise InputError(f"{apart}: their headers list other categories for {listing(listed)}")
    assert plan.problem.preprocessing is not None
    numeric = {column.name for column in plan.problem.preprocessing.columns if column.categories is None}
    differs = np.zeros(len(ours), bool)
    for name in {*ours.names, *theirs.names}:
        first, second = (list(_cells(sheet, name, name in numeric)) for sheet in (ours, theirs))
        differs |= np.array(first, object) != np.array(second, object)
    return np.flatnonzero(differs)


def _cells(sheet: Sheet, name: str, numeric: bool) -> Iterator[str]:
    """How a number is spelled makes no difference."""
    if name not in sheet.names:
        return iter(["0" if sheet.sparse else ""] * len(sheet))
    cells = sheet.categories(sheet.names.index(name))
    cells = cells.mapped(category) if numeric else cells
    return (cells.values[code] for code in cells.codes.tolist())
