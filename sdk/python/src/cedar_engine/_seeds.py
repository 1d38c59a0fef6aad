"""Finds ranks that shuffle one pipeline by different seeds, as after ``seed=42 + rank``.

Each rank takes its slice of one order, so slices of different orders overlap and leave samples out.
So do shares of an iterable that is not the same on all ranks.
"""

from __future__ import annotations

import collections
import hashlib
import os
import re

from ._document import Document
from ._ranks import Layout, process_group
from .errors import PipelineError

_SEED = re.compile(r"^seed: *(\S+).*\n", re.MULTILINE)
_OWN_FILE = re.compile(r"/proc/\d+/fd/\d+")  # of the callables, which each rank has
_SHUFFLE = re.compile(r"\bshuffle\b")
# A process may open a pipeline many times, with a new seed each time.
_uses: collections.Counter[str] = collections.Counter()


def check(document: Document, layout: Layout) -> None:
    """Compares the seed with that of the first rank to get here. It waits for no other rank."""
    group = process_group()
    must_agree = document.on_all_ranks or _SHUFFLE.search(document.text)
    if group is None or layout.world_size == 1 or not must_agree:
        return
    found = _SEED.search(document.text)
    seed = found[1] if found else "0"
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    text = _OWN_FILE.sub("", _SEED.sub("", document.text))
    name = hashlib.sha256(text.encode()).hexdigest()
    _uses[name] += 1
    key = f"cedar_engine/seed/{attempt}/{name}/{layout.world_size}/{_uses[name]}"
    store = group.distributed_c10d._get_default_store()
    own = f"{layout.rank} {seed} {document.on_all_ranks}"
    rank, theirs, iterable = store.compare_set(key, "", own).decode().split(" ", 2)
    if iterable != str(document.on_all_ranks) and int(rank) != layout.rank:
        raise PipelineError(
            f"the iterables of ranks {layout.rank} and {rank} hold different values, so it is not "
            "known whether each is the whole data. If each is its rank's part, pass "
            "split_by_rank=True to from_iterable. If all give the same samples in the same order, "
            "pass split_by_rank=False"
        )
    if theirs != seed and int(rank) != layout.rank:
        raise PipelineError(
            f"rank {layout.rank} has the seed {seed} and rank {rank} has {theirs}, so they would "
            "repeat some samples and miss others. Give all ranks one seed: each still gets its "
            "own samples and random numbers"
        )
