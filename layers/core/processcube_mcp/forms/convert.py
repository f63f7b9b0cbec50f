"""Turns a loosely sent value into its field's type, where there is only one reading."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from processcube_mcp.forms import dates
from processcube_mcp.forms.errors import InvalidValue, listing, nearest
from processcube_mcp.forms.field import Field, Kind
from processcube_mcp.forms.files import to_files
from processcube_mcp.forms.numbers import to_integer, to_number, without_currency
from processcube_mcp.forms.structures import sendable, to_list, to_object, unwrap
from processcube_mcp.json_values import Json
from processcube_mcp.text import as_text, caseless, split_camel_case

_BOOLEANS = dict.fromkeys(("true", "yes", "ja", "wahr", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "nein", "falsch", "off", "0"), False
)

# The domain may be a single word, as in a browser.
EMAIL = r"[^@\s,;:<>()\[\]\".]+(\.[^@\s,;:<>()\[\]\".]+)*@[\w-]+(\.[\w-]+)*"


def is_blank(value: object) -> bool:
    """Models and clients send null, "" or the text "null" for what they have no value for."""
    return value is None or (isinstance(value, str) and value.strip() in ("", "null"))


def is_left_out(field: Field, value: object) -> bool:
    if field.kind in ("text", "any") or any(value == choice.key for choice in field.choices):
        return value is None
    return is_blank(value)


def convert(field: Field, value: object, held_files: Sequence[Json] = ()) -> Any:
    """Raises InvalidValue if the value has no reading as the field's type, or several."""
    if field.kind == "boolean":
        return value if isinstance(value, bool) and not field.choices else _boolean(field, value)
    if field.kind == "choice":
        return _choices(field, value) if field.multiple else _choice(field, value)
    if field.kind == "file":
        return to_files(value, multiple=field.multiple, held=held_files)
    if field.kind in ("integer", "number"):
        value = without_currency(value, f"{field.label} {field.hint} {split_camel_case(field.id)}")
    converted = _CONVERTERS[field.kind](value)
    _check_bounds(field, converted)
    return converted


def _text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InvalidValue("ist kein Text.", "is not text.")
    return as_text(sendable(value))


def _word(value: object) -> str:
    return _text(value).strip()


def _shaped(pattern: str, example: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if not re.fullmatch(pattern, text := _word(value)):
            raise InvalidValue(f"hat nicht die Form {example}", f"does not have the form {example}")
        return text

    return read


_color_digits = _shaped(r"#?[0-9a-fA-F]{6}|#[0-9a-fA-F]{3}", "#e32626")


def _color(value: object) -> str:
    digits = _color_digits(value).removeprefix("#")
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def truth_of(value: object) -> bool | None:
    return _BOOLEANS.get(caseless(as_text(value)))


def _boolean(field: Field, value: object) -> bool:
    text = _text(value) if isinstance(value, str | int | float) else ""
    meant = field.keys_meant_by(text)
    boolean = _BOOLEANS.get(meant[0] if len(meant) == 1 else caseless(text))
    if boolean is None:
        raise InvalidValue("ist weder true noch false.", "is neither true nor false.")
    return boolean


def _choice(field: Field, value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not field.choices:
        return _text(value)
    text = _text(value) if isinstance(value, str | int | float) else ""
    meant = field.keys_meant_by(text)
    if len(meant) == 1:
        return meant[0]
    if meant:
        keys = listing(meant)
        raise InvalidValue(
            f"ist mehrdeutig. Bitte eines senden: {keys}.", f"is ambiguous. Send one of: {keys}."
        )
    spellings = {name[:64].casefold(): choice.key for choice in field.choices for name in choice if name}
    allowed = f"{listing(field.choices)}.{nearest(text, spellings)}"
    raise InvalidValue(
        f"steht nicht zur Wahl. Erlaubt: {allowed}", f"is not one of the choices. Allowed: {allowed}"
    )


def _choices(field: Field, value: object) -> list[str]:
    if isinstance(value, str) and not field.keys_meant_by(value):
        value = unwrap(value)
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
    chosen = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(_choice(field, each) for each in chosen if not is_left_out(field, each)))


def _check_bounds(field: Field, value: Any) -> None:
    if field.minimum is not None and value < field.minimum:
        low = as_text(field.minimum)
        raise InvalidValue(f"ist kleiner als {low}.", f"is less than {low}.")
    if field.maximum is not None and value > field.maximum:
        high = as_text(field.maximum)
        raise InvalidValue(f"ist größer als {high}.", f"is more than {high}.")


_CONVERTERS: dict[Kind, Callable[[object], Any]] = {
    "text": _text,
    "email": _shaped(EMAIL, "name@example.com"),
    "url": _shaped(r"[A-Za-z][A-Za-z0-9+.-]*:\S*[^\s,;]", "https://example.com/page"),
    "color": _color,
    "integer": to_integer,
    "number": to_number,
    "date": dates.to_date,
    "datetime-local": dates.to_local_datetime,
    "time": dates.to_time,
    "month": dates.to_month,
    "week": dates.to_week,
    "object": lambda value: sendable(to_object(value)),
    "array": lambda value: sendable(to_list(value)),
    "any": sendable,
    "hidden": sendable,
}
