"""Has all ranks read one commit of a branch of the Hub, though it moves while they start."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ._ranks import process_group


def agreed(own: Mapping[str, str]) -> dict[str, str] | None:
    """Returns the commits of the first rank to get here, or None if there is no process group yet.

    It waits for no other rank. All loaders of a job get the same commit of a branch.
    """
    group = process_group()
    if group is None:
        return None
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    store = group.distributed_c10d._get_default_store()
    return {
        branch: store.compare_set(f"cedar_engine/revision/{attempt}/{branch}", "", commit).decode()
        for branch, commit in own.items()
    }
