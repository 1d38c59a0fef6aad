"""Keeps libraries that are already loaded to one thread, as the engine's variables do new ones."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "RAYON_NUM_THREADS",
)
# Wheels rename OpenBLAS's functions, so that several copies can be loaded.
_BLAS_FUNCTIONS = [
    *(
        (f"{prefix}openblas_get_num_threads{suffix}", f"{prefix}openblas_set_num_threads{suffix}")
        for prefix in ("", "scipy_")
        for suffix in ("", "64_")
    ),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
]


class _Pool(NamedTuple):
    size: Callable[[], int]
    resize: Callable[[int], Any]


def limit_for_good() -> None:
    """Is for a fork, in which the threads of its parent's pools are gone."""
    os.environ.update(dict.fromkeys(_VARIABLES, "1"), TOKENIZERS_PARALLELISM="false")
    for pool in _pools():
        pool.resize(1)
    if (cv2 := sys.modules.get("cv2")) is not None:
        cv2.setNumThreads(0)  # With 1, it would wait for those threads.
    if (pyarrow := sys.modules.get("pyarrow")) is not None:
        pyarrow.set_cpu_count(1)


@contextlib.contextmanager
def limited() -> Iterator[None]:
    """Limits, for a block, the libraries whose sums depend on the number of their threads."""
    with contextlib.ExitStack() as restore:
        for pool in _pools():
            if (size := pool.size()) > 1:
                restore.callback(pool.resize, size)
                pool.resize(1)
        yield


def _pools() -> list[_Pool]:
    pools = _blas_pools(len(sys.modules))
    if (torch := sys.modules.get("torch")) is None:
        return pools
    return [_Pool(torch.get_num_threads, torch.set_num_threads), *pools]


@functools.lru_cache(1)
def _blas_pools(modules: int) -> list[_Pool]:
    """Looks again whenever the number of imported modules has changed."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        files = {line.split(maxsplit=5)[-1].strip() for line in maps if _names_blas(line)}
    pools = []
    for file in files:
        with contextlib.suppress(OSError):
            library = ctypes.CDLL(file, os.RTLD_NOLOAD)
            for size, resize in _BLAS_FUNCTIONS:
                if hasattr(library, size) and hasattr(library, resize):
                    pools.append(_Pool(library[size], library[resize]))
    return pools


def _names_blas(line: str) -> bool:
    return "openblas" in line or "libmkl_rt" in line
