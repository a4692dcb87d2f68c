"""Unquoted names that YAML takes for one number."""

import pytest

from ldpnet import InputError
from ldpnet.config.source import Source, parse


@pytest.mark.parametrize(
    "text",
    [
        "topology: {edges: [[01, 2], [2, 001]]}",
        "topology: {edges: [[1.1, 2], [2, 1.10]]}",
        "topology: {theta: {agents: [1e3, 2], edges: [[1000, 2]]}}",
        "topology.agents: [7, 07]",
    ],
)
def test_two_spellings_of_a_name_are_refused(text):
    with pytest.raises(InputError, match="same number; put them in quotes"):
        parse(text, "run.yaml")


def test_names_on_the_command_line_are_checked_too():
    with pytest.raises(InputError, match="01 and 001"):
        Source({}).override(["topology.edges=[[01, 001]]"])


def test_quoted_names_and_other_numbers_are_fine():
    text = "topology: {edges: [['01', '001', 0.1], [01, 2, 0.10], [2, 01]]}\nsteps: [1.1, 1.10, 1]"
    assert parse(text, "run.yaml")[0] == {
        "topology": {"edges": [["01", "001", 0.1], [1, 2, 0.1], [2, 1]]},
        "steps": [1.1, 1.1, 1],
    }
