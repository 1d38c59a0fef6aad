"""Conversations, small models, and what transformers makes of them."""

import json
import random
from pathlib import Path

import cedar_engine as ce

ASKED = {"role": "user", "content": "What colour is the sky?"}
ANSWER = {"role": "assistant", "content": "It is blue."}
SYSTEM = {"role": "system", "content": "Be brief."}
FOLLOW_UP = [
    {"role": "user", "content": "And at night?"},
    {"role": "assistant", "content": "Black."},
]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'Finds <today\'s> "weather" & more,\nin °C.',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "A city.", "enum": ["Köln", "東京"]},
                    "Days": {"type": "integer", "description": "How many.", "default": 3},
                    "hours": {"type": "array", "items": {"type": "number"}, "description": "When."},
                    "area": {
                        "type": "object",
                        "description": "Where.",
                        "properties": {"km": {"type": ["number", "null"], "minimum": 1e-07}},
                        "required": ["km"],
                    },
                },
                "required": ["city"],
            },
        },
    }
]
ARGUMENTS = {
    "city": "Köln's\xa0<old> town",
    "Days": 2,
    "hours": [1, 2.5, 1e22],
    "area": {"km": 3.0, "tags": ["a\u200b", None, True], "grid": [[1, 2], [3, 4]], "rest": {}},
}


def calls(*arguments):
    made = [
        {"type": "function", "id": f"call0000{i}", "function": {"name": "weather", "arguments": a}}
        for i, a in enumerate(arguments)
    ]
    results = [
        {"role": "tool", "name": "weather", "tool_call_id": call["id"], "content": '{"c": 21}'}
        for call in made
    ]
    return [{"role": "assistant", "content": "", "tool_calls": made}, *results]


def said(*texts):
    roles = ["user", "assistant"]
    return [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]


def in_parts(messages):
    return [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in messages]


THOUGHT = {**ANSWER, "reasoning_content": "Light scatters."}
PICTURE = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is it?"}]}
ROWS = [
    {"messages": [ASKED, ANSWER]},
    {"messages": [SYSTEM, ASKED, ANSWER]},
    {"messages": [SYSTEM, ASKED, ANSWER, *FOLLOW_UP, *FOLLOW_UP]},
    {"messages": [ASKED, ANSWER, ASKED]},
    {
        "messages": said(
            "\x1c Straße ΟΔΟΣ e\u0301\u3000", "\n\n 你好 👩‍👩‍👧  12 \x85", "", "<b>ok</b> "
        )
    },
    {"messages": [ASKED, *calls(ARGUMENTS), ANSWER], "tools": TOOLS},
    {"messages": [SYSTEM, ASKED, *calls({"city": "A"}, {}), ANSWER, *FOLLOW_UP], "tools": TOOLS},
    {"messages": [ASKED, *calls('{"city": "A"}'), ANSWER], "tools": json.dumps(TOOLS)},
    {"messages": [ASKED, {**calls({"city": "A"})[0], "content": None}], "tools": TOOLS},
    {"messages": [{**ASKED, "tool_calls": None}, {**ANSWER, "name": None}], "tools": []},
    {"messages": in_parts([SYSTEM, ASKED, ANSWER, *FOLLOW_UP])},
    {"messages": [PICTURE, *in_parts([ANSWER])]},
    {"messages": [ASKED, THOUGHT, ASKED, {**ANSWER, "thinking": "Again."}]},
    {"messages": said("Why?", "<think>\nHm.\n</think>\n\nBecause.", "So?", "<think>a</think>b")},
    {"messages": [ASKED, THOUGHT], "chat_template_kwargs": {"enable_thinking": False}},
    {"messages": [ASKED, ANSWER], "chat_template_kwargs": {"reasoning_effort": "high"}},
    {"messages": [ASKED, ASKED, ANSWER, ANSWER]},
    {"messages": [SYSTEM, ANSWER, ASKED, SYSTEM, ANSWER]},
]


def random_rows(seed, count):
    """Conversations whose texts start and end with what tokens merge across."""
    rng = random.Random(seed)
    parts = [
        *" \n\t.1é中▁",
        "  ",
        "\n\n",
        "e\u0301",
        "the",
        " sky",
        "🫩",
        "<s>",
        "</s>",
        "<|im_end|>",
    ]
    texts = lambda n: ("".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(n))  # noqa: E731
    return [{"messages": said(*texts(2 * rng.randint(1, 3)))} for _ in range(count)]


def arguments_of(row):
    """What TRL passes to apply_chat_template."""
    tools = row.get("tools")
    tools = json.loads(tools) if isinstance(tools, str) else tools
    return {"tools": tools or None, **row.get("chat_template_kwargs", {})}


def encode(folder: Path, model, rows, **params):
    """The tokens and labels of each row, or None where its sample failed."""
    path = folder / f"rows{len(list(folder.iterdir()))}.jsonl"
    path.write_text("".join(json.dumps({"n": n, **row}) + "\n" for n, row in enumerate(rows)))
    pipeline = ce.jsonl(str(path)).map(ce.text.chat(str(model), **params))
    pipeline = pipeline.select(["n", "tokens", "labels"]).on_error("skip", max_fraction=1.0)
    results = [None] * len(rows)
    with pipeline.loader(format="numpy") as loader:
        for sample in loader:
            results[int(sample["n"])] = sample["tokens"].tolist(), sample["labels"].tolist()
    return results


def labelled(ids, mask):
    """What encode gives for ids with this loss mask."""
    return (ids, [i if m else -100 for i, m in zip(ids, mask, strict=True)]) if any(mask) else None
