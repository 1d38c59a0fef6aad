"""Addresses and numbers as people write them, made and checked by outside libraries."""

import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import phonenumbers
from email_validator import EmailNotValidError, validate_email
from phonenumbers import PhoneNumber, PhoneNumberFormat, PhoneNumberType
from stdnum import luhn

# The first digits and the groups' sizes, for each large network.
CARDS = [
    *[(start, (4, 4, 4, 4)) for start in ("4", "51", "55", "2221", "2720", "6011", "3528", "62")],
    *[("34", (4, 6, 5)), ("37", (4, 6, 5)), ("36", (4, 6, 4)), ("4", (4, 4, 4, 1))],
    *[("62", (4, 4, 4, 4, 3)), ("62", (6, 13)), ("2200", (4, 4, 4, 4)), ("6759", (4, 4, 4, 4, 2))],
]
NAMES = ["jane", "J.Doe", "o'neil", "a_b-c", "jo+news", "josé", "иван", "4155550132", "x", "r&d"]
DOMAINS = ["example.com", "Mail.Example.CO.UK", "a-1.io", "bücher.de", "пример.рф", "163.com"]
DOMAINS += ["xn--e1afmkfd.xn--p1ai", "cs.example.museum"]
# None has a word that announces a phone number.
SENTENCES = ["{}", "It is {}.", "({})", 'See "{}", please', "A:\t{}\nB", "<b>{}</b>", "是{}。"]

_EMAIL = re.compile(r"[\w.+%'&-]+@[\w-]+(?:\.[\w-]+)+")
_CARD = re.compile(r"\b\d(?:[ -]?\d){12,18}\b")


def emails() -> list[str]:
    made = [f"{name}@{domain}" for name in NAMES for domain in DOMAINS]
    return [validate_email(address, check_deliverability=False).original for address in made]


def cards(rng: random.Random) -> Iterator[str]:
    for start, sizes in CARDS:
        for separator in "", " ", "-", " - ", "\N{NO-BREAK SPACE}":
            body = start + "".join(rng.choices("0123456789", k=sum(sizes) - len(start) - 1))
            digits = iter(body + luhn.calc_check_digit(body))
            yield separator.join("".join(next(digits) for _ in range(size)) for size in sizes)


def phones() -> list[PhoneNumber]:
    """Returns libphonenumber's example of a fixed line and of a mobile in each region."""
    kinds = PhoneNumberType.FIXED_LINE, PhoneNumberType.MOBILE
    regions = sorted(phonenumbers.SUPPORTED_REGIONS)
    found = (phonenumbers.example_number_for_type(r, kind) for r in regions for kind in kinds)
    return [number for number in found if number]


def international(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.INTERNATIONAL)


def national(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL)


INTERNATIONAL_FORMS: list[Callable[[PhoneNumber], str]] = [
    international,
    lambda number: phonenumbers.format_number(number, PhoneNumberFormat.E164),
    lambda number: international(number).replace(" ", "-"),
    lambda number: international(number).replace(" ", " (0)", 1),
    lambda number: "(" + international(number).replace(" ", ") ", 1),
]


def redact(text: str) -> str:
    """Does the plugin's work with the libraries, for numbers as they are dialled in the US."""
    if "@" in text:
        text = _EMAIL.sub(_hide_email, text)
    text = _CARD.sub(lambda m: "<CARD>" if luhn.is_valid(re.sub(r"\D", "", m[0])) else m[0], text)
    for match in reversed(list(phonenumbers.PhoneNumberMatcher(text, "US"))):
        text = f"{text[: match.start]}<PHONE>{text[match.end :]}"
    return text


def _hide_email(match: re.Match[str]) -> str:
    with suppress(EmailNotValidError):
        validate_email(match[0], check_deliverability=False)
        return "<EMAIL>"
    return match[0]
