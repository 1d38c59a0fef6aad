"""causal_lm's loss against that of each sequence alone, in an unpadded batch of one."""

import json
import pickle

import pytest
import torch
from accelerate.utils import send_to_device
from test_trainer import arguments, llama
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import modeling_flash_attention_utils as flash

import cedar_engine as ce
from cedar_engine.huggingface import Trainer, causal_lm

pytestmark = pytest.mark.usefixtures("engine")

SEQUENCES = [[5, 6, 7], [9, 8, 0, 6, 5], [3, 4], [20, 30, 40, 50]]
ANSWERS = [[-100, -100, *sequence[2:]] for sequence in SEQUENCES]


def loss_alone(model, labels):
    losses, counts = [], []
    for ids, wanted in zip(SEQUENCES, labels, strict=True):
        if count := sum(label != -100 for label in wanted[1:]):
            losses.append(model(torch.tensor([ids]), labels=torch.tensor([wanted])).loss * count)
            counts.append(count)
    return sum(losses) / sum(counts)


@pytest.fixture
def rows(tmp_path):
    with open(tmp_path / "rows.jsonl", "w") as file:
        for ids, labels in zip(SEQUENCES, ANSWERS, strict=True):
            mask = [int(label != -100) for label in labels]
            row = {"input_ids": ids, "labels": labels, "completion_mask": mask}
            print(json.dumps({**row, "text": " ".join(map(str, ids))}), file=file)
    return ce.jsonl(tmp_path / "rows.jsonl")


def only_batch(pipeline):
    with pipeline.loader("torch") as loader:
        (batch,) = loader
    return send_to_device(dict(batch), "cpu")


def attend(q, k, v, causal=True, **_):
    """FlashAttention's two kernels need a GPU. These have their contract."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(
        1, 2
    )


def attend_within(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, **options):
    assert cu_seqlens_q.dtype == torch.int32 and cu_seqlens_q.diff().max() == max_seqlen_q
    parts = zip(*(x.split(cu_seqlens_q.diff().tolist()) for x in (q, k, v)), strict=True)
    return torch.cat([attend(*(x[None] for x in part), **options)[0] for part in parts])


@pytest.mark.parametrize("attention", ["eager", "sdpa", "flash_attention_2"])
@pytest.mark.parametrize("marked_by", [None, "labels", "completion_mask"])
def test_packed_rows(attention, marked_by, rows, monkeypatch):
    fields = ["input_ids", *filter(None, [marked_by])]
    packed = rows.select(fields).pack(9, split=False, field="input_ids").batch(3, pad=True)
    model = llama()
    want = loss_alone(model, ANSWERS if marked_by else SEQUENCES)

    def options(max_seqlen_q=None, max_seqlen_k=None, **given):
        lengths = {"max_seqlen_q": max_seqlen_q, "max_seqlen_k": max_seqlen_k}
        return {"causal": given["is_causal"], **lengths}

    kernels = (attend, attend_within, None, None, None), (options, None)
    monkeypatch.setattr(flash, "lazy_import_flash_attention", lambda *_, **__: kernels)
    model.config._attn_implementation_internal = attention
    torch.testing.assert_close(model(**causal_lm(only_batch(packed))).loss, want)


@pytest.mark.parametrize(
    "fields",
    [
        {"input_ids": {"pad_value": 0}},
        {"input_ids": {"pad_value": 7, "lengths": "n", "multiple_of": 8}},
        {"input_ids": {"pad_value": 0}, "labels": {"pad_value": 0}},
        {"input_ids": {"pad_value": 7}, "labels": {"pad_value": -100}},
    ],
    ids=str,
)
def test_rows_that_batch_pads(fields, rows):
    model, batch = llama(), only_batch(rows.select(list(fields)).batch(4, fields=fields))
    want = loss_alone(model, ANSWERS if "labels" in fields else SEQUENCES)
    torch.testing.assert_close(model(**causal_lm(batch)).loss, want)
    assert type(pickle.loads(pickle.dumps(batch["key"]))) is list


@pytest.mark.parametrize("side", ["right", "left"])
def test_rows_that_the_tokenizer_pads(side, rows, tmp_path):
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(256)}, unk_token="1"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_padding(direction=side, pad_id=7)
    tokenizer.save(path := str(tmp_path / "tokenizer.json"))
    texts, model = rows.select(["text"]), llama()
    batch = only_batch(texts.map(ce.text.tokenize(path, pad_to=6, mask="real")).batch(4))
    torch.testing.assert_close(model(**causal_lm(batch)).loss, loss_alone(model, SEQUENCES))
    with pytest.raises(ce.PipelineError, match='mask="attention_mask"'):
        causal_lm(only_batch(texts.map(ce.text.tokenize(path, pad_to=6)).batch(4)))


def test_the_trainer_keeps_packed_sequences_apart_unasked(rows, tmp_path):
    model = llama()
    with rows.pack(9, split=False, field="input_ids").batch(2).loader() as loader:
        metrics = Trainer(model, arguments(tmp_path), eval_dataset=loader).evaluate()
    assert metrics["eval_loss"] == pytest.approx(loss_alone(model, ANSWERS).item())


@pytest.mark.parametrize("to_inputs", [None, causal_lm])
@pytest.mark.parametrize("marked_by", ["labels", "completion_mask"])
def test_the_trainer_puts_no_loss_on_padding(to_inputs, marked_by, rows, tmp_path):
    model, fields = llama(), {name: {"pad_value": 0} for name in ("input_ids", marked_by)}
    with rows.select(list(fields)).batch(4, fields=fields).loader() as loader:
        trainer = Trainer(model, arguments(tmp_path), eval_dataset=loader, to_inputs=to_inputs)
        loss = trainer.evaluate()["eval_loss"]
    assert loss == pytest.approx(loss_alone(model, ANSWERS).item())
