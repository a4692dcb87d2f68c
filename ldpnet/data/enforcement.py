"""What a proof may take from a source of data."""

from dataclasses import replace

from ldpnet.assumptions import Caveat, is_built_in
from ldpnet.data.datasets import DataSource, Problem, Table
from ldpnet.data.partition import Iid
from ldpnet.records import RowBounds


def as_enforced(problem: Problem, source: DataSource) -> Problem:
    """The problem without the limits that are only claimed, and with the caveats of how it was made."""
    caveats = list(problem.caveats)
    if not isinstance(getattr(source, "partition", Iid()), Iid):
        text = "Rows were dealt out by their labels; δ takes who holds how many, and which, as public."
        caveats.append(Caveat("public", text))
    if problem.public is not None:
        text = (
            f"{len(problem.public):,} rows count as public: no agent holds them, and δ does not cover them."
        )
        caveats.append(Caveat("public", text))
    if not is_built_in(source):
        text = f"δ takes the records and classes that {type(source).__name__} made as given."
        caveats.append(Caveat("public", text))
        if any(
            getattr(type(source), name, 0) is not getattr(Table, name)
            for name in ("load", "assemble", "ready")
        ):
            problem = replace(problem, bounds=RowBounds(problem.bounds.features))
    return replace(problem, caveats=caveats)
