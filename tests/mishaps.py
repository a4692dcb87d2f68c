"""Runs that end badly."""

import pytest

import ldpnet
from ldpnet.agents.group import Group
from ldpnet.errors import AgentError


def failed(config, folder, revealing):
    """At the fourth agent, in round 30."""
    advance = Group.advance

    def failing(group):
        if group.round == 30:
            raise AgentError(3, 30, "a bad record", revealing)
        advance(group)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ldpnet.RunError) as failure:
        patch.setattr(Group, "advance", failing)
        ldpnet.run(config, engine="inline", out=folder)
    return failure.value.result


def killed(folder, at=None):
    """As if before it had written a summary, or evaluated round `at`."""
    (folder / "summary.json").unlink()
    if at:
        rows = (folder / "metrics.csv").read_text()
        (folder / "metrics.csv").write_text(rows[: rows.index(f"\n{at},") + 1])
