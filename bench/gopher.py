"""The rules of plugins/library/quality in Python, written for speed."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence

STOP_WORDS = frozenset(["the", "be", "to", "of", "and", "that", "have", "with"])
TOP_NGRAMS = {2: 0.2, 3: 0.18, 4: 0.16}
DUPLICATE_NGRAMS = {5: 0.15, 6: 0.14, 7: 0.13, 8: 0.12, 9: 0.11, 10: 0.1}
PUNCTUATION = frozenset(
    c
    for c in map(chr, range(sys.maxunicode + 1))
    if unicodedata.category(c).startswith(("P", "S", "Cc"))
)
_MARKS = re.compile(r"\.+|.", re.DOTALL)
_PARAGRAPH_END, _LINE_END = re.compile("\n{2,}"), re.compile("\n+")


def tokenize(text: str) -> list[str]:
    tokens: list[str] = []
    for piece in text.split():
        if piece.isalnum() or len(piece) == 1:
            tokens.append(piece)
            continue
        start, end = 0, len(piece)
        while start < end and piece[start] in PUNCTUATION:
            start += 1
        while start < end and piece[end - 1] in PUNCTUATION:
            end -= 1
        if start:
            tokens += _MARKS.findall(piece, 0, start)
        if start < end:
            tokens.append(piece[start:end])
            tokens += _MARKS.findall(piece, end)
    return tokens


def keeps(text: str) -> bool:
    """Applies both sets of rules, which share the tokens."""
    tokens = tokenize(text)
    return _is_prose(text, tokens) and not _repeats(text, tokens)


def _is_prose(text: str, tokens: list[str]) -> bool:
    words = [token for token in tokens if token[0] not in PUNCTUATION]
    if not 50 <= len(words) <= 100_000 or not 3 <= len("".join(words)) / len(words) <= 10:
        return False
    if max(text.count("#"), text.count("...") + text.count("…")) / len(tokens) > 0.1:
        return False
    lines = [line.strip() for line in text.splitlines()]
    if sum(line.startswith(("•", "-")) for line in lines) / len(lines) > 0.9:
        return False
    if sum(line.endswith(("...", "…")) for line in lines) / len(lines) > 0.3:
        return False
    letterless = sum(not any(map(str.isalpha, word)) for word in words if not word.isalpha())
    alphabetic = (len(words) - letterless) / len(tokens)
    return alphabetic >= 0.8 and len(STOP_WORDS.intersection(words)) >= 2


def _repeats(text: str, tokens: list[str]) -> bool:
    for parts in _PARAGRAPH_END.split(text.strip()), _LINE_END.split(text):
        unique = set(parts)
        chars = sum(map(len, parts)) - sum(map(len, unique))
        if (len(parts) - len(unique)) / len(parts) > 0.3 or chars / len(text) > 0.2:
            return True
    shifted = [tokens[i:] for i in range(max(DUPLICATE_NGRAMS))]
    for n, most in TOP_NGRAMS.items():
        ((top, count),) = Counter(zip(*shifted[:n], strict=False)).most_common(1)
        if len(" ".join(top)) * count / len(text) > most:
            return True
        if count == 1:  # No longer run repeats either, and the first of each length is the top one.
            return any(len(" ".join(tokens[:m])) / len(text) > f for m, f in TOP_NGRAMS.items())
    for n, most in DUPLICATE_NGRAMS.items():
        ngrams = list(zip(*shifted[:n], strict=False))
        if len(set(ngrams)) == len(ngrams):
            break
        if _duplicate_chars(ngrams, n) / len(text) > most:
            return True
    return False


def _duplicate_chars(ngrams: Sequence[tuple[str, ...]], n: int) -> int:
    seen, chars, resume = set(), 0, 0
    for i, ngram in enumerate(ngrams):
        if i < resume:
            continue
        if ngram in seen:
            chars, resume = chars + len("".join(ngram)), i + n
        else:
            seen.add(ngram)
    return chars
