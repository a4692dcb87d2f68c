import json
import re
import runpy

import jsonschema
import pytest
from support import ROOT

import ldpnet
from ldpnet.config.source import read_source

DOCS = ROOT / "docs"


def test_the_generated_reference_is_current():
    generator = runpy.run_path(str(DOCS / "generate.py"))
    assert generator["markdown"]() == (DOCS / "config.md").read_text(encoding="utf-8")
    assert generator["json_schema"]() == (DOCS / "config.schema.json").read_text(encoding="utf-8")


def test_the_json_schema_takes_every_example_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads((DOCS / "config.schema.json").read_bytes()))
    for path in (ROOT / "configs").glob("*.yaml"):
        validator.validate(read_source(path).values)
    assert not validator.is_valid({"mechanism": {"kind": "smooth", "gird": 1}})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(encoding="utf-8"), re.S):
        exec(block, names)
    assert names["result"].status == "complete"


def test_the_extension_examples_run_in_real_processes(tmp_path):
    page = (DOCS / "extending.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    (tmp_path / "mine.yaml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.S)[0])
    result = ldpnet.run(tmp_path / "mine.yaml", out=tmp_path / "run", monitor={"evaluations": 5})
    assert len({agent["pid"] for agent in result.summary["agents"]}) == 3
    assert (result.gap < result.metrics["gap"][0] / 100).all()
    assert result.summary["agents"][0]["delta_reason"] == "no proof covers Damped with Momentum"
    assert ldpnet.verify(tmp_path / "run").ok
