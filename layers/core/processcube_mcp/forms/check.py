"""Checks one set of values against a form, and gathers every fault before it refuses."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from processcube_mcp.forms import rules
from processcube_mcp.forms.convert import convert, is_blank, is_left_out
from processcube_mcp.forms.errors import FieldError, FormError, InvalidValue, listing, nearest
from processcube_mcp.forms.field import NOTATIONS, Field, Rule
from processcube_mcp.forms.files import files_in, refuse_shown_files, refuse_texts_as_files, with_bytes
from processcube_mcp.forms.masking import MASK, holds_mask, masked
from processcube_mcp.forms.structures import sendable, storable, to_object
from processcube_mcp.language import quote, say
from processcube_mcp.text import as_text, cut

if TYPE_CHECKING:
    from processcube_mcp.forms.form import Form

# Looking for the nearest key costs time for every field.
_UNKNOWN_KEYS_EXPLAINED = 10


@dataclass(frozen=True)
class Answer:
    # The engine gets these converted values by original id, with defaults, hidden and read-only ones.
    values: dict[str, Any]
    # The defaults that were applied, by original id, as a caller may see them.
    defaults: dict[str, Any]
    # The ids of all values that the caller did not give.
    left_out: set[str]


class Check:
    def __init__(self, form: "Form") -> None:
        self.form = form
        self.answer = Answer({}, {}, set())
        self.faults: dict[str, FieldError] = {}
        self.held = [form.token, *(field.default for field in form.inputs)]
        self.held_files = [file for _, file in files_in(self.held)]

    def run(self, values: object, clear: Sequence[object]) -> Answer:
        try:
            given = {} if is_blank(values) else to_object(values)
        except InvalidValue as invalid:
            raise FormError([_fault_of_all(invalid)]) from None
        cleared = [as_text(name).strip() for name in clear]
        for field in self.form.inputs:
            names = dict.fromkeys((field.key, field.id))
            sent = [given[name] for name in names if not is_left_out(field, given.get(name))]
            if any(name in cleared for name in names):
                self._clear(field, sent)
            else:
                (self._take if field.editable else self._keep_read_only)(field, sent)
        self._enforce_rules()
        faults = [self.faults[field.id] for field in self.form.inputs if field.id in self.faults]
        others = {key: value for key, value in given.items() if key not in self.form.by_name}
        if self.form.free:
            faults += self._pass_on(others)
            for name in cleared:
                if name not in self.form.by_name:
                    faults += self._clear_other(name, others.get(name))
        else:
            unknown = [key for key, value in others.items() if value is not None]
            faults += self._unknown(unknown + [name for name in cleared if name not in self.form.by_name])
        if faults:
            raise FormError(faults)
        return self.answer

    def _take(self, field: Field, sent: list[Any]) -> None:
        if len(sent) == 2 and as_text(sent[0]) != as_text(sent[1]):
            both = quote(field.id)
            self._fault(
                field, say(f"Hat unter {both} einen anderen Wert.", f"Has another value under {both}.")
            )
        elif sent and field.secret and sent[0] == MASK:
            self._keep_secret(field)
        elif sent:
            try:
                self.answer.values[field.id] = self._converted(field, sent[0])
            except InvalidValue as invalid:
                self._fault(field, f"{_subject(field, sent[0])} {invalid}")
        elif field.lost:
            self._fault(field, _lost(field), missing=True)
        elif field.required:
            self._fault(field, _missing(field), missing=True)
        else:
            self._apply_default(field)
            if field.default is not None:
                self.answer.defaults[field.id] = field.shown_default

    def _converted(self, field: Field, value: Any) -> Any:
        try:
            # The default may hold files that the task's data does not.
            converted = convert(field, with_bytes(value, field.default), self.held_files)
            # An object that came as JSON text shows its files only now.
            converted = with_bytes(converted, self.held_files)
            refuse_texts_as_files(converted, self.held_files)
            refuse_shown_files(converted, self.held)
        except InvalidValue:
            # Repeating what the process holds is the same as leaving it out.
            if (
                field.held
                and not field.decision
                and repr(value) in map(repr, (field.default, field.shown_default))
            ):
                return deepcopy(field.default)
            raise
        converted = self._unmasked(converted, field.default)
        return storable(converted)

    def _unmasked(self, value: Any, default: Any) -> Any:
        """Restores the passwords of an unchanged default. In any other value, a mask is ambiguous."""
        password_ids = self.form.password_ids
        # Stars that a task without passwords holds itself are no mask.
        if not holds_mask(value) or (not password_ids and holds_mask(self.held)):
            return value
        if value == masked(default, password_ids):
            return deepcopy(default)
        raise InvalidValue(
            "enthält die Maske statt eines Passworts. Das Feld weglassen oder mit dem Passwort senden.",
            "holds the mask in place of a password. Leave the field out, or send it with the password.",
        )

    def _apply_default(self, field: Field) -> None:
        if field.held or field.default is not None:
            # The default is copied, since hooks may change the answer in place.
            self.answer.values[field.id] = deepcopy(field.default)
            self.answer.left_out.add(field.id)

    def _clear(self, field: Field, sent: list[Any]) -> None:
        if not field.editable:
            self._fault(field, _set_by_the_process())
        elif field.decision:
            self._fault(
                field,
                say("Ist eine Entscheidung und bleibt nicht leer.", "Is a decision, and cannot be cleared."),
            )
        elif any(value not in ("", []) for value in sent):
            self._fault(field, _given_and_cleared())
        else:
            self._empty(field.id)

    def _clear_other(self, key: str, value: Any) -> list[FieldError]:
        if value not in (None, "", []):
            return [FieldError(cut(key, 80), _given_and_cleared())]
        self._empty(key)
        return []

    def _empty(self, key: str) -> None:
        """An engine that merges the result into the token would keep the old value of an absent key."""
        if isinstance(self.form.token, dict) and key in self.form.token:
            self.answer.values[key] = None
            self.answer.left_out.add(key)

    def _keep_secret(self, field: Field) -> None:
        """The mask, sent back, stands for the value that it hid."""
        if field.default is None:
            self._fault(field, say("Ist nur die Maske, nicht der Wert.", "Is only the mask, not the value."))
        else:
            self.answer.values[field.id] = deepcopy(field.default)

    def _keep_read_only(self, field: Field, sent: list[Any]) -> None:
        self._apply_default(field)
        if field.lost:
            self._fault(field, _lost(field))
        elif not all(_is_current_value(field, value) for value in sent):
            self._fault(field, _set_by_the_process())

    def _enforce_rules(self) -> None:
        for field in self.form.inputs:
            if not field.rules or not field.editable or field.id in self.faults:
                continue
            value = self.answer.values.get(field.id)
            is_default = field.id in self.answer.defaults
            try:
                rules.enforce(field.rules, value, self.answer.values)
            except InvalidValue as invalid:
                subject = _subject(field, value) + (say(" (Vorgabe)", " (the default)") if is_default else "")
                self._fault(
                    field, f"{subject} {invalid}", missing=is_default or value is None, rules=invalid.rules
                )
            except TimeoutError:
                message = say(
                    "Das Muster des Formulars braucht für diesen Wert zu lange. Vermutlich passt er nicht.",
                    "The form's pattern takes too long on this value, which probably does not match.",
                )
                self._fault(field, message)
                return  # Stopping here keeps a form with many slow patterns to one time limit.

    def _pass_on(self, others: dict[str, Any]) -> list[FieldError]:
        try:
            refuse_texts_as_files(storable(others), self.held_files)
            refuse_shown_files(others, self.held)
            self.answer.values.update(self._unmasked(others, None))
        except InvalidValue as invalid:
            return [_fault_of_all(invalid)]
        return []

    def _unknown(self, names: list[str]) -> list[FieldError]:
        keys = [cut(str(name), 80) for name in names]
        if not keys:
            return []
        editable = [field for field in self.form.inputs if field.editable]
        spellings = {name[:64].casefold(): f.key for f in editable for name in (f.label, f.id, f.key) if name}
        known = listing([field.key for field in editable]) or say("keine", "none")
        faults = []
        for position, key in enumerate(keys):
            message = say("Unbekannt.", "Unknown.")
            message += nearest(key, spellings) if position < _UNKNOWN_KEYS_EXPLAINED else ""
            message += say(f" Erlaubt: {known}.", f" Allowed: {known}.") if position == 0 else ""
            faults.append(FieldError(key, message))
        return faults

    def _fault(
        self, field: Field, message: str, *, missing: bool = False, rules: Sequence[Rule] = ()
    ) -> None:
        self.faults[field.id] = FieldError(field.key, message, missing, rules)


def _fault_of_all(invalid: InvalidValue) -> FieldError:
    return FieldError("", say(f"Die Eingabe {invalid}", f"The input {invalid}"))


def _set_by_the_process() -> str:
    return say(
        "Wird vom Prozess gesetzt und ist nicht änderbar. Bitte weglassen.",
        "The process sets this field, and it cannot be changed. Leave it out.",
    )


def _given_and_cleared() -> str:
    return say("Hat einen Wert und steht in clear.", "Has a value, and is in clear too.")


def _lost(field: Field) -> str:
    cause = say(
        "Die Engine gibt die berechnete Vorgabe nur als Text, aus dem sich ihr Wert nicht ergibt. ",
        "The engine gives its computed default only as text, from which the value cannot be told. ",
    )
    if field.editable:
        return cause + say("Einen Wert senden oder in clear nennen.", "Send a value, or name it in clear.")
    return cause + say(
        "So ginge der Wert verloren: Bitte im Portal abschließen oder das Diagramm ändern lassen.",
        "Finishing here would lose it: use the portal, or have the diagram changed.",
    )


def _is_current_value(field: Field, value: object) -> bool:
    with suppress(InvalidValue):
        current = as_text(field.default)
        return (
            value in (field.default, field.shown_default)
            or current == as_text(sendable(value))
            or current == as_text(convert(field, value))
        )
    return False


def _subject(field: Field, value: object) -> str:
    """Names the value in a message without showing a password."""
    if value is None:
        return say("Der fehlende Wert", "The missing value")
    if not field.secret and field.kind not in ("object", "array", "file") and not isinstance(value, dict):
        with suppress(InvalidValue):
            return quote(as_text(masked(sendable(value), field.password_ids)))
    return say("Der Wert", "The value")


def _missing(field: Field) -> str:
    message = say("Fehlt", "Missing") + (f" ({cut(field.label, 80)})." if field.label else ".")
    allowed = listing(field.choices) or (
        "true, false" if field.kind == "boolean" else NOTATIONS.get(field.kind)
    )
    if allowed:
        message += say(f" Erlaubt: {allowed}.", f" Allowed: {allowed}.")
    if field.default not in (None, "", []):
        default = quote(as_text(field.shown_default))
        message += say(
            f" Die Vorgabe {default} gilt nicht von selbst: Bitte die Entscheidung ausdrücklich angeben.",
            f" The default {default} is not applied by itself: state the decision.",
        )
    return message
