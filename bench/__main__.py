"""Runs a suite of benchmarks. Markdown goes to standard output, and progress to standard error."""

import argparse
import importlib
import sys
import time
from pathlib import Path
from types import ModuleType

from bench import dataset, page, report
from bench.programs import Unavailable
from bench.session import Session

# A suite is a module suite_NAME with CASES, and perhaps its own ROUNDS, LIBRARIES and prepare.
# A case yields Markdown. Its name is what --case takes, and its docstring is its heading.
SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*"))


def parse_arguments() -> tuple[ModuleType, argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--case", action="append", help="run only this case; may be repeated")
    parser.add_argument("--data", type=Path, help="a folder of JPEGs to draw the images from")
    parser.add_argument("--images", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=5, help="of a run; default: %(default)s")
    parser.add_argument("--rounds", type=int, help="default: 5, or 3 for a slow suite")
    parser.add_argument("--publish", action="store_true", help="write to docs/benchmarks.md too")
    args = parser.parse_args()
    suite = importlib.import_module(f"bench.suite_{args.suite}")
    if args.rounds is None:
        args.rounds = getattr(suite, "ROUNDS", 5)
    if min(args.images, args.seconds, args.rounds) <= 0:
        parser.error("--images, --seconds and --rounds must be positive")
    names = [case.__name__ for case in suite.CASES]
    args.case = args.case or names
    if not set(args.case) <= set(names):
        parser.error(f"the cases of {args.suite} are {', '.join(names)}")
    return suite, args


def main() -> None:
    suite, args = parse_arguments()
    prepare = getattr(suite, "prepare", dataset.prepare)
    session = Session(prepare(args.data, args.images), args.seconds, args.rounds)
    preamble = report.preamble(session, getattr(suite, "LIBRARIES", ["torch", "torchvision"]))
    print(preamble, flush=True)
    if args.publish and hasattr(suite, "LIBRARIES"):
        page.publish("machine", preamble)
    for case in suite.CASES:
        if case.__name__ not in args.case:
            continue
        start = time.monotonic()
        try:
            parts = list(case(session))
        except Unavailable as reason:
            parts = [f"Not measured: {reason}."]
        rounds = f" ({args.rounds} round{'s' * (args.rounds != 1)} of {args.seconds:g} s)"
        timed = case not in getattr(suite, "UNTIMED", ())
        text = "\n\n".join([f"### {case.__doc__}{rounds * timed}", *parts])
        print(f"\n{text}", flush=True)
        if args.publish:
            page.publish(f"{args.suite} {case.__name__}", text)
        print(f"\n  {case.__name__} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
