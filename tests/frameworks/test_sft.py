"""SFTTrainer on a pipeline, against TRL's own on the same conversations."""

import re
import runpy
import sys

import datasets
import pytest
import tiny_chat
import torch
import transformers
import trl
from peft import LoraConfig

import cedar_engine as ce
from cedar_engine.huggingface import Trainer, causal_lm
from cedar_engine.trl import SFTTrainer

pytestmark = pytest.mark.usefixtures("engine")

CHATS = [{"messages": messages} for messages in tiny_chat.conversations(11)]
COMPLETIONS = [{"prompt": c["messages"][:-1], "completion": c["messages"][-1:]} for c in CHATS]
SHARED = [
    {"conversations": [{"from": m["role"], "value": m["content"]} for m in chat["messages"]]}
    for chat in CHATS
]
# The two trainers fill their rows differently, so a packed step takes a whole epoch.
PACKED = {"packing": True, "max_length": 192, "gradient_accumulation_steps": 8}
ASSISTANT = {"assistant_only_loss": True}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On a busy machine, torch's threads spend seconds waiting for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_chat.save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def chats(tmp_path):
    return ce.jsonl(tiny_chat.write(tmp_path / "chats.jsonl", CHATS))


@pytest.fixture
def config(tmp_path):
    usual = {
        "num_train_epochs": 2,
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 16,
        "gradient_accumulation_steps": 4,
        "train_sampling_strategy": "sequential",
        "optim": "sgd",
        "learning_rate": 0.5,
        "logging_steps": 1,
        "eval_strategy": "epoch",
        "save_strategy": "no",
        "gradient_checkpointing": False,
        "use_cpu": True,
        "bf16": False,
        "disable_tqdm": True,
    }
    return lambda **settings: trl.SFTConfig(str(tmp_path / "out"), **usual | settings)


def history(trainer, *names):
    trainer.train()
    logs = trainer.state.log_history
    names = "epoch", "loss", "grad_norm", "eval_loss", *names
    return {(i, name): log[name] for i, log in enumerate(logs) for name in names if name in log}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("rows", "settings", "lora"),
    [
        (CHATS, ASSISTANT | {"per_device_eval_batch_size": 4}, True),
        (CHATS, ASSISTANT | PACKED, True),
        (CHATS, PACKED | {"model_init_kwargs": {"attn_implementation": "eager"}}, False),
        slow(COMPLETIONS, {}, False),
        slow(CHATS, {"max_length": 50}, False),
        slow(CHATS, ASSISTANT | PACKED | {"max_length": 80}, False),
        slow(CHATS, ASSISTANT | PACKED | {"padding_free": True}, False),
        slow(CHATS, PACKED | {"eval_packing": False, "gradient_checkpointing": True}, True),
        slow(
            CHATS,
            ASSISTANT
            | {"loss_type": "dft", "dataloader_drop_last": True, "per_device_eval_batch_size": 4},
            False,
        ),
        slow(COMPLETIONS, PACKED, False),
        slow(COMPLETIONS, {"completion_only_loss": False}, False),
        slow(COMPLETIONS, ASSISTANT, False),
        slow(
            [{"prompt": f"{n} and one is ", "completion": str(n + 1)} for n in range(11)], {}, False
        ),
        slow(SHARED, {}, False),
    ],
)
def test_training_equals_that_of_trl(rows, settings, lora, model, config, tmp_path):
    def run(kind, data):
        adapter = LoraConfig(r=2, target_modules="all-linear") if lora else None
        trainer = kind(model, config(**settings), None, data, data, peft_config=adapter)
        logs = history(trainer, "mean_token_accuracy", "num_tokens") if counts else history(trainer)
        weights = torch.nn.utils.parameters_to_vector(trainer.model.parameters())
        return logs, weights, trainer.model.generation_config.eos_token_id

    # Of packed rows, the two count the padding that each happens to have.
    counts = not settings.get("packing")
    want, want_weights, want_stops = run(trl.SFTTrainer, datasets.Dataset.from_list(rows))
    got, weights, stops = run(SFTTrainer, ce.jsonl(tiny_chat.write(tmp_path / "d.jsonl", rows)))
    assert len(want) >= 6 and got == pytest.approx(want, rel=1e-4)
    torch.testing.assert_close(weights, want_weights, rtol=1e-4, atol=1e-5)
    assert stops == want_stops


@pytest.mark.parametrize("packed", [True, False])
def test_a_whole_pipeline_has_the_loss_of_each_conversation_alone(packed, model, chats, config):
    samples = chats.map(ce.text.chat(model))
    llama = transformers.AutoModelForCausalLM.from_pretrained(model)
    total = count = 0
    with samples.loader("torch") as loader:
        for sample in loader:
            tokens, labels = sample["tokens"][None].long(), sample["labels"][None].long()
            total += llama(tokens, labels=labels).loss.item() * (labels != -100).sum().item()
            count += (labels != -100).sum().item()
    want = pytest.approx(total / count, rel=1e-5)

    rows = (samples.pack(192, fit="best") if packed else samples).batch(16)
    assert Trainer(llama, config(eval_strategy="no")).evaluate(rows)["eval_loss"] == want
    with rows.loader("torch") as loader:
        (batch,) = loader
        assert llama(**causal_lm(batch)).loss.item() == want
        if not packed:
            assert llama(batch["tokens"], labels=batch["labels"]).loss.item() == want
        trainer = SFTTrainer(llama, config(), train_dataset=rows, eval_dataset={"held": loader})
        assert trainer.evaluate()["eval_held_loss"] == want


def test_tokenized_rows_train_as_in_trl(model, config, tmp_path):
    rows = [
        {"input_ids": list(range(n, 3 * n)), "labels": [-100] * n + list(range(2 * n, 3 * n))}
        for n in range(2, 13)
    ]
    pipeline = ce.jsonl(tiny_chat.write(tmp_path / "d.jsonl", rows))
    for settings in {}, PACKED | {"max_length": 32}:
        got, want = (
            history(kind(model, config(**settings), None, data, data))
            for kind, data in [
                (SFTTrainer, pipeline),
                (trl.SFTTrainer, datasets.Dataset.from_list(rows)),
            ]
        )
        assert got == pytest.approx(want, rel=1e-4)


def test_each_epoch_has_each_conversation_once_and_resumes(model, chats, config, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def run(checkpoint=None):
        seen = []

        def to_inputs(batch):
            seen.extend(
                map(int, re.findall(r"#(\d+)#", tokenizer.decode(batch["tokens"].flatten())))
            )
            return causal_lm(batch)

        settings = {"gradient_accumulation_steps": 2, "train_sampling_strategy": "random"}
        args = config(**PACKED | settings, eval_strategy="no", save_strategy="steps", save_steps=1)
        trainer = SFTTrainer(model, args, train_dataset=chats, to_inputs=to_inputs)
        trainer.train(checkpoint)
        assert trainer.state.epoch == 2
        return seen, torch.nn.utils.parameters_to_vector(trainer.model.parameters())

    seen, weights = run()
    assert sorted(seen[:11]) == sorted(seen[11:]) == list(range(11)) and seen[:11] != seen[11:]
    for step in 1, 2:
        rest, resumed_weights = run(str(tmp_path / f"out/checkpoint-{step}"))
        assert 0 < len(rest) < 22 and rest == seen[-len(rest) :]
        assert torch.equal(resumed_weights, weights)


def test_what_would_be_ignored_is_refused(model, chats, config, tmp_path):
    llama = transformers.AutoModelForCausalLM.from_pretrained(model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    rendered = chats.map(ce.text.chat(model))
    texts = tiny_chat.write(tmp_path / "texts.jsonl", [{"text": "a"}])

    def refused(words, data, arguments=None, **settings):
        args = config(eval_strategy="no", **settings)
        with pytest.raises(ce.PipelineError, match=words):
            SFTTrainer(llama, args, None, data, None, tokenizer, **arguments or {}).train()

    refused("asks for packing", rendered.batch(2), packing=True)
    refused("cut answers off", rendered.pack(192).batch(2))
    refused('loss="all"', chats.map(ce.text.chat(model, loss="all")), **ASSISTANT)
    refused("max_length=99", rendered, max_length=99)
    refused("max_length=99", rendered.pack(192, fit="best"), max_length=99, max_steps=1)
    refused("chat_template_path", rendered, chat_template_path=f"{model}/chat_template.jinja")
    refused("formatting_func", chats, {"formatting_func": str})
    refused("add ce.text.tokenize", ce.jsonl(texts))
    refused("put ce.text.chat before", chats.batch(2))
    with rendered.pack(192, fit="best").batch(2).loader() as loader:
        refused("pass the pipeline itself", loader)
        with pytest.raises(TypeError, match="must be a `Dataset`"):
            trl.SFTTrainer(llama, config(), train_dataset=loader)


def test_a_model_that_ignores_the_boundaries_is_refused(model, chats, config):
    torch.manual_seed(0)
    bloom = transformers.BloomForCausalLM(
        transformers.BloomConfig(vocab_size=300, hidden_size=8, n_layer=1, n_head=1)
    )
    rows = chats.map(ce.text.chat(model))
    trainer = Trainer(bloom, config(eval_strategy="no"))
    assert trainer.evaluate(rows.batch(16))["eval_loss"] > 0
    with pytest.raises(ce.PipelineError, match=r"bloom model.*would see each other"):
        trainer.evaluate(rows.pack(192, fit="best").batch(16))


def test_the_example_has_the_loss_of_trl(model, repo, config, tmp_path, monkeypatch):
    file = tiny_chat.write(tmp_path / "chats.jsonl", CHATS)
    flags = ["--model", model, "--output", tmp_path / "tuned", "--length", 512, "--lora"]
    monkeypatch.setattr(sys, "argv", ["chat_sft.py", str(file), *map(str, flags)])
    ours = runpy.run_path(repo / "examples/frameworks/chat_sft.py")["main"]()
    assert (tmp_path / "tuned/adapter_model.safetensors").exists()
    adapter = LoraConfig(r=8, target_modules="all-linear")
    data = datasets.Dataset.from_list(CHATS)
    theirs = trl.SFTTrainer(model, ours.args, train_dataset=data, peft_config=adapter)
    theirs.train()
    got, want = ([log["loss"] for log in t.state.log_history[:-1]] for t in (ours, theirs))
    assert len(got) == 2 and got == pytest.approx(want, rel=1e-5)


def test_the_manual_runs(model, repo, tmp_path, monkeypatch, capsys):
    page = (repo / "docs/chat.md").read_text()
    blocks = re.findall(r"^```(.*?)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chats.jsonl").write_text(dict(blocks)["json file=chats.jsonl"])
    script = "".join(text for mark, text in blocks if mark == "python run")
    exec(script.replace("HuggingFaceTB/SmolLM2-135M-Instruct", model).replace("hf://", ""), {})
    assert (tmp_path / "tuned/adapter_model.safetensors").exists()
    runs = re.findall(r"loss  .*", dict(blocks)["text"])
    assert len(runs) >= 2 and re.findall(r"loss  .*", capsys.readouterr().out) == runs


def test_batch_pads_labels_without_loss(model, chats, tmp_path):
    samples = chats.map(ce.text.chat(model, loss="all"))
    rounded = {name: {"multiple_of": 256} for name in ("tokens", "labels")}
    with samples.batch(11, fields=rounded).loader() as loader:
        (batch,) = loader
    assert batch["labels"].shape == (11, 256)
    assert (batch["labels"] != -100).sum(1).tolist() == batch["tokens.lengths"].tolist()
    with samples.pack(192, fit="best").batch(1).loader() as loader:
        assert not [name for name in next(iter(loader)) if name.endswith("lengths")]

    file = tiny_chat.write(tmp_path / "d.jsonl", [{"labels": [1]}, {"labels": [1, 2]}])
    with ce.jsonl(file).batch(2).loader() as loader, pytest.raises(ce.EngineError, match="-100"):
        list(loader)
