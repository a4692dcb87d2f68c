"""Agents as Ray actors. Ray places them and carries the supervisor's orders; frames go directly over
ZeroMQ."""

import contextlib
import ipaddress
import multiprocessing
import os
import secrets
import site
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ldpnet.errors import RunError, needing
from ldpnet.runtime.engines.agent_process import agent_main
from ldpnet.runtime.engines.commission import Cluster
from ldpnet.runtime.engines.control import Lifeline
from ldpnet.runtime.environment import environment
from ldpnet.runtime.scratch import scratch_folder
from ldpnet.threads import ONE_BLAS_THREAD
from ldpnet.transport.site import Site
from ldpnet.transport.sockets import ipc_parent, new_keys

POLL_SECONDS = 1.0
PLACING_ATTEMPTS = 10
# Ray's sockets lie some 65 characters deeper, and their paths may have about 100.
LONGEST_RAY_FOLDER = 35
NO_TOKEN = (
    "this Ray cluster checks no token, so whoever can reach its ports can run code on it and read the "
    "records; use Ray 2.52 or later, with RAY_AUTH_MODE=token and one RAY_AUTH_TOKEN on every node"
)


def _checks_token() -> bool:
    """Runs as a task: a client's own mode says nothing of the cluster's, and the default varies."""
    try:
        from ray._private.authentication.authentication_utils import is_token_auth_enabled
    except ImportError:
        return False
    return bool(is_token_auth_enabled())


@contextlib.contextmanager
def connected_to_ray(address: str | None, warn: Callable[[str], None]) -> Iterator[Any]:
    """The `ray` module. A cluster that is started here stays on loopback, admits only this process and its
    own workers, and contacts nobody."""
    address = address or os.environ.get("RAY_ADDRESS")
    if address == "local":  # Ray's word for a new cluster, which must not start without the guards below.
        address = None
    quiet = {"RAY_USAGE_STATS_ENABLED": "0"}
    workers = {"env_vars": dict(ONE_BLAS_THREAD)}
    with scratch_folder(ipc_parent()) as scratch:
        options: dict[str, Any] = {"address": address}
        if not address:
            # Even with statistics off, Ray asks the clouds' metadata services where it runs, unless this file
            # is in the home folder. And unless clusters are off, it listens on the outward address.
            Path(scratch, "ray_bootstrap_config.yaml").write_bytes(b"{}")
            quiet |= {
                "HOME": str(scratch),
                "PYTHONUSERBASE": site.getuserbase(),
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            }
            workers["env_vars"]["HOME"] = str(Path.home())
            options = {"address": "local", "include_dashboard": False, "object_store_memory": 1 << 28}
            if len(str(scratch)) <= LONGEST_RAY_FOLDER:
                options["_temp_dir"] = str(scratch)
        # Ray's workers import from the current folder, which may be a stranger's.
        with environment(quiet), contextlib.chdir(scratch):
            with needing("ray", "the `ray` engine"):
                import ray
            if not address and ray.util.get_node_ip_address() not in ("127.0.0.1", "::1"):
                raise RunError(
                    "Ray was loaded before, and would not stay on loopback; give runtime.ray_address"
                )
            try:
                ray.init(runtime_env=workers, log_to_driver=False, logging_level="error", **options)
            except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                cause = str(error) or "check the address, RAY_AUTH_MODE and the token"  # Ray 2.52 gives none.
                raise RunError(f"cannot reach Ray at {address or 'this machine'}: {cause}") from error
        try:
            if not ray.get(ray.remote(num_cpus=0)(_checks_token).remote()):
                warn(NO_TOKEN)
            yield ray
        finally:
            ray.shutdown()


def site_for(ray: Any, cluster: Cluster, given: Site) -> Site:
    hosts = [node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]]
    exposed = not all(ipaddress.ip_address(host).is_loopback for host in hosts)
    keys = new_keys() if exposed and cluster.curve == "auto" else given.keys
    return Site(None, ray.util.get_node_ip_address(), keys)


class Berth:
    """The actor. It runs one agent in a thread, and relays that agent's control pipe."""

    def start(self, start: Lifeline) -> tuple[int, str]:
        import ray

        self._ours, theirs = multiprocessing.Pipe()
        own = replace(start.site, host=ray.util.get_node_ip_address())
        start = start._replace(connection=theirs, site=own, import_path=[*sys.path, *start.import_path])
        threading.Thread(target=agent_main, args=(start,), daemon=True).start()
        return os.getpid(), own.host

    def tell(self, order: bytes) -> None:
        self._ours.send_bytes(order)

    def hear(self) -> list[bytes]:
        messages: list[bytes] = []
        while self._ours.poll(0 if messages else POLL_SECONDS):
            messages.append(self._ours.recv_bytes())
        return messages


class RemoteProcess:
    """To the supervisor it is a process with a pipe. A lost actor shows as an empty message."""

    def __init__(self, ray: Any, start: Lifeline) -> None:
        self.pid = 0
        self.host = "that was to run it"
        self.exitcode = None
        self._ray = ray
        self._pipe: Connection = start.connection
        self._actor: Any = None
        portable = start._replace(connection=None)  # type: ignore[arg-type]
        threading.Thread(target=self._relay_reports, args=(portable,), daemon=True).start()

    def _place(self, start: Lifeline) -> None:
        """For some seconds after a node has died, Ray still sends actors there."""
        for attempts_left in reversed(range(PLACING_ATTEMPTS)):
            self._actor = (
                self._ray.remote(Berth)
                .options(num_cpus=0, max_concurrency=2, scheduling_strategy="SPREAD")
                .remote()
            )
            try:
                self.pid, self.host = self._ray.get(self._actor.start.remote(start))
                return
            except self._ray.exceptions.RayActorError:
                if not attempts_left:
                    raise
                time.sleep(POLL_SECONDS * 3)

    def _relay_reports(self, start: Lifeline) -> None:
        try:
            self._place(start)
            threading.Thread(target=self._relay_orders, daemon=True).start()
            while True:
                for message in self._ray.get(self._actor.hear.remote()):
                    self._pipe.send_bytes(message)
        except Exception as error:  # Whatever Ray says, the agent is gone.
            print(error, file=sys.stderr)
            with contextlib.suppress(OSError):
                self._pipe.send_bytes(b"")

    def _relay_orders(self) -> None:
        with contextlib.suppress(Exception):
            while True:
                self._ray.get(self._actor.tell.remote(self._pipe.recv_bytes()))

    def kill(self) -> None:
        with contextlib.suppress(Exception):
            self._ray.kill(self._actor)

    def join(self, timeout: float) -> None:
        pass
