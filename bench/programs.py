"""The Go programs in bench/, as parts of a benchmark."""

import functools
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import ROOT
from bench.measure import Speed
from bench.session import CORES


class Unavailable(Exception):
    """This machine cannot run the case."""


@functools.cache
def build(name: str) -> Path:
    binary = ROOT / "build/bench/bin" / name
    subprocess.run(["go", "build", "-o", binary, f"./bench/{name}"], cwd=ROOT, check=True)
    return binary


def output(*command: object) -> str:
    arguments = [str(word) for word in command]
    return subprocess.run(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def printed(name: str, *arguments: object) -> str:
    """Runs a program that makes its own table, and returns that as a Markdown block."""
    return f"```text\n{output(build(name), *arguments).rstrip()}\n```"


def decode_floor(folder: Path, seconds: float) -> Speed:
    """Times libjpeg-turbo alone on whole images, on all cores."""
    result = json.loads(output(build("floor"), "-threads", CORES, "-seconds", seconds, folder))
    return Speed(result["images_per_second"], result["cpu_ms_per_image"])


@contextmanager
def slow_opens(folder: Path, milliseconds: int) -> Iterator[None]:
    """Delays each open of a file under folder, by any process."""
    command = [str(build("slowopen")), f"-delay={milliseconds}ms", str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as delayer:
        assert delayer.stdout
        if not delayer.stdout.readline():
            raise Unavailable("delaying opens needs root and fanotify's permission events")
        yield
        delayed, _ = delayer.communicate()
    if int(delayed) == 0:
        raise Unavailable("this file system does not report opens to fanotify")
