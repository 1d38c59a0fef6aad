"""Measures every case that RESULTS.md has a section for, and publishes each as it ends.

The page itself says how far a run has come, so the same command resumes one that was stopped.
Other arguments go to `python -m bench`.
"""

import argparse
import subprocess
import sys
import time

from bench import page, report


def _pending(suite: str) -> list[str]:
    names = [name.split() for name, text in page.sections().items() if not text]
    return [case for own, case in names if own == suite]


def _run_suite(suite: str, arguments: list[str]) -> list[str]:
    """Returns the cases that failed. One that does is passed over, so that the rest still run."""
    failed: list[str] = []
    while cases := [case for case in _pending(suite) if case not in failed]:
        flags = [f"--case={case}" for case in cases]
        subprocess.run([sys.executable, "-m", "bench", suite, "--publish", *flags, *arguments])
        failed += [case for case in _pending(suite) if case in cases][:1]
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.run_all", description=__doc__)
    parser.add_argument("--restart", action="store_true", help="discard the figures so far")
    args, others = parser.parse_known_args()
    complete, same_host = all(page.sections().values()), page.host() == report.host()
    if args.restart or (complete and not same_host):
        page.start_anew(report.host())
    elif not same_host:
        parser.error(f"the run was begun on another host ({page.host()}); --restart discards it")
    elif complete:
        parser.error("every case has been measured on this host; --restart measures them again")

    start, failed = time.monotonic(), []
    suites = dict.fromkeys(name.split()[0] for name in page.sections() if name != page.MACHINE)
    for suite in suites:
        failed += [f"{suite} {case}" for case in _run_suite(suite, others)]
        print(f"\n{suite} ended after {(time.monotonic() - start) / 60:.0f} min", file=sys.stderr)
    if failed:
        raise SystemExit(f"error: these failed, and the next run retries them: {', '.join(failed)}")


if __name__ == "__main__":
    main()
