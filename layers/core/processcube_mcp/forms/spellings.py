"""Finding passwords in texts, also in the standard encodings. All of it is linear in a text's length."""

import base64
import html
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote

from processcube_mcp.json_values import as_json

# A shorter password counts within a text only as a word of its own.
_DISTINCT_CHARACTERS = 8
# `html.unescape` alone fails on a very long number.
_ENTITY = re.compile(r"&#?\w{1,8};")
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[\\/\"nrt])+")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{6,}")
_HEX = re.compile(r"[0-9a-fA-F]{8,}")
_URL_SAFE = str.maketrans("+/", "-_")


def quoted_in(text: str, passwords: Iterable[str]) -> set[str]:
    """Those of the passwords that the text gives away."""
    written = _readings(text)
    caseless = written.casefold()
    return {each for each in passwords if _may_quote(caseless, each) and _quotes(written, each)}


def replaced(text: str, passwords: Collection[str], mask: str) -> str:
    """With a mask for each password, or the mask alone if one cannot be cut out of the text."""
    spelled = {one: each for each in passwords for one in _spellings(each)}
    for spelling in sorted(spelled, key=len, reverse=True):
        if spelling in text:
            password = spelled[spelling]
            # A mask within a date or a longer word would tell what it hides.
            is_common = len(password) < _DISTINCT_CHARACTERS and (password.isdigit() or password.isalpha())
            text = _word(spelling).sub(mask, text) if is_common else text.replace(spelling, mask)
    return mask if quoted_in(text, passwords) else text


def _spellings(password: str) -> list[str]:
    """Those that a mask can take the place of within a text."""
    escaped = [as_json(password)[1:-1], quote(password, safe="!*'()", errors="replace")]
    return [password, *escaped, *(_encoded(password) if len(password) >= _DISTINCT_CHARACTERS else ())]


def _readings(text: str) -> str:
    """As it is, and with the escapes of URLs, forms, HTML and JSON undone, or its lines joined."""
    readings = (
        text,
        unquote(text),
        unquote(text.replace("+", " ")),
        _ENTITY.sub(lambda entity: html.unescape(entity[0]), text),
        _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text),
        text.replace("\r", "").replace("\n", ""),
    )
    return "\0".join(dict.fromkeys(readings))


def _may_quote(caseless: str, password: str) -> bool:
    return any(each.casefold() in caseless for each in (password, *_encoded(password)))


def _quotes(written: str, password: str) -> bool:
    """A short one's letters and bytes also occur by chance, in dates, amounts and files."""
    if len(password) >= _DISTINCT_CHARACTERS:
        return True
    word = _word(password)
    return bool(word.search(written)) or any(map(word.search, _decoded(written)))


def _word(text: str) -> re.Pattern[str]:
    """Matches no part of a longer word, date or amount."""
    return re.compile(rf"(?<!\w)(?<!\d[-.,/]){re.escape(text)}(?!\w|[-.,/]\d)")


def _encoded(password: str) -> Iterator[str]:
    """In hex, and the characters of base64 that it alone decides, wherever in a text it stands."""
    # JavaScript's `btoa` takes Latin-1.
    for raw in {password.encode(errors="replace"), password.encode("latin-1", errors="replace")}:
        yield raw.hex()
        for before in range(3):
            own = slice((before * 8 + 5) // 6, (before + len(raw)) * 8 // 6)
            text = base64.b64encode(bytes(before) + raw).decode()[own]
            yield from (text, text.translate(_URL_SAFE))


def _decoded(written: str) -> Iterator[str]:
    """The texts that stand there in base64 or hex. Other bytes are left out."""
    for run in _BASE64.findall(written):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(run + "==").decode()
    for run in _HEX.findall(written):
        with suppress(ValueError):
            yield bytes.fromhex(run).decode()
