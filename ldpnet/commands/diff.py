"""The command that sets two runs side by side."""

import sys
from pathlib import Path

import click

from ldpnet.commands.shared import PATH
from ldpnet.errors import InputError
from ldpnet.views import text

MOST_FLAWS = 10


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def diff(a: Path, b: Path, as_json: bool) -> None:
    """Show where two runs first part. A and B are run folders, trace folders or trace files.

    Exit status: 0 if their messages are the same, 1 if not, 2 if that cannot be told.
    """
    from ldpnet.experiments.diff import runs
    from ldpnet.store.files import to_json
    from ldpnet.views.diff import describe_diff

    try:
        found = runs.diff(a, b)
    except (OSError, MemoryError) as error:  # Their usual exit status would say that the runs differ.
        raise InputError(f"cannot compare {a} and {b}: {str(error) or 'out of memory'}") from error
    if as_json:
        text.stdout().line(to_json(found.as_json(), indent=1))
    else:
        text.stdout().console().print(describe_diff(found))
    for flaw in found.flaws[:MOST_FLAWS]:
        text.warn(flaw)
    if found.same is None:
        raise InputError("cannot tell whether the messages are the same")
    sys.exit(0 if found.same else 1)
