"""The two pages of results. A case's figures stand between a pair of comments that name it.

RESULTS.md has all that a case yields, and docs/benchmarks.md the first table of a few.
"""

import re
from pathlib import Path

from bench import ROOT

RESULTS, SUMMARY = ROOT / "bench/RESULTS.md", ROOT / "docs/benchmarks.md"
MACHINE = "machine"  # the one section that is no case; its first line names the host
_SECTION = re.compile(r"<!-- ([^\n]+) -->\n(.*?)<!-- end -->", re.DOTALL)
_PICTURE = re.compile(r"(!\[.*\]\()(.+)\)")


def sections(page: Path = RESULTS) -> dict[str, str]:
    return dict(_SECTION.findall(page.read_text()))


def host() -> str:
    return sections()[MACHINE].partition("\n")[0]


def start_anew(machine: str) -> None:
    """Empties every case's section."""
    for page in RESULTS, SUMMARY:
        _write(page, dict.fromkeys(sections(page), "") | {MACHINE: f"{machine}\n"})


def publish(name: str, parts: list[str]) -> None:
    parts = [without_targets(part) for part in parts]
    whole = "\n\n".join(parts) + "\n"
    for _, picture in _PICTURE.findall(whole):
        (SUMMARY.parent / picture).write_bytes((ROOT / "build/bench" / picture).read_bytes())
    _write(RESULTS, {name: _PICTURE.sub(r"\1../docs/\2)", whole)})
    first_table = next((i for i, part in enumerate(parts) if "\n| --- |" in part), len(parts))
    _write(SUMMARY, {name: "\n\n".join(parts[: first_table + 1]) + "\n"})


def without_targets(text: str) -> str:
    """Drops the columns that judge a figure, which are for whoever tunes the engine."""

    def narrow(table: re.Match[str]) -> str:
        rows = [line[2:-2].split(" | ") for line in table[0].splitlines()]
        kept = [i for i, name in enumerate(rows[0]) if not name.startswith(("Target", "Verdict"))]
        return "\n".join(f"| {' | '.join(row[i] for i in kept)} |" for row in rows)

    return re.sub(r"^\| .* \|(\n\| .* \|)+$", narrow, text, flags=re.MULTILINE)


def _write(page: Path, texts: dict[str, str]) -> None:
    def fill(section: re.Match[str]) -> str:
        return f"<!-- {section[1]} -->\n{texts.get(section[1], section[2])}<!-- end -->"

    page.write_text(_SECTION.sub(fill, page.read_text()))
