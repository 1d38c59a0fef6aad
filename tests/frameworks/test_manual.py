"""The code in docs/frameworks.md is that of the examples, which the other tests run."""

import re


def squeezed(code):
    return "".join(f"\n{line.strip()}" for line in code.splitlines() if line.strip()) + "\n"


def test_every_snippet_is_part_of_an_example(repo):
    examples = [squeezed(file.read_text()) for file in repo.glob("examples/frameworks/*.py")]
    page = (repo / "docs/frameworks.md").read_text()
    snippets = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert snippets
    for snippet in snippets:
        # A blank line or an ellipsis stands for any lines that are left out.
        runs = re.split(r"\n *(?:\.\.\.)?\n", snippet)
        pattern = ".*".join(re.escape(squeezed(run)[:-1]) + "(?=\n)" for run in runs)
        assert any(re.search(pattern, example, re.DOTALL) for example in examples), snippet
