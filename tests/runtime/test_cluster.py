"""Ray runs only inside network namespaces made here, which have no route to anywhere else."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from support import COMMAND, SMALL, eventually, summary_of, trace_bytes, write_config

import ldpnet

pytestmark = pytest.mark.cluster
HOSTS = ["10.213.0.1", "10.213.0.2"]
RAY = [sys.executable, "-m", "ray.scripts.scripts"]


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def end_processes(namespace):
    for pid in ip("netns", "pids", namespace).split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


@pytest.fixture
def namespaces():
    pytest.importorskip("ray")
    names = [f"ldpnet-{os.getpid()}-{number}" for number in range(2)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("cannot make network namespaces")
    try:
        ip("netns", "add", names[1])
        ip(
            "link",
            "add",
            "wire",
            "netns",
            names[0],
            "type",
            "veth",
            "peer",
            "name",
            "wire",
            "netns",
            names[1],
        )
        for name, host in zip(names, HOSTS, strict=True):
            ip("-n", name, "address", "add", f"{host}/24", "dev", "wire")
            for device in ("lo", "wire"):
                ip("-n", name, "link", "set", device, "up")
        yield names
    finally:
        for name in names:
            end_processes(name)
            ip("netns", "delete", name)


def inside(namespace, *command, **options):
    return subprocess.Popen(["ip", "netns", "exec", namespace, *map(str, command)], text=True, **options)


def started(folder):
    lines = (folder / "log.jsonl").read_text().splitlines() if (folder / "log.jsonl").exists() else []
    return next(
        (entry for entry in map(json.loads, reversed(lines)) if entry.get("event") == "started"), None
    )


def test_a_local_cluster_sends_the_same_messages_and_stays_on_loopback(tmp_path, namespaces):
    ldpnet.run(SMALL, out=tmp_path / "local", engine="inline")
    run = inside(
        namespaces[0],
        *COMMAND,
        "run",
        write_config(tmp_path, SMALL),
        "--engine",
        "ray",
        "--out",
        tmp_path / "ray",
    )
    assert run.wait(300) == 0
    assert trace_bytes(tmp_path / "ray") == trace_bytes(tmp_path / "local")
    assert all(address.startswith("tcp://127.0.0.1:") for address in started(tmp_path / "ray")["addresses"])
    # The kernel counts every attempt to reach an address that has no route.
    counters = (
        inside(namespaces[0], "cat", "/proc/net/snmp", stdout=subprocess.PIPE).communicate()[0].splitlines()
    )
    assert dict(zip(*map(str.split, counters[:2]), strict=True))["OutNoRoutes"] == "0"
    eventually(lambda: not ip("netns", "pids", namespaces[0]).strip())


def test_two_nodes_run_sweep_and_survive_the_loss_of_one(tmp_path, namespaces, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    config = SMALL | {"rounds": 1500, "runtime": {"engine": "ray", "ray_address": f"{HOSTS[0]}:6390"}}
    path, out = write_config(tmp_path, config), tmp_path / "ray"
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        options = {
            "env": os.environ | {"HOME": home, "RAY_USAGE_STATS_ENABLED": "0"},
            "stdout": subprocess.DEVNULL,
        }
        node = [*RAY, "start", "--num-cpus=1", "--object-store-memory=100000000"]
        head = ["--head", "--port=6390", "--include-dashboard=false", f"--temp-dir={home}"]
        assert inside(namespaces[0], *node, *head, f"--node-ip-address={HOSTS[0]}", **options).wait(120) == 0
        # The second node cannot see the run folder or the config.
        hidden = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path]
        second = [*hidden, *node, f"--address={HOSTS[0]}:6390", f"--node-ip-address={HOSTS[1]}"]
        assert inside(namespaces[1], *second, **options).wait(120) == 0

        sweep = inside(
            namespaces[0],
            *COMMAND,
            "sweep",
            path,
            "--seeds",
            4,
            "--set",
            "rounds=50",
            "--out",
            tmp_path / "sweep",
        )
        assert sweep.wait(300) == 0
        assert pd.read_csv(tmp_path / "sweep/results.csv").seeds[0] == 4

        run = inside(namespaces[0], *COMMAND, "run", path, "--out", out, stderr=subprocess.PIPE)
        eventually(lambda: (out / "private/checkpoint.records").exists() or run.poll() is not None, 300)
        assert {address[6:].partition(":")[0] for address in started(out)["addresses"]} == set(HOSTS)
        assert "CURVE" in started(out)["message"]
        end_processes(namespaces[1])
        assert f"the node {HOSTS[1]}" in run.communicate(timeout=300)[1]
        assert (run.returncode, summary_of(out)["status"]) == (1, "failed")

        assert inside(namespaces[1], *second, **options).wait(120) == 0
        assert inside(namespaces[0], *COMMAND, "resume", out).wait(300) == 0
        end_processes(namespaces[0])
    local = ldpnet.run(config, out=tmp_path / "local", engine="inline")
    assert trace_bytes(out) == trace_bytes(local.folder)
    assert ldpnet.load(out).theta.tolist() == local.theta.tolist()
