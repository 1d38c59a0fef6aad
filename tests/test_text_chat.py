"""text.chat against transformers' apply_chat_template and TRL's preparation."""

import importlib.util
import itertools
import json
import operator
from datetime import datetime, timezone
from pathlib import Path

import chats
import datasets
import jinja_cases
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chats import ANSWER, ASKED, ROWS, SYSTEM, arguments_of, encode, labelled
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer
from transformers.utils import chat_template_utils

import cedar_engine as ce

pytestmark = pytest.mark.usefixtures("engine")

TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
# The others are slow tests.
COMMON = ["qwen2_5", "qwen3", "llama3_2", "gemma4_training", "gptoss_training", "inkling", "phi3"]
DAY = datetime(2025, 3, 9)


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(chat_template_utils, "datetime", type("Clock", (), {"now": lambda: DAY}))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A model that loads in no time. Its tokens merge across the end of a turn's header."""
    folder = tmp_path_factory.mktemp("small")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    specials = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<think>", "<|end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([json.dumps(ROWS), "a\n\n\n b\n\n" * 50], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "chat_template": (TEMPLATES / "smollm2.jinja").read_text(),
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def oracle(small):
    return AutoTokenizer.from_pretrained(small)


def render(tokenizer, row, source=None, upto=None, **options):
    """The text of a row's first messages, or None if the template rejects them."""
    options |= {"chat_template": source, "tokenize": False, **arguments_of(row)}
    try:
        return tokenizer.apply_chat_template(row["messages"][:upto], **options)
    except Exception:
        return None


def marked(tokenizer, row, source=None):
    """The tokens and labels by a template's {% generation %}."""
    options = {"chat_template": source, "return_assistant_tokens_mask": True, **arguments_of(row)}
    out = tokenizer.apply_chat_template(row["messages"], return_dict=True, **options)
    return labelled(out["input_ids"], out["assistant_masks"])


def by_turns(tokenizer, row, source, last=False):
    """The tokens and labels by rendering up to each turn, or None if the text is not a prefix."""
    text, spans = render(tokenizer, row, source), []
    turns = [i for i, message in enumerate(row["messages"]) if message["role"] == "assistant"]
    for i in turns[-1:] if last else turns:
        before = render(tokenizer, row, source, i, add_generation_prompt=True)
        after = render(tokenizer, row, source, i + 1)
        if None in (before, after) or not (text.startswith(after) and after.startswith(before)):
            return None
        spans.append((len(before), len(after)))
    out = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    mask = [any(a < end and b > start for start, end in spans) for a, b in out["offset_mapping"]]
    return labelled(out["input_ids"], mask)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.stem, marks=[] if path.stem in COMMON else [pytest.mark.slow])
        for path in sorted(TEMPLATES.glob("*.jinja"))
    ],
)
def test_trls_templates(name, small, oracle, tmp_path):
    path = TEMPLATES / f"{name}.jinja"
    source, params = path.read_text(), {"template": str(path), "date": f"{DAY:%F}"}
    everything = encode(tmp_path, small, ROWS, loss="all", **params)
    turns = encode(tmp_path, small, ROWS, **params)
    for row, ours, with_loss in zip(ROWS, everything, turns, strict=True):
        text = render(oracle, row, source)
        if not text:
            assert ours is with_loss is None, row
            continue
        assert ours is not None, row
        ids = oracle.encode(text, add_special_tokens=False)
        assert ours == (ids, ids), row
        if "endgeneration" in source:
            assert with_loss == marked(oracle, row, source), row
        elif expected := by_turns(oracle, row, source):
            assert with_loss == expected, row
        elif with_loss:
            assert ASKED["content"] not in "".join(learned(oracle, with_loss)), row
    assert any(everything)
    text_or_parts = [ROWS[2], ROWS[10], {"messages": ROWS[2]["messages"][1:]}]
    last = list(filter(None, encode(tmp_path, small, text_or_parts, loss="last", **params)))
    texts = ["".join(learned(oracle, result)) for result in last]
    assert any(text.count("Black.") == 1 for text in texts)
    assert not any("blue" in text or "night" in text for text in texts)


def render_cases(cases, small, oracle, folder):
    """Each piece of a template, with our text and Python's. A rejection is None."""
    path = folder / "cases.jinja"
    path.write_text(
        "".join(f"{{% if case == {n} %}}[{case}]{{% endif %}}" for n, case in enumerate(cases))
    )
    rows = [
        {"messages": [ASKED], "chat_template_kwargs": {"case": n, **jinja_cases.VARIABLES}}
        for n in range(len(cases))
    ]
    source = path.read_text()
    ours = encode(folder, small, rows, template=str(path), loss="all", date=f"{DAY:%F}")
    chat_template_utils._compile_jinja_template(source)  # A syntax error is the test's own.
    for case, row, result in zip(cases, rows, ours, strict=True):
        text = render(oracle, row, source)
        yield case, result and result[0], text and oracle.encode(text, add_special_tokens=False)


def test_jinja_is_pythons(small, oracle, tmp_path):
    cases = jinja_cases.EXACT + jinja_cases.random_whitespace(0, 100)
    results = render_cases(cases, small, oracle, tmp_path)
    assert [case for case, ours, theirs in results if ours != theirs] == []


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 30))]
)
def test_random_expressions_are_pythons_or_refused(seed, small, oracle, tmp_path):
    cases = jinja_cases.random_expressions(seed, 200)
    results = list(render_cases(cases, small, oracle, tmp_path))
    assert [case for case, ours, theirs in results if ours not in (None, theirs)] == []
    refused = [case for case, ours, theirs in results if theirs and not ours]
    assert len(refused) < len(cases) / 10, refused


def test_smollm2(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name)
    rows = [*ROWS[:5], *chats.random_rows(0, 100)]
    training = (TEMPLATES / "smollm2_training.jinja").read_text()
    assert encode(tmp_path, f"hf://{name}", rows) == [
        marked(tokenizer, row, training) for row in rows
    ]


# The text between its spans has few special tokens, and a space that tokens may take in.
SPACED = """{{ bos_token }}{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}
{% generation %}{{ m.content }}{% endgeneration %}{{ eos_token if loop.index % 4 }}
{% else %}{{ m.content }}{{ image_token }}{% endif %}{% endfor %}"""


@pytest.fixture(scope="module")
def sentencepiece(tmp_path_factory):
    """A tokenizer.json as Llama 2's."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=450, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator(
        [json.dumps(ROWS), "user: assistant: the sky 1 é\n" * 50], trainer
    )
    file = json.loads(tokenizer.to_str())
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    normalizers = [{"type": "Prepend", "prepend": "▁"}, replace]
    file |= {"pre_tokenizer": None, "normalizer": {"type": "Sequence", "normalizers": normalizers}}
    file["added_tokens"], file["model"]["byte_fallback"] = file["added_tokens"][:3], True
    folder = tmp_path_factory.mktemp("sentencepiece")
    (folder / "tokenizer.json").write_text(json.dumps(file))
    return folder


def added(content, **flags):
    return {"content": content, "special": True, "normalized": False, **flags}


STRIPPING = {"0": added("<s>", lstrip=True), "1": added("</s>", rstrip=True)}
TRIMMING = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


@pytest.mark.parametrize(
    ("base", "config", "files"),
    [
        ("small", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}, {}),
        (
            "small",
            {"tokenizer_class": "GPTNeoXTokenizerFast"},
            {"tokenizer": {"post_processor": TRIMMING}},
        ),
        ("small", {"tokenizer_class": "Qwen2Tokenizer", "image_token": "<image>"}, {}),
        (
            "small",
            {"tokenizer_class": "CohereTokenizer"},
            {"tokenizer": {"post_processor": TRIMMING}},
        ),
        (
            "small",
            {
                "tokenizer_class": "Qwen2Tokenizer",
                "eos_token": "</s>",
                "added_tokens_decoder": STRIPPING,
            },
            {},
        ),
        ("small", {}, {"config": {"model_type": "qwen3_5"}}),
        ("small", {"tokenizer_class": "LlamaTokenizerFast"}, {"config": {"model_type": "qwen2"}}),
        ("small", {"tokenizer_class": "LlamaTokenizerFast"}, {"config": {"model_type": "llama"}}),
        ("small", {"tokenizer_class": "GPT2Tokenizer"}, {"config": {"model_type": "granite"}}),
        (
            "small",
            {"eos_token": "</s>", "added_tokens_decoder": STRIPPING},
            {"config": {"model_type": "phi3"}},
        ),
        ("small", {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": STRIPPING}, {}),
        (
            "small",
            {"tokenizer_class": "GPT2Tokenizer", "eos_token": "<s>"},
            {
                "special_tokens_map": {"eos_token": {"content": "</s>"}},
                "added_tokens": {"sky": 500},
            },
        ),
        ("sentencepiece", {"tokenizer_class": "LlamaTokenizer"}, {}),
        ("sentencepiece", {"tokenizer_class": "LlamaTokenizer", "legacy": True}, {}),
        (
            "sentencepiece",
            {"tokenizer_class": "LlamaTokenizer"},
            {"config": {"model_type": "mistral"}},
        ),
        ("sentencepiece", {"tokenizer_class": "GemmaTokenizer"}, {}),
    ],
)
def test_tokenizer_classes(base, config, files, request, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    file = json.loads((request.getfixturevalue(base) / "tokenizer.json").read_text())
    files = {**files, "tokenizer": file | files.get("tokenizer", {}), "tokenizer_config": config}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(SPACED)
    tokenizer, rows = AutoTokenizer.from_pretrained(folder), [*ROWS[:5], *chats.random_rows(1, 60)]
    for row, ours in zip(rows, encode(tmp_path, folder, rows), strict=True):
        assert ours == marked(tokenizer, row), row


@pytest.mark.parametrize("in_files", [False, True])
def test_named_templates(in_files, small, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(small)
    names = {"default": "smollm2_training", "tool_use": "qwen2_5_training"}
    tokenizer.chat_template = {k: (TEMPLATES / f"{v}.jinja").read_text() for k, v in names.items()}
    tokenizer.save_pretrained(tmp_path / "model", save_jinja_files=in_files)
    rows = [ROWS[0], ROWS[5]]
    assert encode(tmp_path, tmp_path / "model", rows) == [marked(tokenizer, row) for row in rows]


def learned(tokenizer, result):
    """The runs of text that carry loss."""
    runs = itertools.groupby(result[1], lambda label: label >= 0)
    return [tokenizer.decode(list(run)) for has_loss, run in runs if has_loss]


@pytest.mark.parametrize(
    ("name", "loss", "expected"),
    [
        ("smollm2", "last", ["Black.<|im_end|>\n"]),
        ("smollm2_training", "last", ["Black.<|im_end|>\n"]),
        ("qwen3", "last", ["<think>\n\n</think>\n\nBlack.<|im_end|>\n"]),
        # It ends any conversation with eos_token, which rewrites no turn.
        ("phi3", "assistant", ["It is blue.<|end|>\n", "Black.<|end|>\n</s>"]),
        # It moves the system's message, so only a second render shows where the answer starts.
        ("mistral_7b_v0_3", "last", [" Black.</s>"]),
    ],
)
def test_turns_with_loss(name, loss, expected, small, oracle, tmp_path):
    rows = [{"messages": [SYSTEM, ASKED, ANSWER, *chats.FOLLOW_UP]}]
    (ours,) = encode(tmp_path, small, rows, template=str(TEMPLATES / f"{name}.jinja"), loss=loss)
    assert [text.lstrip(" ") for text in learned(oracle, ours)] == [t.lstrip(" ") for t in expected]


@pytest.mark.parametrize("name", ["smollm2", "smollm2_training", "gemma4_training"])
def test_a_turn_of_weight_0_carries_no_loss(name, small, oracle, tmp_path):
    path = TEMPLATES / f"{name}.jinja"
    choices = [*itertools.product([0, 1], repeat=3), (0.0, None, 1.0), (True, False, True)]
    rows = [
        {"messages": [m for w in weights for m in (ASKED | {"weight": 0}, ANSWER | {"weight": w})]}
        for weights in choices
    ]
    row, source = {"messages": [ASKED, ANSWER] * 3}, path.read_text()
    ids, labels = (marked if "training" in name else by_turns)(oracle, row, source)
    runs = [list(run) for _, run in itertools.groupby(label >= 0 for label in labels)]
    assert sum(run[0] for run in runs) == 3
    results = encode(tmp_path, small, rows, template=str(path))
    for weights, ours in zip(choices, results, strict=True):
        mask = [x and weights[i // 2] != 0 for i, run in enumerate(runs) for x in run]
        assert ours == (labelled(ids, mask) if any(mask) else None), weights


def test_sharegpts_system_field(small, oracle, tmp_path):
    turns = [{"from": "human", "value": ASKED["content"]}]
    turns.append({"from": "gpt", "value": ANSWER["content"]})
    own = {"from": "system", "value": SYSTEM["content"]}
    rows = [{"system": text, "conversations": turns} for text in (SYSTEM["content"], "", None)]
    rows.append({"system": "Another.", "conversations": [own, *turns]})
    starts = [[SYSTEM], [], [], [SYSTEM]]
    expected = [by_turns(oracle, {"messages": [*start, ASKED, ANSWER]}, None) for start in starts]
    assert encode(tmp_path, small, rows) == expected


def test_sharegpt(small, oracle, tmp_path):
    speakers = {"system": "system", "user": "human", "assistant": "gpt"}
    rows = [
        {
            "conversations": [
                {"from": speakers[m["role"]], "value": m["content"]} for m in row["messages"]
            ]
        }
        for row in ROWS[:5]
    ]
    assert encode(tmp_path, small, rows) == [by_turns(oracle, row, None) for row in ROWS[:5]]


@pytest.mark.parametrize("name", ["smollm2", "qwen3", "deepseek_r1_distill", None])
def test_prompt_and_completion(name, small, oracle, tmp_path):
    """The loss starts where the prompt's own tokens part from those of the whole, as in TRL."""
    rows, expected, path = [], [], TEMPLATES / f"{name}.jinja"
    for row in chats.random_rows(2, 40):
        *prompt, answer = row["messages"]
        if name:
            options = {"chat_template": path.read_text(), "return_dict": False}
            rows.append({"prompt": prompt, "completion": [answer]})
            start = oracle.apply_chat_template(prompt, add_generation_prompt=True, **options)
            ids = oracle.apply_chat_template(row["messages"], **options)
        else:
            prompt, answer = prompt[0]["content"], answer["content"]
            rows.append({"prompt": prompt, "completion": answer})
            start = oracle.encode(prompt)
            ids = oracle.encode(prompt + answer.removesuffix("</s>") + "</s>")
        shared = sum(itertools.takewhile(bool, map(operator.eq, start, ids)))
        expected.append(labelled(ids, [i >= shared for i in range(len(ids))]))
    assert encode(tmp_path, small, rows, template=name and str(path)) == expected


def test_the_nulls_of_a_table_are_those_of_datasets(small, oracle, tmp_path):
    rows = [
        {"messages": [ASKED, *chats.calls({"city": "A"}), ANSWER]},
        {"messages": [ASKED, *chats.calls({"days": [1, 2]}), chats.THOUGHT]},
    ]
    table, source = pa.Table.from_pylist(rows), TEMPLATES / "qwen3_training.jinja"
    pq.write_table(table, tmp_path / "rows.parquet")
    step = ce.text.chat(str(small), template=str(source))
    with ce.parquet(str(tmp_path / "rows.parquet")).map(step).loader(format="numpy") as loader:
        ours = [(sample["tokens"].tolist(), sample["labels"].tolist()) for sample in loader]
    assert ours == [marked(oracle, row, source.read_text()) for row in table.to_pylist()]
    assert '"days": null' in oracle.decode(ours[0][0])


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_the_json_type_of_datasets(kind, small, oracle, tmp_path):
    """It stores messages that differ as JSON, and so the members of tools whose types do."""
    other = {"name": "time", "description": "The time.", "parameters": "none"}
    rows = [ROWS[5], {"messages": ROWS[6]["messages"], "tools": [{"type": "f", "function": other}]}]
    data = datasets.Dataset.from_list(rows, on_mixed_types="use_json")
    assert data.features["tools"].feature["function"]["parameters"] == datasets.Json()
    path, source = tmp_path / f"rows.{kind}", TEMPLATES / "qwen3_training.jinja"
    (data.to_parquet if kind == "parquet" else data.save_to_disk)(path)
    step = ce.text.chat(str(small), template=str(source))
    with getattr(ce, kind)(str(path)).map(step).loader(format="numpy") as loader:
        ours = [(sample["tokens"].tolist(), sample["labels"].tolist()) for sample in loader]
    assert ours == [marked(oracle, row, source.read_text()) for row in data]


def test_max_length(small, oracle, tmp_path):
    ids, labels = by_turns(oracle, ROWS[1], None)
    length = labels.count(-100) + 2
    rows = [ROWS[1], {"messages": [SYSTEM, ASKED, ASKED, ANSWER]}]
    assert encode(tmp_path, small, rows, max_length=length) == [
        (ids[:length], labels[:length]),
        None,
    ]


@pytest.mark.parametrize(
    ("name", "row", "params", "message"),
    [
        ("gemma", ROWS[1], {}, "line 1: System role not supported"),
        ("qwen3", ROWS[2], {}, 'rewrites the turns before message 3 .* use loss="last"'),
        ("smollm2", ROWS[0], {"max_length": 5}, "no token with loss is left"),
        ("smollm2", {"messages": [ASKED]}, {}, "no token carries loss"),
        ("smollm2", ROWS[10], {}, "cannot add a string and a list; the content of message"),
        ("smollm2", {"messages": [ASKED, ANSWER | {"content": None}]}, {}, "1 has no content"),
        ("smollm2", {"messages": [ASKED, ANSWER | {"weight": 0.5}]}, {}, "has the weight 0.5"),
        (
            "smollm2",
            {"prompt": [ASKED], "completion": [ANSWER | {"weight": 0}]},
            {},
            "other than 0",
        ),
        ("smollm2", {"conversations": [{"from": "bot", "value": ""}]}, {}, "is from 'bot'"),
    ],
)
def test_a_bad_conversation_fails_its_sample(name, row, params, message, small, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    step = ce.text.chat(str(small), template=str(TEMPLATES / f"{name}.jinja"), **params)
    rows = ce.jsonl(str(tmp_path / "rows.jsonl")).map(step)
    with pytest.raises(ce.SampleError, match=message), rows.loader() as loader:
        list(loader)


def test_a_resumed_run_keeps_its_date(small, oracle, tmp_path):
    (tmp_path / "rows.jsonl").write_text(f"{json.dumps(ROWS[0])}\n" * 4)
    (tmp_path / "date.jinja").write_text("{{ strftime_now('%Y-%m-%d') }}")
    step = ce.text.chat(str(small), template=str(tmp_path / "date.jinja"), loss="all")
    rows = ce.jsonl(str(tmp_path / "rows.jsonl")).map(step)

    def resume(state, **options):
        with rows.loader(format="numpy") as loader:
            if state:
                loader.load_state_dict(state, **options)
            return oracle.decode(next(iter(loader))["tokens"]), loader.state_dict()

    start = datetime.now(timezone.utc)
    today, state = resume(None)
    assert today in {f"{start:%F}", f"{datetime.now(timezone.utc):%F}"}
    # This makes the checkpoint of a run that started on another day.
    _, state = resume(json.loads(json.dumps(state).replace(today, f"{DAY:%F}")), strict=False)
    assert resume(state)[0] == f"{DAY:%F}"
