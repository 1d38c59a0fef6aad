"""Runs scripts as they are and with one import changed, and compares what each has `seen`.

Each rank is a fork of this process, with torchrun's variables, so that libraries load only once.
"""

import ast
import gc
import itertools
import multiprocessing
import os
import sys
from pathlib import Path

import torch
from PIL import Image

SCRIPTS = Path(__file__).with_name("stock_scripts")
CHANGES = {
    "from torch.utils.data import DataLoader": "from cedar_engine import DataLoader",
    "from transformers import Trainer": "from cedar_engine.huggingface import Trainer",
}
# One 8-bit level, after the usual normalization.
TOLERANCE = 1.001 / 255 / 0.224
ports = itertools.count(29500)
decoded_by_pillow = multiprocessing.Value("i")


def count_decoders(*args, make=Image._getdecoder, **kwargs):
    with decoded_by_pillow.get_lock():
        decoded_by_pillow.value += 1
    return make(*args, **kwargs)


def run_rank(code, rank, ranks, port):
    if ranks > 1:
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks}
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": port}
        os.environ.update({name: str(value) for name, value in (place | job).items()})
    exec(code, names := {"__name__": "__main__"})
    torch.save(names["seen"], f"seen-{rank}.pt")
    if ranks > 1:
        torch.distributed.barrier()


def run(code, ranks):
    """Returns what each rank saw, and how many images Pillow decoded in all their processes."""
    decoded_by_pillow.value, port = 0, next(ports)
    processes = [
        multiprocessing.get_context("fork").Process(target=run_rank, args=(code, rank, ranks, port))
        for rank in range(ranks)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * ranks
    return [torch.load(f"seen-{rank}.pt") for rank in range(ranks)], decoded_by_pillow.value


def check_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            check_same(*pair)
    elif isinstance(ours, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=TOLERANCE)
    else:
        assert ours == theirs


def check(name):
    stock = (SCRIPTS / f"{name}.py").read_text()
    [changed] = [stock.replace(old, new) for old, new in CHANGES.items() if old in stock]
    imports = [
        node for node in ast.parse(stock).body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    exec(compile(ast.Module(imports, []), name, "exec"), {})
    gc.freeze()
    ranks = 2 if name.endswith("_ddp") else 1
    theirs, decoded = run(compile(stock, name, "exec"), ranks)
    assert all(theirs) and decoded > 21
    ours, decoded = run(compile(changed, name, "exec"), ranks)
    assert decoded == 0, f"Pillow decoded {decoded} images, which the engine should have"
    check_same(ours, theirs)
    print("passed", name)


if __name__ == "__main__":
    Image._getdecoder = count_decoders
    for name in sys.argv[1:]:
        check(name)
