"""Reading a model's untyped values as a form would, before they are checked against a JSON Schema."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from processcube_mcp.forms.convert import convert, is_blank
from processcube_mcp.forms.dates import to_local_datetime, to_time
from processcube_mcp.forms.errors import FieldError, InvalidValue, listing, nearest
from processcube_mcp.forms.field import Choice, Field, Kind, Rule
from processcube_mcp.forms.structures import unwrap
from processcube_mcp.json_values import Json
from processcube_mcp.language import say
from processcube_mcp.text import as_text, cut

Place = tuple[str | int, ...]

_KINDS: dict[object, Kind] = {
    "boolean": "boolean",
    "integer": "integer",
    "number": "number",
    "date": "date",
    "email": "email",
}
_TIMES: dict[object, Callable[[object], str]] = {"date-time": to_local_datetime, "time": to_time}
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"\d\d:\d\d(:\d\d([.,]\d+)?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?"
# People write "09:00-10:00" for an hour, and not for a time in Hawaii.
_NO_SPAN = r"(?!\d\d:\d\d ?-)"
_ISO_TIME = re.compile(rf"{_ISO_DAY}|({_ISO_DAY}[Tt]|({_ISO_DAY} )?{_NO_SPAN}){_ISO_CLOCK}")
# What is wrong in thousands of items would take long to tell, and not fit the reply.
MAX_EXPLAINED = 50


def kind_of(schema: Json) -> Kind | None:
    """The kind of form field that reads a single value as this schema wants it, other than plain text."""
    return _KINDS.get(schema.get("format")) or _KINDS.get(schema.get("type"))


class Coercion:
    """One pass over the arguments, along the shape from `shapes.shape_of`."""

    def __init__(self, opened: Callable[[Any], Any] = unwrap) -> None:
        # Gives the dict or list that a value stands for.
        self._opened = opened
        self.faults: dict[Place, FieldError] = {}

    def fault(self, place: Place, message: str, *rules: Rule) -> None:
        self.faults.setdefault(place, FieldError(cut(".".join(map(str, place)), 100), message, rules=rules))

    def read(self, value: Any, shape: Json, place: Place = ()) -> Any:
        try:
            if shape.get("unchecked"):
                return value
            if (
                shape.get("type") == "array"
                and shape["items"].get("type") == "string"
                and isinstance(value, str)
            ):
                # One text stands for a list of one.
                value = value if value.lstrip().startswith("[") else [value]
            if shape.get("type") in ("object", "array"):
                return self._structure(self._opened(value), shape, place)
            return _scalar(value, shape) if type(value) in (str, bool, int, float) else value
        except InvalidValue as invalid:
            self.fault(place, invalid.sentence)
            return value

    def _structure(self, value: Any, shape: Json, place: Place) -> Any:
        if isinstance(value, list):
            return [self.read(item, shape.get("items", {}), (*place, n)) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        known, required = shape.get("properties", {}), shape.get("required", ())
        # Pydantic would drop a model's unknown key without a word.
        others = shape.get("additionalProperties", "properties" not in shape)
        read = {key: None for key in required if known.get(key, {}).get("nullable")}
        for key, item in value.items():
            if key in known:
                if not _is_left_out(item, known[key]):
                    read[key] = self.read(item, known[key], (*place, key))
            elif others is not False:
                read[key] = self.read(item, {} if others is True else others, (*place, key))
            elif item is not None and len(self.faults) < MAX_EXPLAINED:
                meant = nearest(str(key), {name.casefold(): name for name in known})
                allowed = listing(list(known)) or say("keine", "none")
                message = say(
                    f"Unbekannt.{meant} Erlaubt: {allowed}.", f"Unknown.{meant} Allowed: {allowed}."
                )
                self.fault((*place, key), message)
        return read


def _is_left_out(value: object, shape: Json) -> bool:
    takes_blank = shape.get("type", "string") == "string" and "format" not in shape
    return value is None or (
        is_blank(value) and not (value in shape["enum"] if "enum" in shape else takes_blank)
    )


def _scalar(value: Any, shape: Json) -> Any:
    if shape.get("enum"):
        choices = {as_text(choice): choice for choice in shape["enum"]}
        return choices[convert(Field("", "", "", "choice", choices=tuple(map(Choice, choices))), value)]
    if shape.get("type") == "string" and (read_time := _TIMES.get(shape.get("format"))):
        # Pydantic knows only ISO 8601, and would take "24.12" or 14 for a count of seconds.
        return value if _ISO_TIME.fullmatch(str(value)) else read_time(value)
    if not (kind := kind_of(shape)):
        return as_text(value) if shape.get("type") == "string" and type(value) in (int, float) else value
    # A float would lose the zero in 12.50. Three decimals may be thousands, which `convert` refuses.
    is_exact = shape.get("decimal") and re.fullmatch(r"-?\d+(\.(\d\d?|\d{4,}))?", str(value), re.ASCII)
    return value if is_exact else convert(_plain_field(kind), value)


@cache
def _plain_field(kind: Kind) -> Field:
    return Field("", "", "", kind)
