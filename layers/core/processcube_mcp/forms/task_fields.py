"""Reads a task's form fields as the portal's renderers do."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from processcube_mcp.bpmn.expressions import with_gaps
from processcube_mcp.bpmn.javascript import MISSING, code_of
from processcube_mcp.bpmn.model import FormField
from processcube_mcp.forms import rules
from processcube_mcp.forms.convert import convert, is_left_out
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.evaluated import LOST, OBJECT_TEXT, may_be_lost, original
from processcube_mcp.forms.field import Choice, Field, Kind, Rule
from processcube_mcp.forms.host_rules import safe_keys
from processcube_mcp.forms.masking import is_hidden, texts_of
from processcube_mcp.forms.numbers import drawn_number
from processcube_mcp.forms.token import Token
from processcube_mcp.language import quote
from processcube_mcp.text import as_text, tidy

KINDS: dict[str, Kind] = {
    "string": "text", "textarea": "text", "password": "text", "tel": "text",
    "email": "email", "url": "url", "color": "color",
    "long": "integer", "number": "number", "range": "number",
    "boolean": "boolean", "confirm": "boolean",
    "date": "date", "datetime-local": "datetime-local", "time": "time", "month": "month", "week": "week",
    "select": "choice", "radio": "choice", "enum": "choice", "checkbox": "choice",
    "file": "file", "hidden": "hidden", "header": "display", "paragraph": "display",
    "custom": "any", "object": "object", "array": "array",
}  # fmt: skip

NUMBERS = ("integer", "number")
# No type tells what the text of such a field's default stood for.
_UNTYPED = ("hidden", "any", "object", "array", "file")
_EXPRESSION = re.compile(r"\$\{[^}]*\}?")

WarningCode = Literal[
    "field-id", "unknown-type", "no-choices", "unknown-rule", "unfit-default", "computed-default"
]


class FieldWarning(NamedTuple):
    """Something in a field that its modeller should look at."""

    field_id: str
    code: WarningCode
    message: str


class FieldReader:
    """Turns raw fields into `Field`s.

    With a token, the raw fields are those that the engine evaluated for a waiting task. Without one, they
    come from the diagram, and their expressions stand for values that are not known yet.
    "Drawn" always means the diagram's own text, with its expressions in it.
    """

    def __init__(
        self, token: Token | None, drawn: Sequence[FormField], tested: Callable[[str], bool]
    ) -> None:
        self.live = token is not None
        self.token = token or Token()
        self.drawn_fields = {field.id: field for field in reversed(drawn)}
        self.tested = tested
        self.warnings: list[FieldWarning] = []

    def read(self, raw_fields: Sequence[FormField]) -> list[Field]:
        keys = safe_keys([raw.id for raw in raw_fields])
        fields, seen = [], set()
        for raw in raw_fields:
            if KINDS.get(raw.type.lower()) == "display":
                text = self._shown(raw, "default") or self._shown(raw, "label")
                fields.append(Field(raw.id, keys[raw.id], raw.type.lower(), "display", label=text))
            elif not raw.id:
                self._warn(raw, "field-id", "The field has no id, so it is left out.")
            elif raw.id in seen:
                self._warn(raw, "field-id", "Several fields have this id; only the first counts.")
            else:
                seen.add(raw.id)
                fields.append(self._with_default(self._input(raw, keys[raw.id]), raw))
        return fields

    def _input(self, raw: FormField, key: str) -> Field:
        type, custom = raw.type.lower() or "custom", raw.custom
        if raw.type.lower() not in KINDS:
            self._warn(raw, "unknown-type", f"The type {quote(raw.type)} is unknown, so any value is taken.")
        kind = "boolean" if raw.is_yes_no else KINDS.get(type, "any")
        field = Field(
            id=raw.id,
            key=key,
            type=type,
            kind=kind,
            label=tidy(self._shown(raw, "label")),
            hint=tidy(self._shown(raw, "hint")),
            placeholder=tidy(self._shown(raw, "placeholder")),
            decision=raw.decides(self.tested),
            lookup=raw.is_lookup and kind == "choice",
            read_only=raw.is_read_only,
            secret=self._is_secret(raw),
            password_ids=self.token.password_ids,
            rules=self._rules(raw),
            step=drawn_number(custom.get("step")) if kind == "number" else None,
        )
        return replace(field, **self._type_specific(field, raw))

    def _is_secret(self, raw: FormField) -> bool:
        if raw.is_password or is_hidden(raw.id, self.token.get(raw.id), self.token.password_ids):
            return True
        texts = list(texts_of(raw.default))
        return bool(texts) and self._masked(text := "\n".join(texts), raw, "default") != text

    def _type_specific(self, field: Field, raw: FormField) -> dict[str, Any]:
        """Reads the settings of the field's own type. Keys left over from an earlier type are ignored."""
        custom = raw.custom
        if field.kind == "choice":
            several = field.type == "checkbox" or (
                field.type == "enum" and custom.get("displayAs") == "checkbox"
            )
            return {"choices": () if field.lookup else self._choices(raw), "multiple": several}
        if field.type == "confirm":
            texts = {"true": "confirmButtonText", "false": "declineButtonText"}
            buttons = tuple(Choice(key, tidy(self._shown(raw, text))) for key, text in texts.items())
            return {"choices": buttons if any(button.label for button in buttons) else ()}
        if field.type == "range":
            low, high = self._bound(custom.get("min"), 0), self._bound(custom.get("max"), 100)
            # As in a browser, a maximum below the minimum is the minimum.
            high = high if low is None or high is None else max(low, high)
            return {"minimum": low, "maximum": high, "step": field.step or 1}
        return {"multiple": field.kind == "file" and as_text(custom.get("multiple")) == "true"}

    def _choices(self, raw: FormField) -> tuple[Choice, ...]:
        options = raw.options
        if self._is_unevaluated(raw.custom.get("entries")) or any(
            self._is_unevaluated(key) for key, _ in options
        ):
            return ()
        drawn = self.drawn_fields.get(raw.id)
        drawn_options = dict(enumerate(drawn.options)) if drawn else {}
        labels = {}
        for number, (key, label) in enumerate(options):
            drawn_key, drawn_label = drawn_options.get(number, ("", None))
            holds_password = "${" in drawn_key and self.token.without_passwords(key, drawn_key) != key
            # An entry without a key is a prompt such as "Please choose".
            if key.strip() and not holds_password:
                labels[key] = tidy(self._text(label, drawn_label))
        if not labels:
            self._warn(raw, "no-choices", "The field has no choices, so any text is taken.")
        return tuple(Choice(*pair) for pair in labels.items())

    def _bound(self, value: object, default: float) -> float | None:
        number = drawn_number(value)
        return default if number is None and not self._is_unevaluated(value) else number

    def _rules(self, raw: FormField) -> tuple[Rule, ...]:
        validation = as_text(raw.custom.get("validation") or "")
        # An expression may hold the marks that separate rules and arguments.
        parsed = rules.parse(validation if self.live else _EXPRESSION.sub("${}", validation))
        shown = self._masked(validation, raw, "validation")
        found = tuple(
            rule._replace(secret=shown != validation and any(each not in shown for each in rule.arguments))
            for rule in parsed
            if not self._is_unevaluated(str(rule))
        )
        for rule in found:
            if not rule.enforced and not rules.is_known(rule):
                message = f"The rule {quote(rule)} is unknown or malformed, so it is not checked."
                self._warn(raw, "unknown-rule", message)
        return found

    def _with_default(self, field: Field, raw: FormField) -> Field:
        from_token, evaluated = self.token.get(field.id), self._evaluated(field, raw)
        if evaluated is LOST and (from_token is MISSING or not field.editable):
            return replace(field, lost=True, required=field.editable)
        if not field.editable:
            is_blank = evaluated == "" and "${" not in as_text(self._drawn_part(raw, "default"))
            value = (
                from_token if (evaluated is MISSING or is_blank) and from_token is not MISSING else evaluated
            )
            if value is not from_token and field.kind != "hidden" and not raw.computed:
                value = value if (fitting := _fitting(field, value)) is None else fitting
            return field if value is MISSING else replace(field, default=value, held=True)
        if from_token is not MISSING or (raw.computed and evaluated not in (MISSING, "")):
            # Converting or dropping it would change the process's data behind the person's back.
            field = replace(field, default=evaluated if from_token is MISSING else from_token, held=True)
        elif not raw.computed and evaluated is not MISSING:
            field = replace(field, default=self._literal(field, raw, evaluated))
        prefilled = field.default not in (None, "", []) or self._is_unevaluated(raw.default)
        demanded = any(rule.enforced and rule.name in ("required", "accepted") for rule in field.rules)
        # The modeller's default for a choice is a suggestion, which the person has not made.
        suggested = field.kind == "choice" and field.default is not None and not field.held
        return replace(field, required=field.decision or suggested or (demanded and not prefilled))

    def _evaluated(self, field: Field, raw: FormField) -> Any:
        """The field's `defaultValue`, as a value again where the engine has made text of it."""
        if self._is_unevaluated(raw.default):
            if field.kind in _UNTYPED and may_be_lost(raw.default):
                message = (
                    "Its default is computed. If that gives an object or a list, and the engine makes "
                    "text of it, assistants cannot finish the task."
                )
                self._warn(raw, "computed-default", message)
            return MISSING
        text, drawn = raw.default, self._drawn_part(raw, "default")
        if not isinstance(text, str):
            return MISSING if text is None and self.token.named_by(drawn) is not None else text
        value = original(text, drawn, field.id, self.token, computed=raw.computed)
        if value is LOST and field.read_only and field.kind == "text" and drawn and not code_of(drawn):
            # A sentence with expressions in it is text on any engine, and nobody could replace this one.
            return text
        if value is LOST and field.kind not in _UNTYPED and OBJECT_TEXT not in text:
            value = _from_javascript(field, text)
            return LOST if field.multiple and value is text else value
        if not isinstance(value, str):
            return value
        if not raw.computed:
            return value if field.kind not in NUMBERS or (number := drawn_number(value)) is None else number
        is_held = self.token.named_by(drawn) is not MISSING or value == self.token.get(field.id)
        return value if is_held else _from_javascript(field, value)

    def _literal(self, field: Field, raw: FormField, value: Any) -> Any:
        default = _fitting(field, value)
        if default is None and value not in ("", []):
            shown = "" if field.secret else f" {quote(as_text(value))}"
            message = f"The default{shown} does not fit the type {field.type}, so it is dropped."
            self._warn(raw, "unfit-default", message)
        return default

    def _is_unevaluated(self, value: object) -> bool:
        """Whether the value depends on an expression that the engine has yet to evaluate."""
        return not self.live and isinstance(value, str) and "${" in value

    def _shown(self, raw: FormField, part: str) -> str:
        return self._text(_part(raw, part), self._drawn_part(raw, part))

    def _text(self, value: object, drawn: object) -> str:
        text = self.token.without_files(as_text(value).strip())
        return self.token.without_passwords(text, drawn) if self.live else with_gaps(text)

    def _masked(self, text: str, raw: FormField, part: str) -> str:
        return self.token.without_passwords(text, self._drawn_part(raw, part))

    def _drawn_part(self, raw: FormField, part: str) -> Any:
        drawn = self.drawn_fields.get(raw.id)
        return _part(drawn, part) if drawn else None

    def _warn(self, raw: FormField, code: WarningCode, message: str) -> None:
        self.warnings.append(FieldWarning(raw.id, code, message))


def _part(field: FormField, name: str) -> Any:
    return getattr(field, name) if name in ("label", "default") else field.custom.get(name)


def _fitting(field: Field, value: object) -> Any:
    """A prefilled value in the field's type, or None."""
    if value in (MISSING, "") or is_left_out(field, value):
        return None
    try:
        converted = convert(field, value)
    except InvalidValue:
        return None
    return None if field.multiple and not converted else converted


def _from_javascript(field: Field, text: str) -> Any:
    """Turns an expression's text back into a number, boolean or list of choices, if that is unambiguous."""
    kind = replace(field, kind="number", minimum=None, maximum=None) if field.kind in NUMBERS else field
    value = _fitting(kind, text)
    is_exact = field.kind in (*NUMBERS, "boolean") and as_text(value) == text
    return value if value is not None and (is_exact or (field.kind == "choice" and field.multiple)) else text
