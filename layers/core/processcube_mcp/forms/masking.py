"""Hiding the values of password fields in process data."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from processcube_mcp.forms.files import is_file
from processcube_mcp.forms.spellings import quoted_in
from processcube_mcp.json_values import levels, objects_in
from processcube_mcp.text import as_text

MASK = "********"
# A search for shorter passwords would also match parts of amounts and dates.
_MIN_PASSWORD_CHARACTERS = 4
# The key of a token that is no object.
_WHOLE = "current"
# Starting anew at each escaped quote would take quadratic time.
_JSON_MEMBER = re.compile(r'(?<!\\)("(?:\\.|[^"\\])*")(\s*:\s*)("(?:\\.|[^"\\])*"|-?\d[\d.]*)')

# A text, after the key of the member or list that holds it.
KeyedText = tuple[str, str]


@dataclass(frozen=True, repr=False)
class Past:
    """What all the steps of a case tell of its passwords."""

    passwords: frozenset[str] = frozenset()
    # What a person typed, or was there before any password that it holds.
    # To hide one would give away a password that merely happens to be a word of it.
    originals: Collection[KeyedText] = ()


NO_PAST = Past()


class _WithCopies(frozenset[str]):
    """Password ids, and the keys of copies. A union is a plain set again, which hides all under its keys."""

    copied_keys: frozenset[str]
    # Such as the `url` of a wiki, beside that of a database.
    harmless: frozenset[KeyedText]


def is_hidden(key: str, value: Any, password_ids: frozenset[str]) -> bool:
    if isinstance(password_ids, _WithCopies) and key in password_ids.copied_keys:
        return any((key, text) not in password_ids.harmless for text in texts_of(value))
    return key in password_ids


def keyed(token: Any) -> dict[str, Any]:
    """A token may also be a bare text or list, which needs a key to be hidden by."""
    return token if isinstance(token, dict) else {_WHOLE: token}


def masked_token(token: Any, password_ids: frozenset[str]) -> Any:
    shown = masked(keyed(token), password_ids)
    return shown if isinstance(token, dict) else token and shown[_WHOLE]


def masked(value: Any, password_ids: frozenset[str]) -> Any:
    if not password_ids:
        return value
    if isinstance(value, dict):
        return {
            key: MASK if is_hidden(key, item, password_ids) else masked(item, password_ids)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [masked(item, password_ids) for item in value]
    return _masked_json(value, password_ids) if isinstance(value, str) else value


def _masked_json(text: str, password_ids: frozenset[str]) -> str:
    """For a text that holds data as `JSON.stringify` writes it."""
    if not any(f'"{key}"' in text for key in password_ids):
        return text
    written = (value for key, _, value in _JSON_MEMBER.findall(text) if key[1:-1] in password_ids)
    copies = {value for value in written if len(value.strip('"')) >= _MIN_PASSWORD_CHARACTERS}

    def hide(member: re.Match[str]) -> str:
        key, colon, value = member.groups()
        return f'{key}{colon}"{MASK}"' if key[1:-1] in password_ids or value in copies else member[0]

    return _JSON_MEMBER.sub(hide, text)


def passwords_in(data: Any, password_ids: frozenset[str]) -> set[str]:
    objects = objects_in(data, limit=None) if password_ids else ()
    values = (
        each[key]
        for each in objects
        for key in password_ids
        if key in each and is_hidden(key, each[key], password_ids)
    )
    texts = (as_text(value) for value in values if not isinstance(value, bool))
    return {text for text in texts if len(text) >= _MIN_PASSWORD_CHARACTERS}


def with_copied_keys(
    password_ids: frozenset[str], data: Any, past: Past = NO_PAST, typed: Any = None
) -> frozenset[str]:
    """The ids, and the keys of *copies*: the texts that quote one of the data's or the past's passwords.

    A copy is hidden whole, since a mask within a known text would give the password away.
    In `typed`, a person's answers, only a password among those answers makes a copy.
    """
    beside, own = passwords_in(data, password_ids), passwords_in(typed, password_ids)
    if not (beside or own or past.passwords):
        return password_ids
    texts, answers = shown_texts(data, password_ids), shown_texts(typed, password_ids)
    made = [each for each in texts if each not in past.originals]
    copies = quoting(texts, beside) | quoting(made, past.passwords - beside) | quoting(answers, own)
    keys = frozenset(key for key, _ in copies)
    answers = {each for each in answers if each[0] in keys}
    # An answer under a copy's key may be that copy, edited.
    answers -= quoting(answers, past.passwords | beside)
    hidden = _WithCopies(password_ids | keys)
    hidden.copied_keys = keys
    hidden.harmless = frozenset(each for each in (texts | answers) - copies if each[0] in keys)
    return hidden


def masked_alone(data: Any, password_ids: frozenset[str]) -> Any:
    """For data that is shown with none beside it, such as a payload."""
    return masked_token(data, with_copied_keys(password_ids, keyed(data)))


def quoting(texts: Collection[KeyedText], passwords: Collection[str]) -> set[KeyedText]:
    """Those that give a password away. One search mostly tells that none does; else each half gets one."""
    listed = list(texts)
    if not (listed and passwords and (quoted := quoted_in("\0".join(text for _, text in listed), passwords))):
        return set()
    half = len(listed) // 2
    return quoting(listed[:half], quoted) | quoting(listed[half:], quoted) if half else set(listed)


def shown_texts(data: Any, password_ids: frozenset[str]) -> set[KeyedText]:
    """Each text that `masked` would show, except a file's content."""
    return {
        (key, masked(text, password_ids))
        for each in objects_in(data, limit=None)
        for key, value in each.items()
        if key not in password_ids and not (key == "data" and is_file(each))
        for text in texts_of(value)
    }


def texts_of(value: Any) -> Iterator[str]:
    """A text or whole number itself, or those of a list and its lists, which have no key of their own."""
    items = [value]
    while items:
        if isinstance(item := items.pop(), list):
            items += item
        elif type(item) in (str, int):
            yield str(item)


def holds_mask(value: Any) -> bool:
    """Whether the mask stands where `masked` may have put it."""
    texts = (item for level in levels(value, limit=None) for item in level if isinstance(item, str))
    return any(text == MASK or f'"{MASK}"' in text for text in texts)
