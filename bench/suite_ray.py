"""How closely the actors on a real Ray cluster follow a trainer's demand."""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cedar_engine as ce
from bench import dataset, isolation, report
from bench.session import Session

ROUNDS = 1
SLEEP_SECONDS, BATCH = 0.02, 16
NEEDS = (1, 6, 2)
PHASE_SECONDS, JUDGED_SECONDS = 30, 8


def prepare(source: Path | None, images: int) -> dataset.Dataset:
    isolation.enter()
    return dataset.prepare(source, min(images, 16))  # The harness wants some, and no case does.


def scaling(session: Session) -> Iterator[str]:
    """Workers held when a sleeping step needs 1, then 6, then 2"""
    from bench.ray_cluster import two_nodes  # Ray reads its variables as it is imported.

    # At the top level, it would make every worker import this module, and with it torch.
    def sleep(text: str) -> str:
        time.sleep(SLEEP_SECONDS)
        return text

    with tempfile.TemporaryDirectory() as folder, two_nodes({"num_cpus": 1}, {"num_cpus": 1}):
        Path(folder, "rows.txt").write_text("row\n" * 100_000)
        rows = ce.lines(os.path.join(folder, "rows.txt")).map(sleep, field="text").batch(BATCH)
        options = {"num_cpus": 0.05}
        with rows.loader(
            workers=1, cluster="ray", max_workers=12, worker_options=options
        ) as loader:
            batches = itertools.chain.from_iterable(itertools.repeat(loader))
            table = [_phase(loader, batches, need) for need in NEEDS * session.rounds]
    header = ["Needed", "Held", "Within one after", "Changes", "Trainer waits", "Target", "Verdict"]
    yield report.table(header, table)
    yield (
        f"Each need lasts {PHASE_SECONDS} s. Held, changes and waits are of its last"
        f" {JUDGED_SECONDS} s. The step sleeps {1000 * SLEEP_SECONDS:g} ms a sample, and the"
        " trainer has one local worker."
    )


def _phase(loader: ce.Loader, batches: Iterator[object], need: int) -> report.Row:
    # The pace lies midway between what one worker fewer and this many can give, with the local one.
    step = BATCH * SLEEP_SECONDS / (1 + need - 0.5)
    start, settled, waited, held = time.monotonic(), 0.0, 0.0, []
    while (now := time.monotonic() - start) < PHASE_SECONDS:
        next(batches)
        wait = time.monotonic() - start - now
        actors = loader.stats()["actors"]
        if abs(actors - need) > 1:
            settled = now
        if now >= PHASE_SECONDS - JUDGED_SECONDS:
            held.append(actors)
            waited += wait
        time.sleep(step)
    print(f"  need {need}: held {held[-1]}", file=sys.stderr)
    low, high = min(held), max(held)
    return [
        str(need),
        str(low) if low == high else f"{low} to {high}",
        f"{settled:.1f} s",
        str(sum(a != b for a, b in itertools.pairwise(held))),
        f"{waited / JUDGED_SECONDS:.0%}",
        f"{need - 1} to {need + 1}",
        "met" if need - 1 <= low and high <= need + 1 else "**missed**",
    ]


CASES = [scaling]
UNTIMED = CASES
