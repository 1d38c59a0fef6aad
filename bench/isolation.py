"""A network with nothing but loopback, for frameworks that probe cloud addresses as they start."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def enter() -> None:
    """Starts this program again in such a network, unless it already runs in one."""
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or not os.environ.get("CEDAR_BENCH_ISOLATED"):
        os.environ["CEDAR_BENCH_ISOLATED"] = "1"
        # Ray reads these as it is imported. The second keeps its nodes on loopback.
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        up = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"'
        command = ["unshare", "--net", "--map-root-user", "sh", "-c", up, "sh", *sys.orig_argv]
        os.execvp(command[0], command)


@contextmanager
def ray_home() -> Iterator[None]:
    """Gives this process a scratch home, so that Ray neither finds nor leaves a cluster's files."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=scratch, RAY_TMPDIR=scratch)
        yield
