"""Ranked search for processes, blind to case and to how umlauts are spelled."""

import re
from collections.abc import Iterable
from functools import lru_cache

from processcube_mcp.catalog.entry import Entry
from processcube_mcp.text import split_camel_case, without_accents

MAX_WORDS = 12
_WORD = re.compile(r"[^\W_]+")


def fold(text: str) -> str:
    """Prüfung, Pruefung and PRUFUNG all give prufung."""
    return without_accents(text.casefold()).replace("ae", "a").replace("oe", "o").replace("ue", "u")


def stem(word: str) -> str:
    """Strips a word's ending, so that "Rechnungen" finds "Rechnungsfreigabe"."""
    return word[:-2] if len(word) > 5 and word.isalpha() else word


def ranked(entries: Iterable[Entry], text: str) -> list[Entry]:
    """Returns the processes that match at least one word, the best first."""
    words = list(dict.fromkeys(_words(text).split()))[:MAX_WORDS]
    whole = _words(text)
    scored = [(score, entry) for entry in entries if (score := _score(entry, words, whole))]
    return [entry for _, entry in sorted(scored, key=lambda pair: -pair[0])]


def _score(entry: Entry, words: list[str], whole: str) -> float:
    row = entry.row
    process_id, name, about = _searchable(row.id, row.name, row.summary, row.keywords)
    title = process_id + name
    score = sum(max(3 * _match(word, title), _match(word, about)) for word in words)
    return score + 100 if words and whole in (process_id, name) else score


def _match(word: str, text: str) -> float:
    if f" {word} " in text:
        return 3
    if len(word) > 2 and word in text:
        return 2
    return 1 if len(word) > 5 and stem(word) in text else 0


@lru_cache(maxsize=50_000)
def _searchable(process_id: str, name: str, summary: str, keywords: str) -> tuple[str, str, str]:
    return _words(process_id), _words(name), _words(f"{summary} {keywords}")


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(fold(split_camel_case(text))))} "
