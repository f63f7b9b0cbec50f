"""Searching process data for whole words, and for numbers, dates and choices as people type them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import tzinfo
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from processcube_mcp.access.case import Case
from processcube_mcp.catalog.search import fold, stem
from processcube_mcp.forms import MASK
from processcube_mcp.forms.dates import period_in
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.numbers import to_number, without_currency
from processcube_mcp.text import as_text, transliterate

Labels = Mapping[tuple[str, str], str]

_THOUSANDS_MARKS = ("", *".,'’ \N{NO-BREAK SPACE}")
_WORD = re.compile(r"[^\W_]+")
# A file outside the portal's shape is still no text.
_ENCODED = re.compile(r"(data:[^,]{0,100},)?[A-Za-z0-9+/]{120}")


def words(text: str) -> str:
    """Between spaces, so that `in` finds only whole words. Müller and MUELLER are the same."""
    return f" {' '.join(_WORD.findall(transliterate(text).casefold()))} "


@lru_cache(maxsize=4096)
def number_in(text: str) -> int | float | None:
    """None also where it is ambiguous, and for a code such as 0815."""
    with suppress(InvalidValue):
        return None if re.match(r"0\d", text) else to_number(without_currency(text, ""))
    return None


class _Term:
    def __init__(self, text: str, zone: tzinfo) -> None:
        self.text, self.words, self._zone = text, words(text), zone
        bare = text.strip("\"'„“”,;:!?()").removesuffix(".")
        self.period = period_in(bare, zone)
        # A search may take both readings of 1.234.
        readings = (
            [bare, f"{bare}0", re.sub("[.,]", "", bare)] if re.fullmatch(r"-?\d+[.,]\d{3}", bare) else [bare]
        )
        self.numbers = {number for each in readings if (number := number_in(each)) is not None}

    def matches(self, value: Any, its_words: str) -> bool:
        if type(value) in (int, float):
            return value in self.numbers
        if self.words.strip() and self.words in its_words:
            # 574 is not 574,95.
            return not self.numbers or number_in(as_text(value)[:50]) in (None, *self.numbers)
        if self.period and (period := period_in(value, self._zone)):
            return self.period.first <= period.first <= self.period.last
        if not isinstance(value, str):
            return False
        return (
            number_in(value[:50]) in self.numbers
            if self.numbers
            else not self.words.strip() and self.text in value
        )

    def is_in_title(self, title: str) -> bool:
        """German joins words, so that "Rechnungen" has to find "Rechnungsfreigabe"."""
        word = fold(self.words.strip())
        return (word.isalpha() and len(word) > 3 and stem(word) in fold(title)) or (
            bool(word) and self.words in words(title)
        )

    @cached_property
    def sure_part(self) -> str:
        if self.period:
            return ""
        if self.numbers:
            # Marks between thousands come and go.
            parts = {str(abs(int(number)))[-3:] for number in self.numbers}
            return parts.pop() if len(parts) == 1 else ""
        return max(re.split(r"ae|oe|ue|ss|[^a-z0-9]", self.text.lower()), key=_rarity)


class Words:
    """All of them have to be found, each anywhere."""

    def __init__(self, text: str, zone: tzinfo) -> None:
        self.text = text
        terms = [_Term(text, zone)] if period_in(text, zone) else [_Term(each, zone) for each in text.split()]

        def is_unit(at: int) -> bool:
            beside = terms[max(0, at - 1) : at + 2]
            return not without_currency(terms[at].text, "") and any(each.numbers for each in beside)

        # Neither the & in "Meier & Co" nor the EUR in "500 EUR" has to be in the data.
        self._terms = [
            term for at, term in enumerate(terms) if term.words.strip() and not is_unit(at)
        ] or terms

    def is_in(self, data: Any, case: Case, title: str = "") -> bool:
        return _are_in(self._terms, data, case.labels, title)

    def has_part_in(self, part: str, data: Any, labels: Labels) -> bool:
        """Whether the word that gave `sure_part` is in the data. The others may be elsewhere in the case."""
        return any(_are_in([term], data, labels, "") for term in self._terms if term.sure_part == part)

    def sure_part(self, titles: Iterable[str], templates: Iterable[str]) -> str | None:
        """What the JSON text of any matching data holds."""
        title, patterns = " ".join(titles), _own_words(" ".join(templates))

        def is_data(term: _Term) -> bool:
            with_part = (word for word in term.words.split() if term.sure_part in word)
            is_own_word = any(
                word == each or ("*" in each and fnmatchcase(word, each))
                for word in with_part
                for each in patterns
            )
            return not (is_own_word or term.is_in_title(title))

        parts = [term.sure_part for term in self._terms if is_data(term)]
        return max((part for part in parts if len(part) > 1), key=_rarity, default=None)

    def spellings(self, part: str) -> list[str]:
        """A long number whole, with and without marks, since any three digits are in many a file's base64."""
        numbers = next(term.numbers for term in self._terms if term.sure_part == part)
        grouped = sorted({f"{abs(int(number)):,}" for number in numbers if abs(number) >= 1000})
        return [each.replace(",", mark) for each in grouped for mark in _THOUSANDS_MARKS] or [part]


def _own_words(template: str) -> set[str]:
    """Those that are not data alone. A * stands for what is in braces: `RE{number}` gives `re*`."""
    marked = re.sub(r"\$?\{[^{}]*\}", "*", transliterate(template.replace("*", " ")).casefold())
    return set(re.findall(r"(?:[^\W_]|\*)+", marked)) - {"*"}


def _are_in(terms: list[_Term], data: Any, labels: Labels, title: str) -> bool:
    values = [(each, words(as_text(each))) for each in _values(data, "", labels)]
    return all(any(term.matches(*value) for value in values) or term.is_in_title(title) for term in terms)


def _rarity(part: str) -> tuple[bool, bool, int]:
    """Every date in a token has a year."""
    return not re.fullmatch(r"20\d\d|.?.?", part), part.isdigit(), len(part)


def _values(value: Any, key: str, labels: Labels) -> Iterator[Any]:
    """The values alone: a search for "amount" should not find every task with such a key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _values(item, name, labels)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, key, labels)
    elif value is not None and value != MASK and not (isinstance(value, str) and _ENCODED.match(value)):
        yield value
        if labels and (label := labels.get((key, as_text(value)))):
            yield label
