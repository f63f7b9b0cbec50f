"""What each kind of step does when a token reaches it: finish at once, wait, or raise `Failure`."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING

from SpiffWorkflow.bpmn.specs.event_definitions.timer import TimerEventDefinition as Timers

from .errors import Failure, Refusal
from .forms import form_members

if TYPE_CHECKING:
    from .instance import Step

logger = logging.getLogger(__package__)

_NESTING = 30
_TOPIC = "{http://camunda.org/schema/1.0/bpmn}topic"


def perform(step: "Step") -> None:
    if len(step.node.flows) > 1 and not step.node.kind.endswith("Gateway"):
        raise Failure(f"`{step.node.id}` has several outgoing flows, which only a gateway may have.")
    _BY_KIND.get(step.node.kind, _pass_on)(step)


def _pass_on(step: "Step") -> None:
    step.instance.finish_step(step, step.token)


def _user_task(step: "Step") -> None:
    step.suspend(**form_members(step.node, step.instance.js(step.token), step.instance.runtime.quirks))


def _manual_task(step: "Step") -> None:
    if step.node.properties.get("requiresConfirmation") == "false":
        _pass_on(step)
    else:
        step.suspend()


def _script(step: "Step") -> None:
    result = step.instance.js(step.token).run(step.node.script or "")
    step.instance.finish_step(step, {} if result is None else result)


def _service(step: "Step") -> None:
    runtime, topic = step.instance.runtime, step.node.attributes.get(_TOPIC)
    if topic and any(fnmatchcase(topic, pattern) for pattern in runtime.held_topics):
        task = {"externalTaskId": runtime.new_id(), "topic": topic, "state": "pending", "isSingleTry": False}
        step.suspend(externalTaskData=task | {"payload": step.token})
        return
    if not runtime.has_skipped_a_service:
        runtime.has_skipped_a_service = True
        logger.warning(
            "The local engine has no workers: it finishes external tasks with the token unchanged."
        )
    _pass_on(step)


def _catch(step: "Step") -> None:
    node, clock = step.node, step.instance.runtime.clock
    if node.event == "timer":
        text = step.instance.js(step.token).text(node.trigger or "")
        clock.after(_seconds_until(text, clock.now()), partial(step.resume, step.token))
        step.suspend()  # a live timer does not say when it fires
    elif node.kind == "receiveTask":
        step.suspend(messageName=node.trigger)
    elif node.event in ("message", "signal"):
        step.suspend(eventName=node.trigger)
    else:
        _pass_on(step)


def _seconds_until(timer: str, now: float) -> float:
    start = datetime.fromtimestamp(now, UTC)
    try:
        # Of a cycle, only the first round is run.
        due = Timers.parse_time_or_duration(timer.split("/")[1] if timer.startswith("R") else timer)
        wait = due - start if isinstance(due, datetime) else Timers.get_timedelta_from_start(due, start)
    except Exception as error:  # Spiff raises nothing narrower
        raise Failure(f"The timer `{timer}` is no ISO 8601 duration, date or cycle.") from error
    return float(wait.total_seconds())


def _throw(step: "Step") -> None:
    node, runtime = step.node, step.instance.runtime
    if node.event == "error":
        raise Failure(node.name or f"The error end event `{node.id}` was reached.", node.trigger or "")
    if node.event in ("message", "signal") and node.trigger:
        step.json["messageName" if node.kind == "sendTask" else "eventName"] = node.trigger
        runtime.clock.after(0, partial(runtime.trigger, node.event, node.trigger, step.token))
    _pass_on(step)


def _call(step: "Step") -> None:
    instance = step.instance
    child = instance.children.get(step.place)
    if child and child.state in ("error", "terminated"):
        child.caller = step
        child.restart()
    elif child and child.caller and child.caller.json["state"] == "terminated":
        # It had ended when another branch failed, and only its result is still to be taken.
        child.caller = step
        instance.runtime.clock.after(0, partial(step.resume, child.json["endToken"]))
    elif instance.depth >= _NESTING:
        raise Failure(f"Processes are nested more than {_NESTING} deep.")
    else:
        payload = step.node.properties.get("payload")
        token = instance.js(step.token).evaluate(payload) if payload else step.token
        try:
            child = instance.children[step.place] = instance.runtime.start_child(step, token)
        except Refusal as refusal:
            raise Failure(str(refusal)) from refusal
    step.child = child
    called = step.node.attributes.get("calledElement")
    step.suspend(childProcessInstanceId=child.id, targetProcessModelId=called)


_BY_KIND: dict[str, Callable[["Step"], None]] = {
    "userTask": _user_task,
    "manualTask": _manual_task,
    "task": lambda step: step.suspend(),
    "scriptTask": _script,
    "serviceTask": _service,
    "businessRuleTask": _service,
    "receiveTask": _catch,
    "intermediateCatchEvent": _catch,
    "boundaryEvent": _catch,
    "sendTask": _throw,
    "intermediateThrowEvent": _throw,
    "endEvent": _throw,
    "subProcess": _call,
    "callActivity": _call,
}
