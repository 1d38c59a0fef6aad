"""What a manifest may name, through whole pipelines."""

import json

import pytest


@pytest.mark.parametrize("form", ["file", "folder", "glob", "mix"])
def test_a_manifest_may_name_the_files_beside_it(run_pipeline, tmp_path_factory, form):
    folder, private = tmp_path_factory.mktemp("set"), tmp_path_factory.mktemp("private")
    source = {
        "file": {"jsonl": folder / "m.jsonl"},
        "folder": {"jsonl": {"path": folder}},
        "glob": {"jsonl": {"path": [folder / "*.jsonl"]}},
        "mix": {"mix": {"sources": [{"jsonl": folder / "m.jsonl"}]}},
    }[form]

    def run(place, status, **more):
        (place / "a.bin").write_bytes(b"content")
        (folder / "m.jsonl").write_text(json.dumps({"path": str(place / "a.bin")}))
        return run_pipeline({"source": source, "steps": [{"read_file": more}]}, status=status)

    assert run(folder, 0).summary["samples"] == 1
    assert "`allow`" in run(private, 1).stderr
    assert run(private, 0, allow=private).summary["samples"] == 1
