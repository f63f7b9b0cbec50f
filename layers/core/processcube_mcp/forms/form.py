"""A form: described to a model, and checked when the values come back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from processcube_mcp.bpmn.javascript import Path
from processcube_mcp.bpmn.model import FormField
from processcube_mcp.forms import rules
from processcube_mcp.forms.check import Answer, Check
from processcube_mcp.forms.field import NOTATIONS, Field
from processcube_mcp.forms.masking import NO_PAST, Past
from processcube_mcp.forms.schema import form_schema
from processcube_mcp.forms.task_fields import FieldReader, FieldWarning
from processcube_mcp.forms.token import Token


class Form:
    def __init__(
        self,
        fields: Sequence[Field],
        *,
        free: bool = False,
        warnings: Sequence[FieldWarning] = (),
        password_ids: frozenset[str] = frozenset(),
        token: Any = None,
    ):
        # The fields keep the form's order, and include headers and paragraphs.
        self.fields = tuple(fields)
        # A free form also takes keys for which it has no field.
        self.free = free
        self.warnings = list(warnings)
        self.password_ids = password_ids
        self.token = token
        self.inputs = [field for field in fields if field.kind != "display"]
        self.by_name = {name: field for field in self.inputs for name in (field.id, field.key)}

    @classmethod
    def of_task(
        cls,
        fields: Sequence[FormField],
        *,
        custom_form: bool = False,
        live: bool,
        token: Any = None,
        earlier: Mapping[Path, Any] | None = None,
        password_ids: frozenset[str] = frozenset(),
        past: Past = NO_PAST,
        drawn: Sequence[FormField] = (),
        tested: Callable[[str], bool] = lambda field_id: False,
    ) -> Self:
        """Reads a diagram's fields or, with `live`, those that the engine evaluated from `drawn` and `token`.

        `tested` tells whether a condition names a field.
        """
        reader = FieldReader(Token(token, password_ids, earlier or {}, past) if live else None, drawn, tested)
        return cls(
            reader.read(fields),
            free=custom_form,
            warnings=reader.warnings,
            password_ids=password_ids,
            token=token,
        )

    @property
    def instructions(self) -> list[str]:
        return [field.label for field in self.fields if field.kind == "display" and field.label]

    def schema(self) -> dict[str, Any]:
        return form_schema([field for field in self.fields if field.editable], free=self.free)

    def describe(self) -> list[dict[str, Any]]:
        return [_describe(field) for field in self.inputs if field.kind != "hidden"]

    def check(self, values: object, clear: Sequence[object] = ()) -> Answer:
        """Raises FormError with every fault. `clear` names the fields to leave empty."""
        return Check(self).run(values, clear)


def _describe(field: Field) -> dict[str, Any]:
    facts = {
        "id": field.key,
        "type": field.type,
        "label": field.label or None,
        "required": field.required or None,
        "readOnly": field.read_only or None,
        "choices": [{"key": key} | ({"label": label} if label else {}) for key, label in field.choices]
        or None,
        "multiple": field.multiple or None,
        "format": NOTATIONS.get(field.kind),
        "minimum": field.minimum,
        "maximum": field.maximum,
        "rules": rules.described(field.rules) or None,
        "default": field.shown_default,
        "hint": field.advice or None,
    }
    return {name: fact for name, fact in facts.items() if fact is not None}
