"""What a search for words may look at in one case."""

from collections.abc import Sequence
from typing import Any

from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case import Case
from processcube_mcp.access.case_data import Followed, Visible
from processcube_mcp.access.people import name_of
from processcube_mcp.bpmn.model import PASSING
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.forms.masking import masked_token
from processcube_mcp.json_values import abridged, as_json

_PASSING = {f"bpmn:{kind.lower()}" for kind in PASSING}


def in_task(task: Step, password_ids: frozenset[str] = frozenset()) -> Any:
    """An ended one is always abridged, since whether it comes so depends on the rest of the engine's page."""
    data = [task.data] if task.waiting else [abridged(task.data), abridged(task.result)]
    return without_bytes([masked_token(each, password_ids) for each in data])


def in_case(case: Case, visible: Visible) -> list[Any]:
    return [
        case.subject,
        name_of(case.starter),
        without_bytes(list(visible.own or ())),
        *(task.shown_data for task in visible.waiting),
        *(in_task(task.step, task.password_ids) for task in visible.past),
    ]


def may_see_in_tokens(parts: Sequence[str], followed: Followed, caller: Caller) -> bool:
    """False where the case alone rules out `sees_in_tokens`, which spares reading its steps."""
    instance, case = followed.instance, followed.case
    if caller.is_same(case.started_by) or not (process := case.diagrams.get(instance.id)):
        return True
    lanes = (case.lane_at(instance.id, task.lane) for task in process.tasks if task.id in process.first_tasks)
    return any(map(caller.holds_or_oversees, lanes)) or _holds(parts, case.subject_values)


async def sees_in_tokens(parts: Sequence[str], followed: Followed, visible: Visible, engine: Engine) -> bool:
    """Whether the caller can see for itself that the start or end token holds one of the texts."""
    instance, case = followed.instance, followed.case
    if _holds(parts, [*(visible.own or ()), case.subject_values if instance.id == case.id else None]):
        return True
    past = (task for task in visible.past if task.instance_id == instance.id)
    ids = {t.id for t in past if _holds(parts, masked_token(abridged(t.step.data), t.password_ids))}
    return bool(ids and ids & await _given_the_payload(instance, engine))


def _holds(parts: Sequence[str], data: Any) -> bool:
    text = as_json(data).encode(errors="replace").lower()
    return any(part.encode() in text for part in parts)


async def _given_the_payload(instance: Instance, engine: Engine) -> set[str]:
    """The steps whose data is known, by the case's course, to be its start token."""
    # A retry may have brought other data.
    steps = [] if instance.restarted_at else await engine.steps_of(instance.id)
    given, passing = set[str](), {step.id for step in steps if step.type == "bpmn:StartEvent"}
    while following := [step for step in steps if step.previous_id in passing and step.id not in given]:
        given |= {step.id for step in following}
        passing = {step.id for step in following if step.type.lower() in _PASSING}
    return given
