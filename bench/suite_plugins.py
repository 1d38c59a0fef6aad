"""What it costs to run the user's own code."""

from collections.abc import Iterator
from dataclasses import replace

from bench import ROOT, library_text, programs, python_steps, recipes, report
from bench.locked import locked
from bench.session import Session, timed
from bench.suite_loader import imagenet
from bench.warps import warp


def cutout(session: Session) -> Iterator[str]:
    """A Rust transform in the ImageNet recipe"""
    plain = imagenet(session)
    plugged = replace(
        plain,
        steps=recipes.imagenet({"aug.cutout": {"size": 32}}),
        plugins={"aug": str(ROOT / "examples/plugins/rust-cutout/plugin.wasm")},
    )
    results = session.race({"With the Wasm cutout": timed(plugged), "Without": timed(plain)})
    kept = report.ratios(*results.values())
    yield report.targets([report.at_least("With the cutout against without", kept, 0.95)])
    yield report.speeds(results)


def wasm(session: Session) -> Iterator[str]:
    """Metering, crossing into a guest, and fused Wasm steps"""
    yield programs.printed("wasm")


CASES = [cutout, warp, locked, wasm, *python_steps.CASES, *library_text.CASES]
UNTIMED = [locked, wasm, library_text.redaction_errors]
