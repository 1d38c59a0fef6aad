"""Memory, descriptors and goroutines of the engine's processes, read from outside."""

import re
import shlex
import statistics
from collections import defaultdict

import psutil

# With these settings Go's runtime lists its goroutines on stderr. Status 6 is one that has ended.
TRACE = "schedtrace=500,scheddetail=1"
LIVING = re.compile(r"^  G\d+: status=(?!6\()", re.MULTILINE)
# How far a late median may pass an early one: a factor, and a margin.
SLACK = {"MB": (1.1, 16), "descriptors": (1, 8), "goroutines": (1, 12)}


class Vitals:
    def __init__(self, engine, folder):
        """Makes `self.engine`, a command that runs the engine with its stderr in the folder."""
        self.folder, self.engine = folder, folder / "cedar-engine"
        folder.mkdir()
        real, logs = shlex.quote(str(engine)), shlex.quote(str(folder))
        self.engine.write_text(f'#!/bin/sh\nGODEBUG={TRACE} exec {real} "$@" 2>>{logs}/$$.log\n')
        self.engine.chmod(0o755)
        self.series = defaultdict(list)

    def record(self, name, pid):
        process = psutil.Process(pid)
        with open(self.folder / f"{pid}.log", errors="replace") as log:
            log.seek(max(log.seek(0, 2) - (1 << 18), 0))
            listings = log.read().split("SCHED ")
        self.series[name, "MB"].append(process.memory_info().rss / 1e6)
        self.series[name, "descriptors"].append(process.num_fds())
        if len(listings) > 2:  # The last may be unfinished.
            self.series[name, "goroutines"].append(len(LIVING.findall(listings[-2])))

    def trends(self):
        """Yields each series' name, its medians in the second and last quarters, and if it grew."""
        for (name, unit), values in self.series.items():
            n, (factor, margin) = len(values), SLACK[unit]
            early, late = (statistics.median(values[q * n // 4 :][: n // 4 + 1]) for q in (1, 3))
            yield name, unit, early, late, late > factor * early + margin

    def crashes(self):
        logs = (file.read_text(errors="replace") for file in self.folder.glob("*.log"))
        pattern = re.compile(r"(WARNING: DATA RACE|panic: |fatal error: ).{0,4000}", re.DOTALL)
        return [found[0] for log in logs if (found := pattern.search(log))]
