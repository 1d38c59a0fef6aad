"""The library's plugins for text, on the sections of WikiText's articles."""

import json
import os
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from subprocess import run
from typing import Any

import numpy as np
from phonenumbers import region_code_for_number

import cedar_engine as ce
from bench import ROOT, contenders, corpus, dataset, gopher, personal_data, report
from bench.contenders import Batches, Started
from bench.session import CORES, Results, Session, timed

TEXTS_IN_BATCH = 256
REPEATS = 100


def sections() -> list[str]:
    """WikiText has spaces around all punctuation, which ordinary text has not."""
    text = corpus.wikitext_file().read_text().replace("<unk>", "unknown")
    text = re.sub(r" @(.)@ | ([,.;:)]|'s)|(\() ", lambda match: match[match.lastindex or 0], text)
    return [part.strip() for part in re.split(r"(?m)^ = .* = $", text) if part.strip()]


def _built(name: str) -> Path:
    folder = ROOT / "plugins/library" / name
    engine = os.environ.get("CEDAR_ENGINE") or ROOT / "bin/cedar-engine"
    run([engine, "plugin", "build", folder], check=True, capture_output=True)
    return folder / "plugin.wasm"


def _apply(task: tuple[Callable[[str], Any], list[str]]) -> Any:
    function, lines = task
    rows = map(json.loads, lines)
    return np.array([row["id"] for row in rows if function(row["text"])], np.int64)


@contextmanager
def _in_processes(function: Callable[[str], Any], lines: list[str]) -> Iterator[Batches]:
    with get_context("fork").Pool(CORES) as pool:
        tasks = [(function, lines[i : i + 64]) for i in range(0, len(lines), 64)]
        yield (batch for _ in cycle([0]) for batch in pool.imap(_apply, tasks * 20))


def _race(
    session: Session, name: str, steps: list[Any], texts: list[str], peer: Callable[[str], Any]
) -> Results:
    lines = [
        json.dumps({"id": i, "text": t}, ensure_ascii=False) + "\n" for i, t in enumerate(texts)
    ]
    folder = dataset.stored(name, lambda to: (to / "a.jsonl").write_text("".join(lines) * REPEATS))
    document = {
        "version": 1,
        "plugins": {name: str(_built(name))},
        "source": {"jsonl": {"path": str(folder / "a.jsonl")}},
        "steps": [*steps, {"batch": TEXTS_IN_BATCH}],
        "tuning": {"cache": {"memory": 0}},
    }
    ours = Started(
        lambda: contenders.run_document(json.dumps(document), field="id"), (), (), 1, "int64"
    )
    theirs = Started(_in_processes, (peer, lines), (), CORES, "int64")
    return session.race(
        {"cedar-engine": timed(ours), "Python, a process on each core": timed(theirs)}
    )


def _speeds(results: Results, target: float | None) -> Iterator[str]:
    ours, theirs = results.values()
    cpu = [b.cpu_ms_per_image / a.cpu_ms_per_image for a, b in zip(ours, theirs, strict=True)]
    yield report.targets(
        [
            report.at_least("Texts a second, against Python", report.ratios(ours, theirs), target),
            report.at_least("Texts for each second of CPU", cpu, None),
        ]
    )
    yield report.speeds(results).replace("Images/s", "Texts/s").replace("per image", "per text")


def quality(session: Session) -> Iterator[str]:
    """The library's quality and repetition filters"""
    texts = sections()
    yield (
        f"Both parse JSON lines with sections of WikiText, "
        f"of {np.mean([*map(len, texts)]):,.0f} characters on average, "
        f"and count the {np.mean([*map(gopher.keeps, texts)]):.0%} that they keep. "
        "Only the engine also reads the file."
    )
    steps = ["quality.gopher_quality", "quality.gopher_repetition", {"select": "id"}]
    yield from _speeds(_race(session, "quality", steps, texts, gopher.keeps), 10)


def redaction(session: Session) -> Iterator[str]:
    """The library's redaction"""
    rng = random.Random(0)
    phones = map(personal_data.international, personal_data.phones())
    private = personal_data.emails(), [*personal_data.cards(rng)], [*phones]
    texts = [f"{text} {rng.choice(rng.choice(private))}" for text in sections()]
    yield (
        "Each section of WikiText gets one address or number. Python uses `phonenumbers`, "
        "`email-validator` and `python-stdnum`, which check more than the plugin does."
    )
    yield from _speeds(
        _race(session, "redact", ["redact.redact"], texts, personal_data.redact), None
    )


def redaction_errors(_: Session) -> Iterator[str]:
    """What the library's redaction misses, and what it takes by mistake"""
    step = ce.plugin(_built("redact")).redact()

    def redacted(texts: Sequence[str]) -> list[str]:
        with ce.from_table({"text": texts}).map(step).batch(TEXTS_IN_BATCH).loader() as loader:
            return [text for batch in loader for text in batch["text"]]

    phones, rng = personal_data.phones(), random.Random(0)
    nationals = [*map(personal_data.national, phones)]
    large = [personal_data.national(n) for n in phones if region_code_for_number(n) in COUNTRIES]
    kinds = {
        "E-mail addresses": personal_data.emails(),
        "Cards": [*personal_data.cards(rng)],
        "Phones with a country's code": [
            f(n) for n in phones for f in personal_data.INTERNATIONAL_FORMS
        ],
        "National numbers after `Tel.`": [f"Tel. {number}" for number in nationals],
        "National numbers alone, all regions": nationals,
        "The same, in 15 large countries": large,
    }
    rows = []
    for kind, values in kinds.items():
        results = redacted([rng.choice(personal_data.SENTENCES).format(v) for v in values])
        missed = sum(bool(re.search(r"[\d@]", text)) for text in results)
        rows.append([kind, f"{len(values):,}", f"{missed} ({missed / len(values):.1%})"])
    yield "A value is missed if any digit or `@` is left. The phones are libphonenumber's examples."
    yield report.table(["Values", "Count", "Missed"], rows)
    others = {
        "Sections of WikiText": sections(),
        **{name: [make(rng) for _ in range(2000)] for name, make in NOT_PERSONAL.items()},
    }
    rows = []
    for kind, texts in others.items():
        hits = sum(a != b for a, b in zip(texts, redacted(texts), strict=True))
        rows.append([kind, f"{len(texts):,}", f"{hits} ({hits / len(texts):.1%})"])
    yield report.table(["Texts with nothing to redact", "Count", "Changed"], rows)


def _digits(pattern: str) -> Callable[[random.Random], str]:
    return lambda rng: re.sub("#", lambda _: str(rng.randrange(10)), pattern)


COUNTRIES = (
    "US",
    "GB",
    "DE",
    "FR",
    "ES",
    "IT",
    "RU",
    "BR",
    "MX",
    "CN",
    "JP",
    "KR",
    "IN",
    "ID",
    "NG",
)
NOT_PERSONAL = {
    "Dates with times": _digits("20##-0#-1# 1#:2#, 0#.0#.20## 1#:3#, 0#/1#/19##"),
    "IP addresses": lambda rng: ".".join(str(rng.randrange(1, 256)) for _ in range(4)),
    "Sums and fractions": _digits("$1,###,###.## or 2 ### ### or -0.#########"),
    "ISBN-13": _digits("978-#-###-#####-# or 978##########"),
    "Unix times": _digits("17######## or 17###########"),
    "Random ids of 10 digits": _digits("#" * 10),
    "Random ids of 16 digits": _digits("#" * 16),
}
CASES = [quality, redaction, redaction_errors]
