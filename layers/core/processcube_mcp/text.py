"""Small things done to text, which every package needs."""

import json
import math
import re
import unicodedata

_SPELLED_OUT = str.maketrans({
    "ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue",
    "æ": "ae", "ø": "oe", "ł": "l",
})  # fmt: skip
# A text has none of these, and every binary format has some in its header.
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def as_text(value: object) -> str:
    """A value as JavaScript would write it into a page: an evaluated label or key may be any JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Python spells a number as JSON does, and much faster.
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def tidy(name: object) -> str:
    """A name on one line, without the line breaks and no-break spaces that lay it out in a diagram."""
    return " ".join(as_text(name).split())


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def caseless(text: str) -> str:
    """Text without the differences of case, spacing and Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def split_camel_case(text: str) -> str:
    return _CAMEL_HUMP.sub(" ", text)


def transliterate(text: str) -> str:
    """Tool names and field keys are made of this, so a change here renames them."""
    if text.isascii():
        return text
    return without_accents(unicodedata.normalize("NFC", text).translate(_SPELLED_OUT))


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
