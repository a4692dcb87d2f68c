"""A failure that a record may have caused voids that agent's δ, whatever else goes wrong just then."""

import os
import sys

import pytest
from support import SMALL, Launched, summary_of

import ldpnet
from ldpnet.agents.group import Group
from ldpnet.errors import AgentError
from ldpnet.runtime.monitor import Monitor

BAD_RECORD = """
import os, signal, sys, traceback
if "ldpnet.runtime.engines.supervisor" in sys.orig_argv:
    from ldpnet.agents.group import Group
    from ldpnet.errors import AgentError
    from ldpnet.runtime.engines.control import Control
    advance = Group.advance
    def failing(self):
        if (self.plans[0].index, self.round) == (3, 5):
            raise AgentError(3, 5, "a bad record", revealing=True)
        advance(self)
    def full(*_):
        raise OSError(28, "No space left on device")
    Group.advance = failing
    {mishap}
"""
MISHAPS = {
    "killed before it can tell": ("Control.fail = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", "died"),
    "no room for the traceback": ("traceback.print_exception = full", "a bad record"),
}


def voided(summary):
    return [index for index, agent in enumerate(summary["agents"]) if agent["delta"] == 1]


@pytest.mark.parametrize("case", MISHAPS)
def test_an_agent_that_cannot_report_its_failure_is_still_exposed(tmp_path, case):
    mishap, error = MISHAPS[case]
    (tmp_path / "sitecustomize.py").write_text(BAD_RECORD.format(mishap=mishap))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with Launched(tmp_path, SMALL, env=environment) as run:
        summary = run.finish()[2]
    assert voided(summary) == [3]
    assert error in summary["error"]


def test_a_second_ctrl_c_before_the_summary_hides_no_exposure(tmp_path, monkeypatch):
    advance = Group.advance

    def failing(group):
        if group.round == 5:
            raise AgentError(3, 5, "a bad record", revealing=True)
        advance(group)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Group, "advance", failing)
    monkeypatch.setattr(Monitor, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ldpnet.run(SMALL, engine="inline", out=tmp_path / "out")
    assert voided(summary_of(tmp_path / "out")) == [3]
