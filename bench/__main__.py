"""Runs a suite of benchmarks. Markdown goes to standard output, and progress to standard error."""

import argparse
import importlib
import sys
import time
from dataclasses import replace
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
    parser.add_argument("--rounds", type=int, help="default: 3 for a headline case, else 2")
    parser.add_argument("--publish", action="store_true", help="write to the pages of results too")
    args = parser.parse_args()
    suite = importlib.import_module(f"bench.suite_{args.suite}")
    if min(args.images, args.seconds) <= 0 or (args.rounds is not None and args.rounds <= 0):
        parser.error("--images, --seconds and --rounds must be positive")
    names = [case.__name__ for case in suite.CASES]
    args.case = args.case or names
    if not set(args.case) <= set(names):
        parser.error(f"the cases of {args.suite} are {', '.join(names)}")
    if args.publish and page.host() != report.host():
        parser.error("the published tables are from another host; `make bench-all` replaces all")
    unlisted = [name for name in args.case if f"{args.suite} {name}" not in page.sections()]
    if args.publish and unlisted:
        parser.error(
            f"{page.RESULTS} has no section for {', '.join(unlisted)}; add one, or use --case"
        )
    return suite, args


def main() -> None:
    suite, args = parse_arguments()
    prepare = getattr(suite, "prepare", dataset.prepare)
    session = Session(prepare(args.data, args.images), args.seconds, 1)
    preamble = report.preamble(session, getattr(suite, "LIBRARIES", ["torch", "torchvision"]))
    print(preamble, flush=True)
    if args.publish and args.suite == "peers":
        page.publish(page.MACHINE, [preamble])
    cases = {case.__name__: case for case in suite.CASES}
    for name in args.case:
        case, section, start = cases[name], f"{args.suite} {name}", time.monotonic()
        usual = 3 if section in page.sections(page.SUMMARY) else 2
        rounds = args.rounds or getattr(suite, "ROUNDS", usual)
        try:
            parts = list(case(replace(session, rounds=rounds)))
        except Unavailable as reason:
            parts = [f"Not measured: {reason}."]
        timing = f" ({rounds} round{'s' * (rounds != 1)} of {args.seconds:g} s)"
        parts.insert(0, f"### {case.__doc__}{timing * (case not in getattr(suite, 'UNTIMED', ()))}")
        print("", "\n\n".join(parts), sep="\n", flush=True)
        if args.publish:
            page.publish(section, parts)
        print(f"\n  {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
