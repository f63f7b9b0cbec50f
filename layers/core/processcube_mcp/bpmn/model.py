"""What the product needs to know of a BPMN file."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from processcube_mcp.bpmn.expressions import names_member
from processcube_mcp.bpmn.graph import reachable
from processcube_mcp.json_values import objects_in
from processcube_mcp.text import as_text, tidy

TaskKind = Literal["user", "manual", "plain"]
CONTRACT = "engine.dataContract"
# These steps hand their token on as it is.
PASSING = ("exclusiveGateway", "manualTask", "task")


@dataclass(frozen=True)
class FormField:
    """A field as drawn in a diagram, or as the engine evaluated it for a waiting task."""

    id: str
    type: str = ""
    label: str = ""
    default: Any = None
    # The field's `customForm` JSON: hint, validation, entries and so on.
    custom: dict[str, Any] = field(default_factory=dict)
    # Id and name of each `camunda:value`.
    enum_values: tuple[tuple[str, str], ...] = ()
    # Whether the default is an expression's result, and so data rather than the modeller's text.
    computed: bool = False

    @property
    def is_password(self) -> bool:
        return self.type.lower() == "password"

    @property
    def is_lookup(self) -> bool:
        return self._property("lookup") not in (None, "false")

    @property
    def is_read_only(self) -> bool:
        return self._property("readonly") == "true"

    @property
    def is_typed_in(self) -> bool:
        return not self.is_read_only and self.type.lower() not in ("hidden", "header", "paragraph")

    @property
    def is_yes_no(self) -> bool:
        is_single_box = self.type.lower() == "checkbox" and not (self.custom.get("entries") or self.is_lookup)
        return is_single_box or self.type.lower() in ("boolean", "confirm")

    @property
    def is_choice(self) -> bool:
        return self.type.lower() in ("select", "radio", "enum", "checkbox") and not self.is_yes_no

    @property
    def options(self) -> Sequence[tuple[str, object]]:
        """The key and label of each choice."""
        entries = _objects(self.custom.get("entries"))
        pairs = [(as_text(entry.get("key")), entry.get("value")) for entry in entries]
        return (self.enum_values or pairs) if self.type.lower() == "enum" else (pairs or self.enum_values)

    def decides(self, tested: Callable[[str], bool]) -> bool:
        return self.is_yes_no or (self.is_choice and tested(self.id))

    def _property(self, name: str) -> str | None:
        for each in _objects(self.custom.get("customProperties")):
            if tidy(each.get("name")).lower() == name:
                return tidy(each.get("value")).lower()
        return None

    @classmethod
    def read(
        cls,
        *,
        id: object = None,
        type: object = None,
        label: object = None,
        default: Any = None,
        custom_form: object = None,
        enum_values: Iterable[Mapping[str, Any]] | None = None,
        computed: bool = False,
    ) -> Self:
        """Build a field from XML attributes or the engine's JSON.

        `custom_form` is JSON text or its object. `enum_values` holds objects with `id` and `name`.
        """
        return cls(
            id=as_text(id).strip(),
            type=tidy(type),
            label=as_text(label).strip(),
            default=default,
            custom=_json_object(custom_form),
            enum_values=tuple(
                (as_text(each.get("id")), tidy(each.get("name"))) for each in enum_values or ()
            ),
            computed=computed,
        )


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def labels_of(fields: Iterable[FormField]) -> dict[tuple[str, str], str]:
    """What people call each choice, by field id and key."""
    choices = ((each.id, option) for each in fields if each.is_choice for option in each.options)
    return {(id, key): tidy(label) for id, (key, label) in choices if label and "${" not in tidy(label)}


def with_copies(ids: Iterable[str], fields: Iterable[FormField]) -> frozenset[str]:
    """The ids, and those of the fields that are filled from one of them."""
    defaults = [(each.id, as_text(each.default).partition("${")[2]) for each in fields]
    return frozenset(reachable(ids, lambda key: (id for id, code in defaults if names_member(code, key))))


def _json_object(value: object) -> dict[str, Any]:
    """Returns {} for a text that is no JSON object, such as the URI in an older diagram's `customForm`."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def _password_keys(schema: dict[str, Any]) -> set[str]:
    """The keys that a JSON Schema marks as passwords, at any depth."""
    return {
        key
        for each in objects_in(schema, limit=None)
        for key, node in each.items()
        if isinstance(node, dict) and (node.get("format") == "password" or node.get("writeOnly") is True)
    }


@dataclass(frozen=True)
class StartEvent:
    id: str
    name: str = ""
    lane: str | None = None
    # None for a plain start event, else "message", "signal", "timer" and so on.
    trigger: str | None = None
    # The modeller's sample payload, as typed: it need not be valid JSON.
    sample: str | None = None
    documentation: str = ""
    fields: tuple[FormField, ...] = ()
    properties: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DrawnTask:
    """A step that waits for a person."""

    id: str
    kind: TaskKind = "user"
    name: str = ""
    lane: str | None = None
    documentation: str = ""
    fields: tuple[FormField, ...] = ()
    properties: dict[str, str] = field(default_factory=dict)
    # Its `camunda:dueDate`, and the texts of its boundary timers.
    deadlines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Process:
    id: str
    name: str = ""
    documentation: str = ""
    executable: bool = False
    # The pool's properties replace the process's own.
    properties: dict[str, str] = field(default_factory=dict)
    start_events: tuple[StartEvent, ...] = ()
    tasks: tuple[DrawnTask, ...] = ()
    # Every flow node, in sub-processes too, with its lane; None where it has no lane or a nameless one.
    node_lanes: dict[str, str | None] = field(default_factory=dict)
    # Each call activity with the process id that it names.
    calls: dict[str, str] = field(default_factory=dict)
    # Those that give the called process a payload of their own, in place of the token.
    calls_with_payload: tuple[str, ...] = ()
    has_sub_processes: bool = False
    # The activities that run once for each item of a list.
    multi_instance: tuple[str, ...] = ()
    # The tasks that can be given the start payload as it is.
    first_tasks: tuple[str, ...] = ()
    # The nodes that wait for a message.
    receivers: tuple[str, ...] = ()
    # The end events that have a name, by id.
    end_names: dict[str, str] = field(default_factory=dict)
    # The JavaScript that decides its course: conditions of flows, events and loops.
    conditions: tuple[str, ...] = ()

    @cached_property
    def lanes(self) -> frozenset[str]:
        return frozenset(filter(None, self.node_lanes.values()))

    @property
    def plain_starts(self) -> list[StartEvent]:
        return [event for event in self.start_events if event.trigger is None]

    @property
    def called_processes(self) -> set[str]:
        return set(filter(None, self.calls.values()))

    @property
    def has_children(self) -> bool:
        """Whether its instances can have others below them."""
        return bool(self.calls) or self.has_sub_processes

    @cached_property
    def fields(self) -> list[FormField]:
        forms = [*(task.fields for task in self.tasks), *(event.fields for event in self.start_events)]
        return [each for form in forms for each in form]

    @cached_property
    def labels(self) -> dict[tuple[str, str], str]:
        return labels_of(self.fields)

    def declared(self, name: str) -> str | None:
        """Its property `mcpSubject` or `mcpDue`."""
        return next((text for key, text in self.properties.items() if key.lower() == f"mcp{name}"), None)

    def task(self, node_id: str) -> DrawnTask | None:
        return self._tasks_by_id.get(node_id)

    @cached_property
    def _tasks_by_id(self) -> dict[str, DrawnTask]:
        return {task.id: task for task in self.tasks}

    def tests(self, field_id: str) -> bool:
        """Whether a condition names the field."""
        word = rf"(?<![\w$]){re.escape(field_id)}(?![\w$])"
        return any(field_id in condition and re.search(word, condition) for condition in self.conditions)

    @cached_property
    def password_ids(self) -> frozenset[str]:
        """The ids of password fields, of a contract's passwords, and of fields that are filled from one."""
        ids = {each.id for each in self.fields if each.is_password}
        for event in self.start_events:
            ids |= _password_keys(_json_object(event.properties.get(CONTRACT)))
        return with_copies(ids, self.fields)


@dataclass(frozen=True)
class Definition:
    """One BPMN file."""

    id: str
    processes: tuple[Process, ...]
