"""What the chat's views get beyond a result's facts. It travels in `_meta`, which a model does not see."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.task import Task
from processcube_mcp.bpmn.model import Process, StartEvent
from processcube_mcp.engine.models import Instance
from processcube_mcp.forms import Field, FormError, masked
from processcube_mcp.forms.coercion import kind_of
from processcube_mcp.forms.convert import convert, is_left_out
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.field import NOTATIONS, Choice, Kind, Rule
from processcube_mcp.forms.files import files_in, with_bytes, without_bytes
from processcube_mcp.forms.payload import Payload
from processcube_mcp.json_values import Json, as_json, present
from processcube_mcp.limits import FILE_BYTES, PICTURE_CHARACTERS, RESULT_CHARACTERS
from processcube_mcp.text import as_text, cut
from processcube_mcp.tools.presentation.size_limit import cut_to, within_limit
from processcube_mcp.tools.result import Result

FILE_KEY = "processcube/file"
FORM_KEY = "processcube/form"
NOT_DONE_KEY = "processcube/notDone"
PICTURE_KEY = "processcube/picture"
STARTS_KEY = "processcube/starts"

ForView = Annotated[bool, "Leave out."]

# A view needs about so much of the facts beside its form or picture.
MIN_FACT_CHARACTERS = 10_000

_MARKS = {"finished": "done", "suspended": "waiting", "running": "waiting", "error": "failed"}
_TYPES = {bool: "boolean", int: "number", float: "number", dict: "object", list: "array"}


def with_meta_in_facts(result: Result) -> Result:
    """Some hosts give a view no `_meta`. This runs after the hooks, so what they take out stays out."""
    parts = {key: result.meta[key] for key in (FORM_KEY, STARTS_KEY, PICTURE_KEY) if key in result.meta}
    if not parts:
        return result
    if form := parts.get(FORM_KEY):
        parts[FORM_KEY] = _without_proposed_files(form)
    result = within_limit(result)
    # The form says what these say.
    facts = {key: value for key, value in result.data.items() if key not in ("schema", "inputSchema")}
    # Facts go out twice, and a cut form would be of no use.
    room = RESULT_CHARACTERS // 2 - len(as_json([result.message, parts])) - 100
    if len(as_json(facts)) > room >= MIN_FACT_CHARACTERS:
        facts = cut_to(replace(result, data=facts), room).data
    return replace(result, data=facts | {"view": parts}) if len(as_json(facts)) <= room else result


def _without_proposed_files(form: Json) -> Json:
    """A model may read the facts, and a view could not send a file without its bytes."""

    def without_files(members: Json) -> Json:
        return {key: value for key, value in members.items() if not any(files_in(value))}

    others = {"others": without_files(form["others"])} if "others" in form else {}
    return form | {"fields": list(map(without_files, form["fields"]))} | others


def usable_in(proposed: Json, task: Task) -> Json:
    """The proposed values that the task's form shows, which are never passwords."""
    form = form_of(task, proposed)[FORM_KEY]
    shown = {field["key"]: field["proposed"] for field in form["fields"] if "proposed" in field}
    return {**form.get("others", {}), **shown}


def form_of(task: Task, proposed: Json) -> Json:
    faults = _faults(task.form.check, with_bytes(proposed, task.step.data))
    hidden = task.password_ids_among(proposed)
    proposed = {key: value for key, value in proposed.items() if not _holds_password({key: value}, hidden)}
    fields = [_draw(field, proposed) for field in task.form.fields if field.kind != "hidden"]
    form = {"fields": fields, "fileBytes": FILE_BYTES, "description": task.description, "faults": faults}
    if task.form.free:
        form["custom"] = True
        taken = {name for field in task.form.fields for name in (field.id, field.key)} | task.password_ids
        form["others"] = {
            key: value
            for key, value in proposed.items()
            if key not in taken and not _holds_password(value, task.password_ids)
        }
    return {FORM_KEY: form}


def start_forms(process: Process, events: Sequence[StartEvent], proposed: Json) -> Json:
    return {STARTS_KEY: [_start_form(Payload(process, event), proposed) for event in events]}


def _start_form(payload: Payload, proposed: Json) -> Json:
    event = payload.event
    fields = [_draw(field, {}) for field in payload.form.fields if field.kind != "hidden"]
    fields += [drawn for drawn in _undeclared_fields(payload) if drawn["key"] not in payload.form.by_name]
    form = {"id": event.id, "name": event.name or event.id, "fields": fields, "fileBytes": FILE_BYTES}
    others = {"others": {}, "custom": bool(event.properties.get("customForm"))} if payload.form.free else {}
    return form | others | {"faults": _faults(payload.check, proposed)}


def _undeclared_fields(payload: Payload) -> list[Json]:
    """The keys of a start's contract or, where it has no form either, of its example."""
    if payload.contract:
        shape = payload.contract.shape
        members = shape.get("properties", {}).items()
        return [_draw(_member(key, node, key in shape.get("required", ())), {}) for key, node in members]
    if payload.form.inputs or not isinstance(example := payload.example, dict):
        return []
    # The server does not convert such values, so the view has to.
    return [
        _draw(_member(key, {"type": _TYPES.get(type(value))}, False), {})
        | {"unconverted": True, "placeholder": cut(as_text(value), 200)}
        for key, value in example.items()
    ]


def _member(key: str, schema: Json, required: bool) -> Field:
    choices = tuple(Choice(as_text(each)) for each in schema.get("enum", ()))
    plain: Kind = schema["type"] if schema.get("type") in ("object", "array") else "text"
    kind = "choice" if choices else kind_of(schema) or plain
    return Field(
        id=key,
        key=key,
        type=kind,
        kind=kind,
        label=schema.get("title", ""),
        hint=schema.get("description", ""),
        choices=choices,
        required=required,
        secret=schema.get("format") == "password",
    )


def _faults(check: Callable[[Json], object], values: Json) -> list[Json]:
    """Lets a view show every fault without sending anything."""
    try:
        check(values)
    except FormError as error:
        return [
            (replace(fault, rules=[Rule("required")]) if fault.missing and not fault.rules else fault).facts
            for fault in error.faults
        ]
    return []


def faults_in(proposed: Json, task: Task) -> list[str]:
    """So that a model learns of what it got wrong. What it left out is for the person to fill in."""
    try:
        task.form.check(with_bytes(proposed, task.step.data))
    except FormError as error:
        return [str(fault) for fault in error.faults if not fault.missing][:20]
    return []


async def plain_picture(instance: Instance, engine: AuthorizedEngine) -> Json:
    from processcube_mcp.bpmn.document import DiagramError
    from processcube_mcp.bpmn.shapes import shapes_of

    try:
        shapes = shapes_of(await engine.instances.diagram(instance) or "", instance.process_id)
    except DiagramError:
        return {}
    return {PICTURE_KEY: {"xml": shapes, "marks": {}}} if shapes and len(shapes) <= PICTURE_CHARACTERS else {}


async def picture_of(progress: Progress, engine: AuthorizedEngine) -> Json:
    if not (picture := await plain_picture(progress.instance, engine)):
        return {}
    # A shape's last visit counts, unless an earlier one is still open.
    own = (seen.step for seen in progress.steps if seen.step.process_id == progress.instance.process_id)
    is_running = progress.instance.state == "running"
    visits = sorted(own, key=lambda step: is_running and step.waiting)
    marks = {step.node_id: _MARKS.get(step.state) for step in visits}
    marks = {node: mark for node, mark in marks.items() if mark and (is_running or mark != "waiting")}
    return {PICTURE_KEY: picture[PICTURE_KEY] | {"marks": marks}}


def _draw(field: Field, proposed: Json) -> Json:
    secret = field.secret or _holds_password(field.default, field.password_ids)
    # A view cannot show such a default, and leaves the field out to keep it.
    withheld = field.default is not None and (secret or field.kind == "file")
    flags = {
        "label": field.label,
        "hint": field.hint,
        "placeholder": field.placeholder or NOTATIONS.get(field.kind),
        "choices": [{"key": key, "label": label} for key, label in field.choices],
        "multiple": field.multiple,
        "required": field.required,
        "readOnly": field.read_only,
        "secret": secret,
        "keeps": withheld and field.shown_default,
    }
    values = {
        "minimum": field.minimum,
        "maximum": field.maximum,
        "step": field.step,
        "default": None if withheld else without_bytes(field.default),
        "proposed": _proposal(field, proposed),
    }
    known = {name: value for name, value in values.items() if value is not None}
    return {"key": field.key, "type": field.type, "kind": field.kind} | present(flags) | known


def _proposal(field: Field, proposed: Json) -> Any:
    value = proposed.get(field.key, proposed.get(field.id))
    if field.editable and not field.secret and not is_left_out(field, value):
        with suppress(InvalidValue):
            converted = convert(field, value)
            return None if _holds_password(converted, field.password_ids) else converted
    return None


def _holds_password(value: Any, password_ids: frozenset[str]) -> bool:
    return bool(masked(value, password_ids) != value)
