"""Hugging Face's Trainer on a loader, in one process."""

import json

import numpy as np
import pytest
import torch
import transformers

import cedar_engine as ce
from cedar_engine.huggingface import Trainer, causal_lm

pytestmark = pytest.mark.usefixtures("engine")


def llama(kind=transformers.LlamaForCausalLM):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=256, num_hidden_layers=1, pad_token_id=0, initializer_range=0.5, **sizes
    )
    return kind(config)


def arguments(folder, **settings):
    return transformers.TrainingArguments(str(folder), use_cpu=True, disable_tqdm=True, **settings)


def train(rows, folder, checkpoint=None, steps_per_epoch=None, **settings):
    """Returns the batches that the model was given, and its final weights."""
    batches, model = [], llama()

    def to_inputs(batch):
        batches.append((batch["key"], batch["tokens"].tolist()))
        return causal_lm(batch)

    with rows.loader(steps_per_epoch=steps_per_epoch) as loader:
        args = arguments(folder, save_steps=1, **settings)
        Trainer(model, args, train_dataset=loader, to_inputs=to_inputs).train(checkpoint)
        assert loader.stats()["batches"] == len(batches)
    return batches, torch.nn.utils.parameters_to_vector(model.parameters())


@pytest.mark.parametrize("accumulation", [1, 2])
@pytest.mark.parametrize("epochs_by", ["length", "steps_per_epoch", "running out"])
def test_every_checkpoint_resumes_the_unbroken_run(epochs_by, accumulation, tmp_path):
    np.save(tmp_path / "t.npy", np.arange(1, 81, dtype=np.uint16))
    rows = ce.tokens(tmp_path / "t.npy", length=8).shuffle()
    rows = (rows if epochs_by == "length" else rows.pack(7)).batch(4)  # 3 batches an epoch
    settings = {"max_steps": 5, "gradient_accumulation_steps": accumulation}
    settings["steps_per_epoch"] = 3 if epochs_by == "steps_per_epoch" else None
    unbroken, weights = train(rows, tmp_path, **settings)
    with rows.loader(steps_per_epoch=settings["steps_per_epoch"]) as loader:
        plain = [(batch["key"], batch["tokens"].tolist()) for _ in range(3) for batch in loader]
    assert unbroken == plain[: {1: 5, 2: 8}[accumulation]]

    for step, consumed in enumerate({1: [1, 2, 3, 4], 2: [2, 3, 5, 6]}[accumulation], 1):
        checkpoint = str(tmp_path / f"checkpoint-{step}")
        resumed, resumed_weights = train(rows, tmp_path / "again", checkpoint, **settings)
        assert resumed == unbroken[consumed:]
        assert torch.equal(resumed_weights, weights)


def test_no_step_runs_on_a_consumed_sample(documents, tmp_path):
    log = str(tmp_path / "processed.txt")

    def note(sample):
        with open(log, "a") as file:
            print(sample["key"], file=file)
        return sample

    # With epochs=1, prefetching cannot bring a key round again.
    rows = ce.jsonl(documents[0]).shuffle().map(note).pack(32).batch(4)
    with rows.loader(epochs=1) as loader:
        args = arguments(tmp_path, max_steps=12, save_steps=10)
        Trainer(llama(), args, train_dataset=loader, to_inputs=causal_lm).train()
    with ce.jsonl(documents[0]).shuffle().loader() as loader:
        order = [(sample["key"], len(sample["tokens"])) for sample in loader]
    ends = np.cumsum([length for _, length in order])
    consumed = {key for (key, _), end in zip(order, ends, strict=True) if end <= 10 * 4 * 32}

    open(log, "w").close()
    with rows.loader(epochs=1) as loader:
        trainer = Trainer(llama(), args, train_dataset=loader, to_inputs=causal_lm)
        trainer.train(str(tmp_path / "checkpoint-10"))
    with open(log) as file:
        processed = set(file.read().split())
    assert len(consumed) > 40 and order[len(consumed) + 2][0] in processed
    assert not processed & consumed


def test_the_state_file_keeps_its_format(documents, tmp_path):
    with ce.jsonl(documents[0]).pack(8).batch(2).loader() as loader:
        args = arguments(tmp_path, max_steps=1)
        Trainer(llama(), args, train_dataset=loader, to_inputs=causal_lm).train()
        saved = json.loads((tmp_path / "checkpoint-1/cedar_engine_state.json").read_text())
        assert saved == {"version": 1, "accumulation": 1, "loader": loader.state_dict()}


def test_a_packed_row_has_the_loss_of_its_sequences_alone(tmp_path):
    sequences = [[5, 6, 7], [9, 8, 7, 6, 5], [3, 4], [20, 30, 40, 50]]
    (tmp_path / "d.jsonl").write_text("".join(json.dumps({"ids": s}) + "\n" for s in sequences))
    rows = ce.jsonl(tmp_path / "d.jsonl").pack(9, split=False, field="ids").batch(3, pad=True)
    with rows.loader("torch") as loader:
        (batch,) = loader
    model, alone = llama(), [torch.tensor([sequence]) for sequence in sequences]
    total = sum(model(input_ids=ids, labels=ids).loss * (ids.numel() - 1) for ids in alone)
    torch.testing.assert_close(model(**causal_lm(batch, "ids")).loss, total / 10)


def test_evaluation_equals_that_of_a_plain_dataset(tmp_path):
    samples = [{"input_ids": [i + 1, i + 2], "label": i % 2, "note": "x"} for i in range(11)]
    (tmp_path / "d.jsonl").write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    model = llama(transformers.LlamaForSequenceClassification)
    want = Trainer(model, arguments(tmp_path, per_device_eval_batch_size=4)).predict(samples)
    with ce.jsonl(tmp_path / "d.jsonl").batch(4).loader() as loader:
        trainer = Trainer(model, arguments(tmp_path), eval_dataset={"held": loader})
        got = trainer.predict(loader)
        loss = trainer.evaluate()["eval_held_loss"]
    np.testing.assert_array_equal(got.predictions, want.predictions)
    assert loss == pytest.approx(want.metrics["test_loss"])


def test_what_cannot_work_is_refused(documents, tmp_path):
    rows = ce.jsonl(documents[0]).pack(8)

    def run(rows, checkpoint=None, to_inputs=causal_lm, world_size=1, **settings):
        args = arguments(tmp_path, **{"max_steps": 2, **settings})
        with rows.loader(rank=0, world_size=world_size, steps_per_epoch=9) as loader:
            trainer = Trainer(llama(), args, train_dataset=loader, to_inputs=to_inputs)
            return trainer.train(checkpoint)

    with pytest.raises(ce.PipelineError, match="end the pipeline with batch"):
        run(rows)
    with pytest.raises(ce.PipelineError, match="world_size=2, but there are 1"):
        run(rows.batch(2), world_size=2)
    with pytest.raises(ce.PipelineError, match=r"none of the fields key, .* to_inputs="):
        run(rows.batch(2), to_inputs=None)
    run(rows.batch(2), max_steps=1)
    with pytest.raises(ce.PipelineError, match=r"was 2 and is now 4\. To start .*ignore_data_skip"):
        run(rows.batch(4), True)
    with pytest.raises(ce.PipelineError, match="gradient_accumulation_steps=1"):
        run(rows.batch(2), True, gradient_accumulation_steps=2)
    (tmp_path / "checkpoint-1/cedar_engine_state.json").unlink()
    with pytest.raises(ce.PipelineError, match="does not exist"):
        run(rows.batch(2), True)
    assert run(rows.batch(4), True, ignore_data_skip=True).global_step == 2
