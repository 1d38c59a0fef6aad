"""docs/benchmarks.md, whose figures stand between a pair of comments for each case."""

import re

from bench import ROOT

DOCS = ROOT / "docs"


def publish(case: str, text: str) -> None:
    page = DOCS / "benchmarks.md"
    start, end = f"<!-- {case} -->\n", "<!-- end -->"
    section = re.compile(f"{re.escape(start)}.*?{end}", re.DOTALL)
    changed, count = section.subn(lambda _: f"{start}{text}\n{end}", page.read_text())
    if count != 1:
        raise SystemExit(f"error: {page} needs the lines `{start.strip()}` and `{end}`, once")
    page.write_text(changed)
    for picture in re.findall(r"!\[.*\]\((.+)\)", text):
        (DOCS / picture).write_bytes((ROOT / "build/bench" / picture).read_bytes())
