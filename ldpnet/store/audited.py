"""Whether an audit says anything about a run."""

from ldpnet.config.source import read_source
from ldpnet.errors import InputError, listing
from ldpnet.store.documents import Summary
from ldpnet.store.folder import RunFolder
from ldpnet.store.seals import Seals
from ldpnet.store.studies import Audit, AuditFolder

# These change how a run is carried out and recorded, but not what is released.
INCIDENTAL = {"runtime", "trace", "wire", "compare", "sweep"}


def audit_of(summary: Summary, run: RunFolder, folder: AuditFolder) -> Audit:
    """A guess from the first rounds of a run can be made from all of them too, so those are enough."""
    if not folder.result.is_file():
        raise InputError(f"{folder.path} is not the folder of an audit; `ldpnet audit --out` writes one")
    audit = folder.read()
    Seals(folder.path, audit.files).check(folder.config)
    ours, theirs = (read_source(path).values for path in (run.config, folder.config))
    if differing := sorted(_differing(ours, theirs, "")):
        raise InputError(
            f"{folder.path} is the audit of another setting: it differs from {run.path} in "
            f"{listing(differing)}. Audit {run.config}, with the release that ran it"
        )
    if audit.rounds > summary.rounds:
        raise InputError(
            f"{folder.path} is an audit of {audit.rounds:,} rounds, and {run.path} ended after "
            f"{summary.rounds:,}. Audit no more than those, with --rounds"
        )
    return audit


def _differing(ours: object, theirs: object, key: str) -> list[str]:
    """The dotted keys whose values differ."""
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return [] if ours == theirs else [key]
    keys = {f"{key}.{name}" if key else name: name for name in ours.keys() | theirs.keys()}
    return [
        found
        for dotted, name in keys.items()
        if dotted not in INCIDENTAL
        for found in _differing(ours.get(name), theirs.get(name), dotted)
    ]
