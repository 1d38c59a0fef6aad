"""Runs a suite of benchmarks. Markdown goes to standard output, and progress to standard error."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench import (
    dataset,
    report,
    suite_detection,
    suite_loader,
    suite_optimizer,
    suite_plugins,
    suite_sources,
    suite_speech,
    suite_text,
)
from bench.programs import Unavailable
from bench.session import Session

# A case yields Markdown. Its name is what --case takes, and its docstring is its heading.
SUITES: dict[str, Sequence[Callable[..., Iterator[str]]]] = {
    "detection": suite_detection.CASES,
    "loader": suite_loader.CASES,
    "optimizer": suite_optimizer.CASES,
    "plugins": suite_plugins.CASES,
    "sources": suite_sources.CASES,
    "speech": suite_speech.CASES,
    "text": suite_text.CASES,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--case", action="append", help="run only this case; may be repeated")
    parser.add_argument("--data", type=Path, help="a folder of JPEGs to draw the images from")
    parser.add_argument("--images", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=2, help="of a run; default: %(default)s")
    parser.add_argument(
        "--rounds", type=int, help="default: 3 for detection, optimizer and speech, else 5"
    )
    args = parser.parse_args()
    if args.rounds is None:
        args.rounds = 3 if args.suite in ("detection", "optimizer", "speech") else 5
    if min(args.images, args.seconds, args.rounds) <= 0:
        parser.error("--images, --seconds and --rounds must be positive")
    names = [case.__name__ for case in SUITES[args.suite]]
    args.case = args.case or names
    if not set(args.case) <= set(names):
        parser.error(f"the cases of {args.suite} are {', '.join(names)}")
    return args


def main() -> None:
    args = parse_arguments()
    prepare = suite_speech.prepare if args.suite == "speech" else dataset.prepare
    session = Session(prepare(args.data, args.images), args.seconds, args.rounds)
    print(report.preamble(session), flush=True)
    for case in SUITES[args.suite]:
        if case.__name__ not in args.case:
            continue
        start = time.monotonic()
        try:
            parts = list(case(session))
        except Unavailable as reason:
            parts = [f"Not measured: {reason}."]
        print(f"\n### {case.__doc__}", *parts, sep="\n\n", flush=True)
        print(f"\n  {case.__name__} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
