import pytest

import ldpnet


@pytest.mark.parametrize("first", [2**64 - 1, -(2**63) - 1, 10**30])
def test_agents_with_ids_beyond_64_bits_run_resume_and_verify(tmp_path, first):
    ids = [first, first + 1]
    (tmp_path / "t.csv").write_text("x,y,at\n" + "".join(f"{i},{i % 2},{ids[i < 4]}\n" for i in range(12)))
    config = {
        "topology": {"edges": [ids], "directed": False},
        "data": {"file": tmp_path / "t.csv", "label": "y", "agent": "at", "test_fraction": 0},
        "faults": {"outages": [{"start": 1, "stop": 2, "agents": ids[1:]}]},
        "model": "logistic",
        "mechanism": "none",
        "rounds": 3,
    }
    assert [agent["records"] for agent in ldpnet.check(config)["agents"]] == [8, 4]
    result = ldpnet.run(config, out=tmp_path / "run", engine="inline")
    assert list(map(str, result.agents)) == list(map(str, ids))
    ldpnet.resume(tmp_path / "run", rounds=5)
    assert ldpnet.verify(tmp_path / "run").ok
