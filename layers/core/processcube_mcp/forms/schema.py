"""A form as a JSON Schema that hosts accept. What it leaves unsaid is still checked."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from processcube_mcp import limits
from processcube_mcp.forms import host_rules, rules
from processcube_mcp.forms.field import NOTATIONS, Field, Kind
from processcube_mcp.forms.numbers import drawn_number
from processcube_mcp.text import as_text, cut

Schema = dict[str, Any]

# The rest of a schema's size is reserved for the tool's other arguments.
MAX_FORM_BYTES = host_rules.SCHEMA_BYTES - 3_000


class _Detail(NamedTuple):
    """Characters that one field may spend on its prose, and on its choices."""

    prose: int
    choices: int


_DETAILS = (_Detail(900, 1000), _Detail(160, 240), _Detail(40, 60), _Detail(0, 0))

# This marks a node that takes any JSON. It is a title because large forms lose their descriptions.
ANY_JSON = {"title": "Any JSON"}

_CLOCK = r"\d{2}:\d{2}"
_SHAPES: dict[Kind, Schema] = {
    "email": {"type": "string", "format": "email"},
    "url": {"type": "string", "format": "uri"},
    "date": {"type": "string", "format": "date"},
    # The formats `date-time` and `time` would demand a zone.
    "datetime-local": {"type": "string", "pattern": rf"^\d{{4}}-\d{{2}}-\d{{2}}T{_CLOCK}$"},
    "time": {"type": "string", "pattern": f"^{_CLOCK}$"},
    "month": {"type": "string", "pattern": r"^\d{4}-\d{2}$"},
    "week": {"type": "string", "pattern": r"^\d{4}-W\d{2}$"},
    "color": {"type": "string", "pattern": "^#[0-9a-fA-F]{6}$"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "object": {"type": "object"},
    # No schema that hosts accept says "any JSON": they need `items`, and a node without a type can fail a
    # whole request. Text is the commonest item, and the description and the check allow all others.
    "array": {"type": "array", "items": {"type": "string", **ANY_JSON}},
    "file": {
        "type": "object",
        "properties": {name: {"type": "string"} for name in ("name", "type", "data", "text")},
        "required": ["name"],
    },
}
ANY_ITEMS = "Items may be any JSON values, not only text"
ANY_VALUE = "Text or any other JSON value"
_NOTES: dict[Kind, str] = {
    **NOTATIONS,
    "array": ANY_ITEMS,
    "any": ANY_VALUE,
    "file": f"A name, and either data (base64) or text; at most {limits.FILE_BYTES // 2**20} MiB",
}
_BOUND_KEYWORDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "string": ("minLength", "maxLength"),
}


def form_schema(fields: Sequence[Field], *, free: bool) -> Schema:
    """Builds the most detailed schema that fits. A very long form loses its last optional fields."""
    notes = ["A custom form: any other members are taken too."] if free else []
    for detail in _DETAILS:
        nodes = [(field, _node(field, detail)) for field in fields]
        if host_rules.size(schema := _object(nodes, notes)) <= MAX_FORM_BYTES:
            return schema | ANY_JSON if free and not fields else schema
    kept, room = [], MAX_FORM_BYTES - 300
    for field, node in sorted(nodes, key=lambda pair: not pair[0].required):
        room -= host_rules.size({field.key: node}) + field.required * host_rules.size([field.key])
        if room < 0:
            break
        kept.append((field, node))
    return _object(kept, [*notes, f"{len(fields) - len(kept)} more fields are listed with the waiting task."])


def _object(nodes: list[tuple[Field, Schema]], notes: list[str]) -> Schema:
    schema: Schema = {"type": "object", "properties": {field.key: node for field, node in nodes}}
    if required := [field.key for field, _ in nodes if field.required]:
        schema["required"] = required
    return schema | {"description": " ".join(notes)} if notes else schema


def _node(field: Field, detail: _Detail) -> Schema:
    node = deepcopy(_SHAPES.get(field.kind, {"type": "string"}))
    choices, complete = _choices(field, detail.choices)
    if complete and field.kind == "choice":
        node["enum"] = [choice.key for choice in field.choices]
    if field.multiple:
        node = {"type": "array", "items": node} | ({"uniqueItems": True} if field.kind == "choice" else {})
    if field.secret:
        node["writeOnly"] = True
    if detail.prose:
        node |= _bounds(field, node["type"])
        node |= {"default": field.default} if _has_plain_default(field) else {}
        prose = cut(" ".join(map(_sentence, filter(None, _prose(field)))), detail.prose)
        node |= {"description": text} if (text := f"{prose} {choices}".strip()) else {}
    return node


def _prose(field: Field) -> Iterator[str]:
    yield "" if field.label.casefold() == field.key.casefold() else cut(field.label, 300)
    yield _NOTES.get(field.kind, "")
    yield field.advice
    if demands := rules.described(field.rules):
        yield f"Rules: {'; '.join(demands)}"
    if field.default is not None and not _has_plain_default(field):
        # A host might fill in a `default` keyword, and so make a decision for the user.
        shown = cut(as_text(field.shown_default), 80)
        yield f"The form suggests {shown}; the user decides" if field.required else f"If left out: {shown}"


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!", ":", "…")) else f"{text}."


def _choices(field: Field, characters: int) -> tuple[str, bool]:
    """The choices in words, and whether that names them all."""
    if not field.choices:
        return (
            "The waiting task lists the choices." if field.kind == "choice" and not field.lookup else "",
            False,
        )
    start = "Any of" if field.multiple else "One of"
    for names in (map(str, field.choices), (choice.key for choice in field.choices)):
        if len(text := f"{start}: {', '.join(names)}.") <= characters:
            return text, True
    return f"{start} {len(field.choices)} choices that the waiting task lists, by key or label.", False


def _has_plain_default(field: Field) -> bool:
    is_plain = not (field.decides or field.secret) and field.kind not in ("any", "object", "array", "file")
    return is_plain and isinstance(field.default, str | int | float) and len(as_text(field.default)) <= 200


def _bounds(field: Field, type: str) -> Schema:
    if type not in _BOUND_KEYWORDS:
        return {}
    lows, highs = [field.minimum], [field.maximum]
    # `min` and `max` on a text bound the number in it, and `length` on a number counts its digits.
    names = {"string": ("length",), "array": ("min", "max", "between", "length")}.get(
        type, ("min", "max", "between")
    )
    for rule in field.rules:
        if rule.enforced and rule.name in names:
            numbers = sorted(drawn_number(argument) or 0 for argument in rule.arguments)
            lows.append(None if rule.name == "max" else numbers[0])
            highs.append(numbers[-1] if rule.name == "max" or len(numbers) == 2 else None)
    low = max((bound for bound in lows if bound is not None), default=None)
    high = min((bound for bound in highs if bound is not None), default=None)
    return {
        keyword: max(0, int(bound)) if type in ("string", "array") else bound
        for keyword, bound in zip(_BOUND_KEYWORDS[type], (low, high), strict=True)
        if bound is not None
    }
