"""Rounds of runs. Contenders take turns, so that a machine's changing speed hits all alike."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from bench import measure
from bench.contenders import DataLoader, Loader
from bench.dataset import Dataset
from bench.measure import Speed

CORES = len(os.sched_getaffinity(0))

# A contender makes one run that is timed for the given number of seconds.
Contender = Callable[[float], Speed]
Results = dict[str, list[Speed]]


def timed(loader: Loader, skip: int = 0) -> Contender:
    return partial(measure.speed, loader, skip=skip)


@dataclass(frozen=True)
class Session:
    data: Dataset
    seconds: float
    rounds: int

    def race(self, contenders: Mapping[str, Contender]) -> Results:
        """Runs each contender once a round. Every other round goes backwards."""
        results: Results = {name: [] for name in contenders}
        for i in range(self.rounds):
            for name in list(contenders)[:: -1 if i % 2 else 1]:
                run = contenders[name](self.seconds)
                results[name].append(run)
                print(
                    f"  {name}: {run.images_per_second:,.0f} images/s,"
                    f" {run.cpu_ms_per_image:.2f} CPU ms each",
                    file=sys.stderr,
                )
        return results

    def fastest(self, contenders: Mapping[str, Contender], keep: int, share: float) -> list[str]:
        """Names the fastest contenders of one round, which gets a share of at most 3 s. They
        must race again for a figure, since the best of many noisy runs is too good."""
        if len(contenders) <= keep:
            return list(contenders)
        results = replace(self, seconds=min(self.seconds, 3) * share, rounds=1).race(contenders)
        return sorted(results, key=lambda name: -results[name][0].images_per_second)[:keep]

    def tuned(self, peer: DataLoader) -> DataLoader:
        """Returns the peer with the worker count at which it is fastest."""
        peers = {
            f"{peer.recipe.__name__}, {n} workers": replace(peer, workers=n)
            for n in sorted({CORES, CORES + 1, 2 * CORES})
        }
        return peers[self.fastest({name: timed(p) for name, p in peers.items()}, 1, 0.5)[0]]
