"""The chat example under torchrun."""

import json
import re
import sys
from pathlib import Path

import peft
import pytest
import tiny_chat
import torch
import transformers
from safetensors.torch import load_file

import cedar_engine as ce

COUNT = 53


@pytest.mark.slow
def test_killed_on_two_ranks_and_resumed_on_four(launch, tmp_path):
    model = tiny_chat.save_model(tmp_path / "model")
    rows = [{"messages": messages} for messages in tiny_chat.conversations(COUNT)]
    file = tiny_chat.write(tmp_path / "chats.jsonl", rows)

    def torchrun(ranks, run, status=0):
        flags = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", "--master-port=29500"]
        script = Path(__file__).with_name("under_sft.py")
        return launch(
            sys.executable, "-m", "torch.distributed.run", *flags, script, run, status=status
        )

    def global_batches(name, ranks):
        logs = [(tmp_path / f"{name}-{r}.jsonl").read_text().splitlines() for r in range(ranks)]
        return [
            [row for line in step for row in json.loads(line)] for step in zip(*logs, strict=True)
        ]

    assert "SIGKILL" in torchrun(2, "killed", status=1).stderr
    unbroken = global_batches("unbroken", 2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    text = "".join(tokenizer.decode(row) for batch in unbroken for row in batch)
    seen = [int(number) for number in re.findall(r"#(\d+)#", text)]
    assert sorted(seen[:COUNT]) == sorted(seen[COUNT:]) == list(range(COUNT))

    torchrun(4, "resumed")
    assert global_batches("resumed", 4) == unbroken[2:]
    for step in range(3, len(unbroken) // 2 + 2):
        assert global_batches(f"from{step}", 4) == unbroken[step:]
    got, want = (load_file(tmp_path / d / "adapter_model.safetensors") for d in ("run", "unbroken"))
    torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-5)

    base = transformers.AutoModelForCausalLM.from_pretrained(model)
    tuned = peft.PeftModel.from_pretrained(base, tmp_path / "run")
    template = tiny_chat.TEMPLATES / "smollm2_training.jinja"
    with (
        ce.jsonl(file).take(3).map(ce.text.chat(model, template=template)).loader("torch") as loader
    ):
        losses = [tuned(s["tokens"][None], labels=s["labels"][None]).loss.item() for s in loader]
    for rank in range(4):
        evaluated = float((tmp_path / f"evaluated-{rank}").read_text())
        assert evaluated == pytest.approx(sum(losses) / 3, rel=1e-4)
