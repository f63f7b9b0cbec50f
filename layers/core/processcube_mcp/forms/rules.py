"""FormKit validation strings, such as `required|length:5,10`. The engine itself checks none."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from processcube_mcp.forms import patterns
from processcube_mcp.forms.convert import EMAIL
from processcube_mcp.forms.dates import ZONE, to_period
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.field import Rule
from processcube_mcp.forms.numbers import drawn_number
from processcube_mcp.text import as_text, cut

_RULE = re.compile(
    r"(?P<hints>(?:[*+?\s]|\(\d+\))*)"
    rf"(?:matches\s*:\s*(?P<pattern>{patterns.LITERAL})\s*(?=\||$)|(?P<name>[^:|]*):?(?P<arguments>[^|]*))"
)
_EMAIL = rf"{EMAIL}\.[\w-]+"


def _number(value: object) -> float:
    number = len(value) if isinstance(value, list) else drawn_number(value)
    if number is None:
        raise ValueError
    return number


def _moment(text: str | None = None) -> datetime:
    return datetime.now(UTC) if text is None else to_period(text, ZONE.get()).first


def _between(value: Any, first: Any, second: Any) -> bool:
    return bool(min(first, second) <= value <= max(first, second))


def _length(value: object, first: str, second: str | None = None) -> bool:
    length = len(value if isinstance(value, list | dict) else as_text(value))
    return length >= _number(first) if second is None else _between(length, _number(first), _number(second))


def _matches(value: str, *allowed: str) -> bool:
    return patterns.search(allowed[0], value) if _is_pattern(allowed) else value in allowed


def _is_pattern(arguments: tuple[str, ...]) -> bool:
    return len(arguments) == 1 and arguments[0].startswith("/") and arguments[0].count("/") > 1


def _each(test: Callable[..., object]) -> Callable[..., bool]:
    """Applies a test of one text to a value, or to every item of a list."""
    return lambda value, *arguments: all(
        test(as_text(item), *arguments) for item in (value if isinstance(value, list) else [value])
    )


def _letters(test: Callable[[str], bool]) -> Callable[..., bool]:
    return _each(lambda text, alphabet="": test(text) and (alphabet != "latin" or text.isascii()))


class _Check(NamedTuple):
    # The test takes the value and the rule's arguments. A ValueError counts as a failure.
    test: Callable[..., object]
    # What the value must be, with {} for the arguments.
    german: str
    english: str
    counts: range = range(1)
    # Raises ValueError for an argument that makes no sense.
    argument: Callable[[str], object] = str


_ONE, _TWO, _UP_TO_ONE, _ONE_OR_TWO, _MANY = range(1, 2), range(2, 3), range(2), range(1, 3), range(1, 10**6)

_CHECKS = {
    "accepted": _Check(lambda v: as_text(v) in ("true", "yes", "on", "1"), "muss true sein", "must be true"),
    "min": _Check(lambda v, n: _number(v) >= _number(n), "mindestens {}", "at least {}", _ONE, _number),
    "max": _Check(lambda v, n: _number(v) <= _number(n), "höchstens {}", "at most {}", _ONE, _number),
    "between": _Check(
        lambda v, a, b: _between(_number(v), _number(a), _number(b)),
        "von {} bis {}",
        "from {} to {}",
        _TWO,
        _number,
    ),
    "length": _Check(_length, "Länge von {} bis {}", "length from {} to {}", _ONE_OR_TWO, _number),
    "is": _Check(_each(lambda v, *texts: v in texts), "eines von {}", "one of {}", _MANY),
    "not": _Check(_each(lambda v, *texts: v not in texts), "keines von {}", "none of {}", _MANY),
    "matches": _Check(_each(_matches), "passend zu {}", "matching {}", _MANY),
    "starts_with": _Check(
        _each(lambda v, *texts: v.startswith(texts)), "beginnt mit {}", "starting with {}", _MANY
    ),
    "ends_with": _Check(_each(lambda v, *texts: v.endswith(texts)), "endet mit {}", "ending with {}", _MANY),
    "email": _Check(_each(re.compile(_EMAIL).fullmatch), "eine E-Mail-Adresse", "an email address"),
    "multipleEmails": _Check(
        _each(lambda v: all(re.fullmatch(_EMAIL, part.strip()) for part in re.split("[,;]", v))),
        "E-Mail-Adressen, mit Komma getrennt",
        "email addresses separated by commas",
    ),
    "url": _Check(
        _each(re.compile(r"(?i)https?://[^\s/]\S*").fullmatch), "eine http(s)-URL", "an http(s) URL"
    ),
    "number": _Check(
        _each(re.compile(r"(?ai)\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*").fullmatch),
        "eine Zahl wie 12.5",
        "a number such as 12.5",
    ),
    "alpha": _Check(_letters(str.isalpha), "nur Buchstaben", "letters only", _UP_TO_ONE),
    "alphanumeric": _Check(
        _letters(str.isalnum), "nur Buchstaben und Ziffern", "letters and digits only", _UP_TO_ONE
    ),
    "date_after": _Check(lambda v, *d: _moment(v) > _moment(*d), "nach {}", "after {}", _UP_TO_ONE, _moment),
    "date_before": _Check(lambda v, *d: _moment(v) < _moment(*d), "vor {}", "before {}", _UP_TO_ONE, _moment),
    "date_between": _Check(
        lambda v, a, b: _between(_moment(v), _moment(a), _moment(b)),
        "von {} bis {}",
        "from {} to {}",
        _TWO,
        _moment,
    ),
    # These three look at whether there is a value, and at other fields: see `_passes`.
    "required": _Check(bool, "darf nicht leer sein", "must not be empty", _UP_TO_ONE),
    "requiredIf": _Check(bool, "nötig, wenn {} {} ist", "required if {} is {}", _ONE_OR_TWO),
    "require_one": _Check(bool, "nötig ohne eines von {}", "required without one of {}", _MANY),
}


def parse(validation: str) -> Iterator[Rule]:
    for found in _RULE.finditer(validation):
        if found["pattern"]:
            rule = Rule("matches", (found["pattern"],))
        else:
            arguments = (argument.strip() for argument in found["arguments"].split(","))
            rule = Rule(found["name"].strip(), tuple(filter(None, arguments)))
        if rule.name not in ("", "optional"):
            yield rule._replace(
                enforced="?" not in found["hints"] and is_known(rule),
                checks_empty="+" in found["hints"] or rule.name == "accepted",
            )


def is_known(rule: Rule) -> bool:
    check = _CHECKS.get(rule.name)
    if check is None or len(rule.arguments) not in check.counts:
        return False
    is_pattern = rule.name == "matches" and _is_pattern(rule.arguments)
    try:
        for argument in rule.arguments:
            (patterns.compile_literal if is_pattern else check.argument)(argument)
    except ValueError:
        return False
    return True


def demand(rule: Rule) -> tuple[str, str]:
    """What the rule asks of a value, in German and English."""
    if not rule.enforced:
        return (cut(str(rule), 200),) * 2
    check = _CHECKS[rule.name]
    given = [", ".join(rule.shown_arguments)] if check.counts == _MANY else list(rule.shown_arguments)
    if rule.name == "length" and len(given) == 1:
        return f"Länge mindestens {given[0]}", f"length at least {given[0]}"
    # A missing argument means "now" in a date rule, and "any value" in a rule about another field.
    german, english = ("jetzt", "now") if rule.name.startswith("date") else ("gesetzt", "set")
    return cut(check.german.format(*given, german), 300), cut(check.english.format(*given, english), 300)


def described(rules: tuple[Rule, ...]) -> list[str]:
    """For a model, which is told elsewhere whether the field is required."""
    return [demand(rule)[1] for rule in rules if rule.name != "required"]


def enforce(rules: tuple[Rule, ...], value: object, values: Mapping[str, Any]) -> None:
    """Raises InvalidValue naming each broken rule, or TimeoutError. `values` is the whole form."""
    if broken := [rule for rule in rules if rule.enforced and not _passes(rule, value, values)]:
        german, english = ("; ".join(demands) for demands in zip(*map(demand, broken), strict=True))
        raise InvalidValue(f"verletzt die Regel: {german}.", f"breaks the rule: {english}.", broken)


def _passes(rule: Rule, value: object, values: Mapping[str, Any]) -> bool:
    match rule.name, rule.arguments:
        case "required", ("trim",) if isinstance(value, str):
            return bool(value.strip())
        case "required", _:
            return not _is_empty(value)
        case "requiredIf", (other, *wanted):
            return not _is_empty(value) or not _is_set(values.get(other), *wanted)
        case "require_one", others:
            return not all(map(_is_empty, (value, *map(values.get, others))))
    if _is_empty(value) and not rule.checks_empty:
        return True
    with suppress(ValueError):
        return bool(
            _CHECKS[rule.name].test("" if _is_empty(value) and value != [] else value, *rule.arguments)
        )
    return False


def _is_empty(value: object) -> bool:
    return value in (None, "", [], {})


def _is_set(value: object, wanted: str | None = None) -> bool:
    if wanted is None:
        return not _is_empty(value) and value is not False
    return wanted in map(as_text, value if isinstance(value, list) else [value])
