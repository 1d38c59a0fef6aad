"""Prints classes.json, or with an argument properties.json, by asking the `tokenizers` library."""

import json
import sys
from collections.abc import Callable

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

# Surrogates are no characters, and planes 4 to 13 have none yet.
CHARACTERS = [
    chr(code) for code in [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0x110000)]
]
PROPERTIES = """
    Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co
    Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Khmer Lao Latin
    Myanmar Thai
"""


def ranges(test: Callable[[str], bool]) -> list[list[int]]:
    found: list[list[int]] = []
    for code in map(ord, filter(test, CHARACTERS)):
        if found and found[-1][1] == code - 1:
            found[-1][1] = code
        else:
            found.append([code, code])
    return found


def removed_by(normalizer: normalizers.Normalizer) -> Callable[[str], bool]:
    return lambda c: not normalizer.normalize_str(c)


def matching(pattern: str) -> Callable[[str], bool]:
    return removed_by(normalizers.Replace(Regex(pattern), ""))


def isolated_by(splitter: pre_tokenizers.PreTokenizer) -> Callable[[str], bool]:
    return lambda c: len(splitter.pre_tokenize_str(f"a{c}a")) == 3


def properties() -> dict[str, object]:
    everything = "".join(CHARACTERS)
    patterns = {name: rf"\p{{{name}}}" for name in PROPERTIES.split()}
    patterns |= {escape: escape for escape in (r"\w", r"[\w]", r"\d", r"\s")}
    tables: dict[str, object] = {}
    for name, pattern in patterns.items():
        others = normalizers.Replace(Regex(f"(?:(?!{pattern})[\\s\\S]){{1,999}}"), "")
        tables[name] = ranges(set(others.normalize_str(everything)).__contains__)
    return tables


def classes() -> dict[str, object]:
    nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
    lower = normalizers.Lowercase().normalize_str
    parts = {part for c in CHARACTERS if nfd(c) != c for part in nfd(c)}
    words = Tokenizer(models.WordLevel({"?": 0}, "?"))
    words.add_tokens([AddedToken("ab", single_word=True)])

    def normalizes(c: str) -> bool:
        # These marks have the highest and the lowest combining class.
        moves = any(nfd(pair) != pair for pair in ("\u0345" + c, c + "\u0334"))
        return c in parts or moves or nfkd(c) != c

    tests = {
        "letter": matching(r"\p{L}"),
        "number": matching(r"\p{N}"),
        "space": matching(r"\s"),
        "numeric": isolated_by(pre_tokenizers.Digits()),
        "punctuation": isolated_by(pre_tokenizers.Punctuation()),
        "word": lambda c: 1 not in words.encode("ab" + c).ids,
        "control": removed_by(normalizers.BertNormalizer(True, False, False, False)),
        "nonspacing": removed_by(normalizers.BertNormalizer(False, False, True, False)),
        "mark": removed_by(normalizers.StripAccents()),
        "normalizes": normalizes,
    }
    tables: dict[str, object] = {name: ranges(test) for name, test in tests.items()}
    tables["lower"] = [[ord(c), *map(ord, lower(c))] for c in CHARACTERS if lower(c) != c]
    return tables


def main() -> None:
    tables = properties() if sys.argv[1:] else classes()
    lines = [
        f"{json.dumps(name)}:{json.dumps(rows, separators=(',', ':'))}"
        for name, rows in tables.items()
    ]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
