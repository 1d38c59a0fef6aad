"""text.embed against NumPy and torch, parse_json against jsonl, and the WikiText example."""

import json
import shutil
import tarfile

import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def test_wikitext_example(run_pipeline, repo, real_data, tmp_path):
    corpus = real_data / "text/wikitext-2-valid.txt" if real_data else repo / "README.md"
    lines = [line for line in corpus.read_text().splitlines() if line.strip()][:39]
    lines.append(" ".join(lines))
    inputs = tmp_path / "build/wikitext"
    inputs.mkdir(parents=True)
    (inputs / "wiki.txt").write_text("\n".join(lines))
    shutil.copy(hf_hub_download("openai-community/gpt2", "tokenizer.json"), inputs)
    table = np.random.default_rng(0).random((50257, 12), np.float32)
    np.save(inputs / "embeddings.npy", table)
    (tmp_path / "examples").mkdir()
    shutil.copy(repo / "examples/wikitext.yaml", tmp_path / "examples")

    run = run_pipeline(tmp_path / "examples/wikitext.yaml")
    oracle = Tokenizer.from_file(str(inputs / "tokenizer.json"))
    columns = [run.column(name) for name in ("key", "embeddings", "attention_mask")]
    assert len(columns[0]) == len(lines)
    keys = sorted(columns[0], key=lambda key: int(key.rpartition(":")[2]))
    for key, rows, mask in zip(*columns, strict=True):
        ids = [50256, *oracle.encode(lines[keys.index(key)]).ids[:254], 50256]
        assert mask.tolist() == [1] * len(ids) + [0] * (256 - len(ids))
        np.testing.assert_array_equal(rows, table[ids + [50256] * (256 - len(ids))])
    plain = run_pipeline(tmp_path / "examples/wikitext.yaml", "--optimize", "none", "--workers", 1)
    assert plain.digest == run.digest


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_embed_from_safetensors_after_batch(dtype, run_pipeline, tmp_path):
    table = torch.randn(9, 5, generator=torch.Generator().manual_seed(0)).to(dtype)
    tensors = {"bias": torch.ones(3, dtype=torch.int8), "wte": table}
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    (tmp_path / "ids.jsonl").write_text('{"tokens": [8, 1, 3]}\n{"tokens": [2]}')
    steps = [
        {"batch": {"size": 2, "fields": {"tokens": {"pad_value": 0}}}},
        {"text.embed": {"path": ".", "tensor": "wte"}},
    ]
    run = run_pipeline({"source": {"jsonl": {"path": "ids.jsonl"}}, "steps": steps})
    want = (table.float() if dtype == torch.bfloat16 else table).numpy()[[[8, 1, 3], [2, 0, 0]], :]
    np.testing.assert_array_equal(run.column("embeddings"), want, strict=True)


def test_parse_json_gives_what_jsonl_gives(run_pipeline, tmp_path):
    rows = [
        {"key": f"é{i}", "n": 2**53 + i, "x": float("nan"), "m": {"box": [[1, i], [2.5, 3]]}}
        for i in range(4)
    ]
    (tmp_path / "rows.txt").write_text("\n".join(map(json.dumps, rows)))
    batch = {"batch": 4}
    direct = run_pipeline({"source": {"jsonl": {"path": "rows.txt"}}, "steps": [batch]})
    parse = {"parse_json": {}, "field": "text"}
    parsed = run_pipeline({"source": {"lines": {"path": "rows.txt"}}, "steps": [parse, batch]})
    assert parsed.column("n").tolist() == [row["n"] for row in rows]
    assert parsed.digest == direct.digest


def test_parse_json_in_a_shard(run_pipeline, tmp_path):
    members = {"a.json": '{\n "w": 3,\n "z": 1\n}', "b.json": "{}", "c.json": "{oops"}
    with tarfile.open(tmp_path / "s.tar", "w") as tar:
        for name, text in members.items():
            (tmp_path / name).write_text(text)
            tar.add(tmp_path / name, name)
    parse = {"parse_json": {"columns": ["w"], "prefix": "meta."}}
    keep = {"filter": {"present": True}, "field": "meta.w"}
    document = {"source": {"webdataset": {"path": "s.tar"}}, "steps": [parse, keep, {"batch": 3}]}
    assert 'field "json": it is not valid JSON' in run_pipeline(document, status=1).stderr
    document["on_error"] = {"skip": {"max_fraction": 0.5}}
    run = run_pipeline(document)
    assert sorted(run.batches[0]) == ["key", "meta.w"]
    assert run.column("meta.w").tolist() == [3]
