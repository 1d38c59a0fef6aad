"""The plugins of plugins/library for text, pulled from a registry and held to outside libraries."""

import os
import random
import re
from pathlib import Path

import pytest
from datatrove.data import Document
from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter
from datatrove.pipeline.filters import gopher_quality_filter as quality_module
from datatrove.utils.word_tokenizers import WordTokenizer
from stdnum import luhn

import cedar_engine as ce
from bench import gopher, personal_data

pytestmark = pytest.mark.usefixtures("engine")

REASONS = {
    "gopher_short_doc": "min_words",
    "gopher_long_doc": "max_words",
    "gopher_below_avg_threshold": "min_mean_word_length",
    "gopher_above_avg_threshold": "max_mean_word_length",
    "gopher_too_many_hashes": "max_hash_ratio",
    "gopher_too_many_ellipsis": "max_ellipsis_ratio",
    "gopher_too_many_bullets": "max_bullet_lines",
    "gopher_too_many_end_ellipsis": "max_ellipsis_lines",
    "gopher_below_alpha_threshold": "min_alphabetic_tokens",
    "gopher_enough_stop_words": "min_stop_words",
    "empty": "empty",
    "dup_para_frac": "max_duplicate_paragraphs",
    "dup_para_char_frac": "max_duplicate_paragraph_chars",
    "dup_line_frac": "max_duplicate_lines",
    "dup_line_char_frac": "max_duplicate_line_chars",
    **{f"top_{n}_gram": "max_top_ngram_chars" for n in range(2, 5)},
    **{f"duplicated_{n}_n_grams": "max_duplicate_ngram_chars" for n in range(5, 11)},
}
WORDS = [
    "the be to of and that have with river stone lantern, winter. (harbour) don't well-known 1914",
    "Паром уходит и прибывает «утром», größer ΟΔΥΣΣΕΎΣ السلام، नमस्ते। สวัสดี 渡船早上出发。 한국어",
    "# #tag ... wait.... … a…b 3.5% €9 😀"
    " e\u0301 \u0301 👩\u200d🔬 \ufeffx \x00 a\x7f Ⅷ ² \U00010400 '' ¨é",
    "a I of to",
    "internationalization internationalisation Donaudampfschifffahrt the of",
]
GAPS = [
    "\n",
    "\n\n",
    "\n\n\n",
    "\r\n",
    "\r",
    "\x0b",
    "\x1c",
    "\x1f",
    "\x85",
    "\u2028",
    "\u3000",
    "\xa0",
]


class Tokenizer(WordTokenizer):
    word_tokenize = sent_tokenize = span_tokenize = staticmethod(gopher.tokenize)


@pytest.fixture(autouse=True)
def registry(library, monkeypatch):
    monkeypatch.setenv("CEDAR_REGISTRY_DIR", str(library))


def apply(texts, *steps):
    with ce.from_table({"text": texts}).map(*steps).batch(256).loader() as loader:
        batches = list(loader)
    return {name: [value for batch in batches for value in batch[name]] for name in batches[0]}


def made_up(rng):
    pools = [pool.split(" ") for pool in WORDS]
    weights = [rng.random() ** 4 * weight for weight in (8, 1, 1, 2, 2)]
    start, end = rng.choice(["", "", "", "• ", " -"]), rng.choice(["", "", "", "", "... ", "…"])
    gaps, lines = rng.sample(GAPS, 2), []
    for _ in range(rng.randrange(14)):
        if lines and rng.random() < 0.15:
            lines.append(rng.choice(["", "so "]) + rng.choice(lines))
        else:
            words = (rng.choice(p) for p in rng.choices(pools, weights, k=rng.randrange(30)))
            lines.append(start + " ".join(words) + end)
    return "".join(line + rng.choice(gaps) for line in lines)[: rng.choice([None, -1])]


@pytest.fixture(scope="module")
def texts(repo):
    rng = random.Random(0)
    real = [page.read_text()[:3000] for page in sorted(repo.glob("docs/**/*.md"))]
    wikitext = Path(os.environ.get("CEDAR_TEST_DATA", ""), "text/wikitext-2-valid.txt")
    if wikitext.exists():
        real += wikitext.read_text().split(" = \n")[:100]
    edges = [
        "",
        " ",
        "\n",
        "a",
        "...",
        "a " * 60,
        "#tag " * 60,
        "a...b " * 60,
        "the river " * 30,
        "a\n\nb\n\nb\n\nb",
    ]
    return real + edges + [made_up(rng) for _ in range(800)]


def reasons(rules, texts):
    results = (rules.filter(Document(text, "")) for text in texts)
    return ["" if result is True else REASONS[result[1]] for result in results]


def test_the_filters_give_datatroves_reasons(texts, monkeypatch):
    monkeypatch.setattr(quality_module, "PUNCTUATION_SET", gopher.PUNCTUATION)
    plugin, language = ce.plugin("cedar/quality:^1"), Tokenizer()
    got = apply(texts, plugin.quality_reason(max_words=400), plugin.repetition_reason())
    quality = GopherQualityFilter(max_doc_words=400, language=language)
    assert got["quality_reason"] == reasons(quality, texts)
    assert got["repetition_reason"] == reasons(GopherRepetitionFilter(language=language), texts)
    assert {*got["quality_reason"], *got["repetition_reason"]} == {"", *REASONS.values()}


def test_the_filters_keep_what_the_benchmarks_python_keeps(texts):
    plugin = ce.plugin("cedar/quality:^1")
    kept = apply(texts, plugin.gopher_quality(), plugin.gopher_repetition())["text"]
    assert kept == [*filter(gopher.keeps, texts)]
    assert len(kept) > 20


def test_redaction_replaces_what_the_libraries_make_and_nothing_around_it():
    rng, phones = random.Random(0), personal_data.phones()
    american = [personal_data.national(n) for n in phones if n.country_code == 1]
    values = {
        "<EMAIL>": personal_data.emails(),
        "<CARD>": [*personal_data.cards(rng)],
        "<PHONE>": american + [f(n) for n in phones for f in personal_data.INTERNATIONAL_FORMS],
    }
    cases = [
        (sentence.format(value), sentence.format(mark))
        for mark in values
        for value in values[mark]
        for sentence in rng.sample(personal_data.SENTENCES, 2)
    ]
    got = apply([text for text, _ in cases], ce.plugin("cedar/redact:^1").redact())["text"]
    assert [(text, a) for (text, b), a in zip(cases, got, strict=True) if a != b] == []


def test_a_card_needs_its_check_digit():
    rng = random.Random(0)
    numbers = [f"4{rng.randrange(10**15):015}" for _ in range(500)]
    got = apply(numbers, ce.plugin("cedar/redact:^1").redact())["text"]
    assert got == ["<CARD>" if luhn.is_valid(number) else number for number in numbers]


def test_redaction_only_ever_replaces_parts_of_any_text():
    rng = random.Random(0)
    parts = [*"0123456789" * 3, *" -./()+@[]x\n", "[at]", " [dot] ", "ab", "tel ", "%40", "é", "😀"]
    texts = ["".join(rng.choices(parts, k=rng.randrange(60))) for _ in range(2000)]
    texts += [part * 5000 for part in ("1", "1 ", "a@", "a.", "@a.1", " [at] ")]
    step = ce.plugin("cedar/redact:^1").redact(email="|", phone="|", card="|")
    for text, got in zip(texts, apply(texts, step)["text"], strict=True):
        assert got == text or re.fullmatch(".+".join(map(re.escape, got.split("|"))), text), text


@pytest.mark.parametrize(("word", "name"), [("gopher", "quality"), ("phone", "redact")])
def test_search_finds_a_plugin_with_its_readme(cli, word, name):
    assert f"cedar/{name}" in cli("plugin", "search", word).stdout
    assert f"cedar/{name}:^1" in cli("plugin", "inspect", f"cedar/{name}:^1", "--readme").stdout
