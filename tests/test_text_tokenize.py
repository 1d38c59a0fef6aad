"""text.tokenize against the `tokenizers` library, on published files and on ones trained here."""

import functools
import json
import random
from pathlib import Path

import pytest
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers.convert_slow_tokenizer import TikTokenConverter, bytes_to_unicode
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS
from transformers.tokenization_utils_base import generate_merges

import cedar_engine as ce

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
T5 = "google-t5/t5-small"
SUFFIXES = "'s|'t|'re|'ve|'m|'ll|'d"
LLAMA3 = (
    rf"(?i:{SUFFIXES})|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CLIP = rf"<\|startoftext\|>|<\|endoftext\|>|{SUFFIXES}|[\p{{L}}]+|[\p{{N}}]|[^\s\p{{L}}\p{{N}}]+"
PARTS = [
    *" \t\n\r\x00\x01\x0b\x0c\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u2028\u3000\u200b\ufeff\ufffd",
    *"'''....,,--!?_#$<>[]|@`{07²½Ⅷ٣aAzZsStTdDmſİßẞΣςǅÅ\u212bﬁ™…é▁中文，。ｶﾞ한글жЖक्षि",  # noqa: RUF001
    *"\u0301\u0323\u0308\u0345\u0334\u1112\u1161\u11ab\u200d\ufe0f\u0600\U0002b820\U0001e944",
    *["  ", "   ", " ", " ", " ", "\r\n", "\n\n", "'ll", "'RE", "'Ve", "12345", "......", "the"],
    *["👩‍👩‍👧", "🇫🇷", "👍🏽", "🫩", "internationalization", "Привет", "##ing", "<0x41>"],
    *["<|endoftext|>", "<|startoftext|>", "<|en|>", "<|0.02|>", "[MASK]", "[mask]", "<mask>"],
    *["<s>", "</s>", "<unk>", "<extra_id_1>", "<extra_id_10>", "<left>", "<right>", "Solo", "solo"],
]


@functools.cache
def published(name):
    return Path(hf_hub_download(name, "tokenizer.json"))


@pytest.fixture(scope="module")
def prose(real_data, repo):
    files = [real_data / "text/wikitext-2-valid.txt"] if real_data else repo.glob("docs/**/*.md")
    return [line for file in sorted(files) for line in file.read_text().splitlines()][:1500]


@pytest.fixture(scope="module")
def nasty():
    rng = random.Random(0)
    texts = ["".join(rng.choices(PARTS, k=rng.randint(1, 24))) for _ in range(2500)]
    runs = [part * n for part in " \n.-a7é中\u0301" for n in (2, 7, 16, 33, 101, 300)]
    return ["", *PARTS, *texts, *runs, "a" + "\u0301\u0323" * 40]


@pytest.fixture
def tokenize(engine, tmp_path):
    def run(path, texts, **params):
        rows = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        step = ce.text.tokenize(str(path), **params)
        pipeline = ce.jsonl(str(rows)).map(step).batch(512, fields={"tokens": "list"})
        with pipeline.loader(format="numpy") as loader:
            return [ids.tolist() for batch in loader for ids in batch["tokens"]]

    return run


def assert_same(ours, oracle, texts):
    theirs = [encoding.ids for encoding in oracle.encode_batch_fast(texts)]
    wrong = [row for row in zip(texts, ours, theirs, strict=True) if row[1] != row[2]]
    assert not wrong, f"{len(wrong)} differ, such as {min(wrong, key=lambda row: len(row[0]))!a}"


@pytest.mark.parametrize(
    "name",
    [
        GPT2,
        BERT,
        T5,
        "openai/whisper-tiny",
        "FacebookAI/roberta-base",
        "sentence-transformers/all-MiniLM-L6-v2",  # Its file truncates and pads.
        pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.slow),
    ],
)
def test_published(name, tokenize, prose, nasty):
    path, texts = published(name), prose + nasty
    oracle = Tokenizer.from_file(str(path))
    oracle.no_truncation()
    oracle.no_padding()
    assert_same(tokenize(path, texts), oracle, texts)


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_files_truncation_and_padding_are_off_as_in_transformers(side, tokenize, nasty, tmp_path):
    saved, path, texts = Tokenizer.from_file(str(published(BERT))), tmp_path / "t.json", nasty[:400]
    saved.enable_truncation(5, direction=side)
    saved.enable_padding(direction=side, length=6, pad_to_multiple_of=8)
    saved.save(str(path))
    oracle = transformers.PreTrainedTokenizerFast(tokenizer_file=str(path))
    assert tokenize(path, texts) == oracle(texts)["input_ids"]
    asked = oracle(texts, truncation=True, padding="max_length", max_length=9)
    assert tokenize(path, texts, max_length=9, pad_to=9) == asked["input_ids"]


@pytest.mark.parametrize("name", [BERT, T5, GPT2, "FacebookAI/roberta-base"])
def test_pairs(name, engine, prose, nasty, tmp_path):
    oracle = Tokenizer.from_file(str(published(name)))
    pairs = list(zip(nasty[:300], nasty[300:500] + prose[:100], strict=True))
    rows = [json.dumps({"text": text, "answer": answer}) for text, answer in pairs]
    (tmp_path / "pairs.jsonl").write_text("\n".join(rows))
    table = ce.jsonl(tmp_path / "pairs.jsonl")
    for special, most, side in (True, 0, "right"), (True, 13, "right"), (False, 9, "left"):
        params = {"special_tokens": special, "max_length": most, "truncate": side}
        if most:
            oracle.enable_truncation(most, direction=side)
            oracle.enable_padding(length=most, pad_id=7)
            params |= {"pad_to": most, "pad_token": oracle.id_to_token(7)}
        step = ce.text.tokenize(published(name), pair="answer", **params)
        lists = {"tokens": "list", "token_type_ids": "list"}
        with table.map(step).batch(300, fields=lists).loader() as loader:
            (batch,) = loader
        wanted = [oracle.encode(*pair, add_special_tokens=special) for pair in pairs]
        assert [ids.tolist() for ids in batch["tokens"]] == [e.ids for e in wanted]
        assert [ids.tolist() for ids in batch["token_type_ids"]] == [e.type_ids for e in wanted]


@functools.cache
def real_tokens():
    """Whisper's 50,257 tokens of many languages, as bytes and by rank."""
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    vocab = json.loads(published("openai/whisper-tiny").read_text())["model"]["vocab"]
    return [bytes(map(byte_of.get, token)) for token in sorted(vocab, key=vocab.get)[:50257]]


def ranked(tokens):
    return {token: rank for rank, token in enumerate(dict.fromkeys(tokens))}


def llama2_of_transformers_5():
    """As in Llama 2, runs of spaces are tokens, and rare characters fall back to bytes."""
    words = [token.decode(errors="ignore").replace(" ", "▁") for token in real_tokens()]
    words = ["▁" * n for n in range(1, 17)] + [word for word in words if word.isprintable()]
    letters = sorted({letter for word in words for letter in word})
    fixed = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocab = ranked([*fixed, *filter(None, words), *letters])
    llama = transformers.LlamaTokenizer(vocab, generate_merges(vocab), add_bos_token=True)
    return llama.backend_tokenizer


def llama2():
    """Earlier versions, and so the published files, mark spaces in the normalizer."""
    tokenizer = llama2_of_transformers_5()
    tokenizer.normalizer, tokenizer.pre_tokenizer = norm.Sequence(SCHEMES["llama2"][0]), None
    return tokenizer


def llama3():
    converter = TikTokenConverter(extra_special_tokens=["<s>", "<|endoftext|>"])
    converter.load_tiktoken_bpe = lambda _: ranked(real_tokens())
    tokenizer = converter.converted()
    start = [("<s>", tokenizer.token_to_id("<s>"))]
    template = processors.TemplateProcessing("<s> $A", special_tokens=start)
    tokenizer.post_processor = processors.Sequence([tokenizer.post_processor, template])
    return tokenizer


def clip():
    """A token that started a word now ends one too."""
    letters = bytes_to_unicode()
    tokens = [*letters.values(), *(letter + "</w>" for letter in letters.values())]
    for token in real_tokens():
        if word := "".join(map(letters.get, token.lower().strip())):
            tokens += [word, word + "</w>"] if token.startswith(b" ") else [word]
    vocab = ranked([*tokens, "<|startoftext|>", "<|endoftext|>"])
    return transformers.CLIPTokenizer(vocab, generate_merges(vocab)).backend_tokenizer


@pytest.mark.parametrize("convert", [llama2, llama2_of_transformers_5, llama3, clip])
def test_converted_by_transformers(convert, tokenize, prose, nasty, tmp_path):
    """These models' own files are gated or not mirrored, so their schemes get other real tokens."""
    oracle, path, texts = convert(), tmp_path / "tokenizer.json", prose[:500] + nasty
    oracle.save(str(path), pretty=False)
    assert oracle.get_vocab_size() > 32000
    assert len(oracle.encode("the international language").ids) <= 6
    assert_same(tokenize(path, texts), oracle, texts)


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
def test_characters_of_all_scripts(name, tokenize):
    codes = [*range(0x3400), *range(0xA000, 0xAD00), *range(0xF900, 0x12000)]
    codes += [*range(0x16000, 0x17000), *range(0x1D000, 0x20000)]
    texts = ["".join(f"a{chr(c)}b" for c in codes[i : i + 16]) for i in range(0, len(codes), 16)]
    path = published(name)
    assert_same(tokenize(path, texts), Tokenizer.from_file(str(path)), texts)


def bytes_after(pattern, behavior="isolated", invert=False, use_regex=False):
    split = pre.Split(Regex(pattern), behavior, invert)
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=use_regex)])


def assert_same_pieces(tokenize, path, splitter, texts):
    """Each of the library's pieces is a token, so any other piece has another id."""
    pieces = {piece for text in texts for piece, _ in splitter.pre_tokenize_str(text)}
    oracle = Tokenizer(models.WordLevel(ranked(["<no piece>", *sorted(pieces)]), "<no piece>"))
    oracle.pre_tokenizer = splitter
    oracle.save(str(path))
    assert_same(tokenize(path, texts), oracle, texts)


PATTERNS = [
    *sorted(set(GGUF_PRE_TOKENIZER_SPLITS.values())),
    f"(?:{GGUF_PRE_TOKENIZER_SPLITS['gpt-4o']})",  # not the text that has a matcher of its own
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*",
    r"\p{Han}+|[\p{Lu}\p{Lo}&&[^\p{Han}]]+",
    r" ?[^(\s|[.,!?…。])]+",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\s++$",
    r"\w+|[^\w\s]+",
]


@pytest.mark.parametrize("pattern", PATTERNS, ids=range(len(PATTERNS)))
def test_split_patterns(pattern, tokenize, nasty, tmp_path):
    rng = random.Random(0)
    codes = [*range(0x3400), *range(0x10000, 0x12000), *range(0x1C000, 0x20000)]
    texts = ["".join(f"A{chr(c)}b" for c in codes[i : i + 16]) for i in range(0, len(codes), 16)]
    texts += ["".join(rng.choices("aAǅʰ中\u0301's/\n 1", k=12)) for _ in range(2000)]
    splitter = pre.Split(Regex(pattern), "isolated")
    assert_same_pieces(tokenize, tmp_path / "t.json", splitter, nasty + texts)


def random_pattern(rng, depth=0):
    items = [
        *"aSk'",
        *(f"\\{name}" for name in [*".nsSdwW", "x41", "u4e2d", "p{L}", "P{L}", "p{S}"]),
    ]

    def term():
        kind = rng.randrange(8)
        if kind == 0 and depth < 2:
            start = rng.choice(["(", "(?:", "(?i:", "(?>", "(?=", "(?!"])
            return f"{start}{random_pattern(rng, depth + 1)})"
        if kind == 1:
            return rng.choice(["^", "$", "(?<=a)", r"(?<!\s)"])
        listed = rng.choices([*items, "a-z", "[^a]", r"&&\S"], k=rng.randint(1, 3))
        atom = (
            f"[{rng.choice(['', '^'])}{''.join(listed)}]" if kind < 4 else rng.choice([*items, "."])
        )
        return atom + rng.choice(["", "", "", "+", "+?", "++", "?", "*", "{2}", "{1,2}", "{1,2}?"])

    return "|".join("".join(term() for _ in range(rng.randint(1, 3))) for _ in range(2))


@pytest.mark.parametrize("count", [20, pytest.param(400, marks=pytest.mark.slow)])
def test_any_pattern_is_exact_or_refused(count, tokenize, tmp_path):
    rng, refused = random.Random(count), 0
    texts = ["".join(rng.choices("aaAsS\u017fkK\u212a'.\n  1²中€", k=14)) for _ in range(60)]
    behaviors = ["isolated", "removed", "contiguous", "merged_with_next", "merged_with_previous"]
    for _ in range(count):
        pattern = random_pattern(rng)
        splitter = pre.Split(Regex(pattern), rng.choice(behaviors), rng.random() < 0.2)
        try:
            assert_same_pieces(tokenize, tmp_path / "t.json", splitter, texts)
        except ce.PipelineError as error:
            assert "can match an empty text" in str(error) or "(?i:" in pattern
            refused += 1
        except AssertionError as error:
            raise AssertionError(pattern) from error
    assert refused < 0.7 * count


FALLBACK = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
UNKNOWN = {"unk_token": "<unk>"}
# Each has a normalizer, a pre-tokenizer, and the settings of a BPE model or else another model.
SCHEMES = {
    "llama2": ([norm.Prepend("▁"), norm.Replace(" ", "▁")], None, FALLBACK),
    "mistral": ([], pre.Metaspace(prepend_scheme="first", split=False), FALLBACK),
    "llama3": ([], bytes_after(LLAMA3), {"ignore_merges": True}),
    "qwen2": ([norm.NFC()], bytes_after(LLAMA3.replace("{1,3}", "")), {}),
    "clip": (
        [norm.NFC(), norm.Replace(Regex(r"\s+"), " "), norm.Lowercase()],
        bytes_after(CLIP, "removed", invert=True, use_regex=True),
        {"end_of_word_suffix": "</w>", **UNKNOWN},
    ),
    "digits": ([norm.NFKC()], pre.Sequence([pre.Digits(True), pre.ByteLevel()]), {}),
    "affixes": (
        [norm.NFKD(), norm.StripAccents(), norm.Strip()],
        pre.Sequence([pre.Digits(), pre.Punctuation("merged_with_previous")]),
        {"continuing_subword_prefix": "##", **UNKNOWN},
    ),
    "delimiters": (
        [norm.Replace(Regex(" {2,}"), " ")],
        pre.Sequence([pre.Split(" ", "merged_with_next"), pre.CharDelimiterSplit("e")]),
        {},
    ),
    "words": ([norm.NFD()], pre.Whitespace(), "WordLevel"),
    "unigram": ([], pre.Metaspace(prepend_scheme="never"), "Unigram"),
}


def train(scheme, texts):
    normalizers, splitter, model = SCHEMES[scheme]
    options = {"vocab_size": 1500, "show_progress": False, "special_tokens": ["<unk>", "<s>"]}
    if model == "WordLevel":
        tokenizer, trainer = Tokenizer(models.WordLevel(**UNKNOWN)), trainers.WordLevelTrainer
    elif model == "Unigram":
        tokenizer, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer
        options |= UNKNOWN
    else:
        tokenizer, trainer = Tokenizer(models.BPE(**model)), trainers.BpeTrainer
        options |= {key: value for key, value in model.items() if key.endswith("fix")}
    if fallback := model in (FALLBACK, "Unigram"):
        options["special_tokens"] += [f"<0x{byte:02X}>" for byte in range(256)]
    tokenizer.normalizer = norm.Sequence(normalizers)
    # As in the real ones, no token of llama2 spans words. Those of mistral here do.
    tokenizer.pre_tokenizer = splitter or pre.Split("▁", "merged_with_next")
    tokenizer.train_from_iterator(texts, trainer(**options))
    file = json.loads(tokenizer.to_str())
    file["added_tokens"], file["model"]["byte_fallback"] = file["added_tokens"][:2], fallback
    file["pre_tokenizer"] = splitter and file["pre_tokenizer"]
    return Tokenizer.from_str(json.dumps(file))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_trained(scheme, tokenize, prose, nasty, tmp_path):
    trained = train(scheme, prose[:100] + nasty[150:300:3])
    trained.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<right>", rstrip=True),
            AddedToken("Solo", single_word=True),
        ]
    )
    trained.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    path, texts = tmp_path / "tokenizer.json", prose[:300] + nasty
    trained.save(str(path))
    assert_same(tokenize(path, texts), Tokenizer.from_file(str(path)), texts)


@pytest.mark.parametrize(("side", "dtype"), [("right", "int32"), ("left", "uint16")])
def test_truncation_and_padding(side, dtype, tokenize, nasty):
    oracle = Tokenizer.from_file(str(published(BERT)))
    oracle.enable_truncation(12, direction=side)
    oracle.enable_padding(length=12)
    params = {"max_length": 12, "truncate": side, "pad_to": 12, "pad_token": "[PAD]"}
    assert_same(tokenize(published(BERT), nasty, dtype=dtype, **params), oracle, nasty)
