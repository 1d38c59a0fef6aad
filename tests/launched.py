"""One rank of a job, for any launcher to start: `launched.py RANKS [ARGUMENTS_AS_JSON]`.

It reads an epoch of rows.yaml, and writes what it saw to report-RANK.json.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

import psutil
from waiting import wait_for

import cedar_engine as ce

ROWS = 23


def write_rows(folder):
    (folder / "rows.txt").write_text("".join(f"{row}\n" for row in range(ROWS)))
    (folder / "rows.yaml").write_text(ce.lines(folder / "rows.txt").shuffle().batch(2).to_yaml())


def engines(folder):
    """The engines that were started in a folder."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[1:2] == ["attach"] and Path(process.cwd()) == folder:
                found.append(process)
    return found


def meet(name, rank, ranks):
    Path(f"{name}-{rank}").touch()
    wait_for(lambda: len(list(Path().glob(f"{name}-*"))) == ranks, f"all ranks to be {name}")


def report(loader, ranks):
    batches = [(batch["text"], batch["valid"].tolist()) for batch in loader]
    meet("open", loader.rank, ranks)
    seen = {
        "steps": len(batches),
        "rows": [int(row) for batch in batches for row, real in zip(*batch, strict=True) if real],
        "engines": len(engines(Path.cwd())),
        "budget": loader.stats()["memory_budget"],
    }
    Path(f"report-{loader.rank}.json").write_text(json.dumps(seen))
    meet("counted", loader.rank, ranks)


def check_reports(folder, ranks, engines=1):
    """The ranks took the same steps, read each row once, and had one budget between them."""
    reports = [json.loads((folder / f"report-{rank}.json").read_text()) for rank in range(ranks)]
    assert sorted(row for seen in reports for row in seen["rows"]) == list(range(ROWS))
    assert {seen["steps"] for seen in reports} == {-(-ROWS // (2 * ranks))}
    assert {seen["engines"] for seen in reports} == {engines}
    assert sum(seen["budget"] for seen in reports) <= psutil.virtual_memory().total / 2


def spawned(rank, ranks):
    """As mp.spawn's examples do it, but with the loader opened before the process group."""
    import torch.distributed

    with ce.load("rows.yaml").loader() as loader:
        os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="29500")
        torch.distributed.init_process_group("gloo", rank=rank, world_size=ranks)
        report(loader, ranks)
        torch.distributed.destroy_process_group()


def main(ranks, arguments="{}"):
    if arguments == "spawn":
        import torch.multiprocessing

        torch.multiprocessing.spawn(spawned, (int(ranks),), int(ranks))
        return
    with ce.load("rows.yaml").loader(**json.loads(arguments)) as loader:
        report(loader, int(ranks))


if __name__ == "__main__":
    main(*sys.argv[1:])
