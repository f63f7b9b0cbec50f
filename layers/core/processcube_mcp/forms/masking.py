"""Hiding the values of password fields in process data."""

import re
from collections import defaultdict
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


@dataclass(frozen=True, repr=False)
class Past:
    """What all the steps of a case tell of its passwords."""

    passwords: frozenset[str] = frozenset()
    # The keys and texts that a person typed, or that were there before any password that they hold.
    # To hide one would give away a password that merely happens to be a word of it.
    originals: Collection[tuple[str, str]] = ()


NO_PAST = Past()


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
            key: MASK if key in password_ids else masked(item, password_ids) for key, item in value.items()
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
    texts = (as_text(each.get(key)) for each in objects for key in password_ids)
    return {text for text in texts if len(text) >= _MIN_PASSWORD_CHARACTERS}


def with_copied_keys(password_ids: frozenset[str], data: Any, past: Past = NO_PAST) -> frozenset[str]:
    """The ids, and the keys of the texts into which a script has written one of the data's or past passwords.

    Such a text is hidden whole, since a mask within a known text would give the password away.
    """
    if not ((beside := passwords_in(data, password_ids)) or past.passwords):
        return password_ids
    texts = set(other_texts(data, password_ids))
    made = {each for each in texts if each not in past.originals}
    return password_ids | _quoting(texts, beside) | _quoting(made, past.passwords - beside)


def _quoting(texts: set[tuple[str, str]], passwords: Collection[str]) -> set[str]:
    by_key = defaultdict(list)
    for key, text in texts if passwords else ():
        by_key[key].append(text)
    joined = {key: "\0".join(each) for key, each in by_key.items()}
    # Mostly none is quoted anywhere, which one search tells.
    quoted = quoted_in("\0".join(joined.values()), passwords)
    return {key for key, text in joined.items() if quoted and quoted_in(text, quoted)}


def other_texts(data: Any, password_ids: frozenset[str]) -> Iterator[tuple[str, str]]:
    """Each text that `masked` would show, with the key of the member or list that holds it."""
    for each in objects_in(data, limit=None):
        for key, value in each.items():
            is_shown = key not in password_ids and not (key == "data" and is_file(each))
            items = [value] if is_shown else []
            while items:
                if isinstance(item := items.pop(), list):
                    items += item
                elif isinstance(item, str):
                    yield key, masked(item, password_ids)


def holds_mask(value: Any, password_ids: frozenset[str]) -> bool:
    """Whether the mask stands where `masked` may have put it."""
    texts = (item for level in levels(value) for item in level if isinstance(item, str))
    return bool(password_ids) and any(text == MASK or f'"{MASK}"' in text for text in texts)
