"""Results as Markdown."""

import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from bench import dataset
from bench.measure import Speed
from bench.session import CORES, Results, Session

Row = Sequence[str]


def host() -> str:
    """Cloud hosts hide the CPU's name, but not the numbers that tell its generation."""
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    numbers = [f"{name} {cpu[name]}" for name in ("cpu family", "model", "stepping") if name in cpu]
    name = cpu.get("model name", platform.machine())
    return f"Machine: {', '.join([f'{CORES} cores of {name}', *numbers])}."


def preamble(session: Session, libraries: Iterable[str]) -> str:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in libraries)
    return f"{host()}\nPeers: {versions}.\nData: {session.data.describe()}."


def picture(name: str, title: str, svg: str) -> str:
    (dataset.STORE / name).write_text(svg)
    return f"![{title}]({name})"


def table(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def spread(values: Sequence[float], form: str, unit: str = "") -> str:
    middle = f"{statistics.median(values):{form}}{unit}"
    return f"{middle} ({min(values):{form}} to {max(values):{form}})" if values[1:] else middle


def speeds(results: Results, baseline: str | None = None) -> str:
    """Returns a table of each contender's own figures, and its gain over the baseline if any."""
    header = ["Contender", "Images/s", "CPU ms per image", *(["Gain"] if baseline else [])]
    rows = [
        [
            name,
            spread([run.images_per_second for run in runs], ",.0f"),
            spread([run.cpu_ms_per_image for run in runs], ".2f"),
            *([spread(ratios(runs, results[baseline]), ".2f", "x")] if baseline else []),
        ]
        for name, runs in results.items()
    ]
    return table(header, rows)


def ratios(ours: list[Speed], theirs: list[Speed]) -> list[float]:
    """Compares runs of the same round."""
    return [a.images_per_second / b.images_per_second for a, b in zip(ours, theirs, strict=True)]


def at_least(case: str, values: Sequence[float], target: float | None) -> Row:
    measured = spread(values, ".2f", "x")
    if target is None:
        return [case, measured, "none", ""]
    return [case, measured, f"at least {target:g}x", verdict(statistics.median(values) >= target)]


def at_most(case: str, values: Sequence[float], target: float, unit: str = "x") -> Row:
    met = statistics.median(values) <= target
    return [case, spread(values, ".2f", unit), f"at most {target:g}{unit}", verdict(met)]


def targets(rows: Iterable[Row]) -> str:
    return table(["Case", "Measured", "Target", "Verdict"], rows)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
