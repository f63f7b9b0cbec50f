"""Reads the processes of a BPMN file. Elements are matched by namespace, so any prefix will do."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from processcube_mcp.bpmn.document import DiagramError, parse
from processcube_mcp.bpmn.expressions import with_gaps
from processcube_mcp.bpmn.graph import reachable
from processcube_mcp.bpmn.model import (
    PASSING,
    Definition,
    DrawnTask,
    FormField,
    Process,
    StartEvent,
    TaskKind,
)
from processcube_mcp.text import tidy

__all__ = ["DiagramError", "read_definition"]

BPMN = "{http://www.omg.org/spec/BPMN/20100524/MODEL}"
CAMUNDA = "{http://camunda.org/schema/1.0/bpmn}"

_TASK_KINDS: dict[str, TaskKind] = {"userTask": "user", "manualTask": "manual", "task": "plain"}
_SUB_PROCESSES = ("subProcess", "adHocSubProcess", "transaction")
_TIMES = ("timeDate", "timeDuration", "timeCycle")
_CONDITIONS = (
    "conditionExpression",
    "condition",
    "loopCondition",
    "completionCondition",
    "activationCondition",
)
# The portal shows this property as an element's description.
_PORTAL_DESCRIPTION = "engine.setCorrelationMetadata.description"
_FLOW_NODE_ENDINGS = ("Event", "Gateway", "Task", "task", "callActivity", *_SUB_PROCESSES)


@dataclass(frozen=True)
class _Node:
    element: Element
    id: str
    lane: str | None
    sub_process_id: str | None


def read_definition(xml: bytes | str) -> Definition:
    """Raises DiagramError if the text is not a BPMN 2.0 diagram."""
    root = parse(xml)
    if root.tag != f"{BPMN}definitions":
        raise DiagramError(
            f"The file is not a BPMN 2.0 diagram: its root is {root.tag[:120]}, not {BPMN}definitions."
        )
    pools = {
        _reference(p.get("processRef")): p for p in root.iterfind(f"{BPMN}collaboration/{BPMN}participant")
    }
    root_elements = {_reference(child.get("id")): child for child in root if child.get("id")}
    processes: dict[str, Process] = {}
    for element in root.iterfind(f"{BPMN}process"):
        process_id = _id(element)
        if process_id in processes:
            raise DiagramError(f"Two processes have the id '{process_id}'.")
        processes[process_id] = _process(element, pools.get(_reference(process_id), element), root_elements)
    return Definition(root.get("id", "").strip(), tuple(processes.values()))


def _process(element: Element, pool: Element, root_elements: dict[str, Element]) -> Process:
    """For a process without a pool, `pool` is the process element itself."""
    nodes: dict[str, _Node] = {}
    for node in _nodes(element, {}, None):
        if nodes.setdefault(node.id, node) is not node:
            raise DiagramError(f"Two elements of process '{_id(element)}' have the id '{node.id}'.")
    triggers = {node.id: _trigger(node.element, root_elements) for node in nodes.values()}
    timers = defaultdict[str, list[str]](list)
    for node in nodes.values():
        if triggers[node.id] == "timer":
            texts = (tidy(each.text) for each in node.element.iter() if _kind(each) in _TIMES)
            timers[_reference(node.element.get("attachedToRef"))] += texts

    def of_kind(*kinds: str) -> list[_Node]:
        return [node for node in nodes.values() if _kind(node.element) in kinds]

    following = defaultdict[str, list[str]](list)
    for flow in element.iterfind(f"{BPMN}sequenceFlow"):
        following[_reference(flow.get("sourceRef"))].append(_reference(flow.get("targetRef")))
    passing = {node.id for node in of_kind("startEvent", *PASSING)}
    given_the_payload = reachable(
        (node.id for node in of_kind("startEvent")), lambda id: following[id] if id in passing else ()
    )
    catching = of_kind("intermediateCatchEvent", "boundaryEvent")
    return Process(
        id=_id(element),
        name=tidy(element.get("name")) or tidy(pool.get("name")),
        documentation=_documentation(pool, element),
        executable=element.get("isExecutable", "").strip() == "true",
        properties=_properties(pool) or _properties(element),
        start_events=tuple(
            _start_event(node, root_elements)
            for node in nodes.values()
            if _kind(node.element) == "startEvent" and node.sub_process_id is None
        ),
        tasks=tuple(_task(node, timers[node.id]) for node in of_kind(*_TASK_KINDS)),
        node_lanes={node.id: node.lane for node in nodes.values()},
        calls={node.id: _reference(node.element.get("calledElement")) for node in of_kind("callActivity")},
        calls_with_payload=tuple(
            n.id for n in of_kind("callActivity") if _properties(n.element).get("payload")
        ),
        has_sub_processes=bool(of_kind(*_SUB_PROCESSES)),
        multi_instance=tuple(
            id for id, node in nodes.items() if "multiInstanceLoopCharacteristics" in map(_kind, node.element)
        ),
        first_tasks=tuple(node.id for node in of_kind(*_TASK_KINDS) if node.id in given_the_payload),
        receivers=(
            *(node.id for node in of_kind("receiveTask")),
            *(node.id for node in catching if triggers[node.id] == "message"),
        ),
        end_names={n.id: name for n in of_kind("endEvent") if (name := tidy(n.element.get("name")))},
        conditions=tuple(
            code for each in element.iter() if _kind(each) in _CONDITIONS and (code := tidy(each.text))
        ),
    )


def _nodes(container: Element, lanes: dict[str, str], parent: _Node | None) -> Iterator[_Node]:
    lanes.update(_lanes(container))
    for element in container:
        if not _kind(element).endswith(_FLOW_NODE_ENDINGS):
            continue
        node_id = _id(element)
        own_lane = lanes.get(_reference(node_id)) or lanes.get(_reference(element.get("attachedToRef")))
        node = _Node(element, node_id, (parent and parent.lane) or own_lane, parent.id if parent else None)
        yield node
        if _kind(element) in _SUB_PROCESSES:
            yield from _nodes(element, lanes, node)


def _lanes(container: Element) -> Iterator[tuple[str, str]]:
    """Each node with its named lanes, the innermost last."""
    for lane_set in container:
        if _kind(lane_set) == "laneSet":
            yield from _lane_members(lane_set, "")


def _lane_members(lane_set: Element, outer_name: str) -> Iterator[tuple[str, str]]:
    for lane in lane_set.iterfind(f"{BPMN}lane"):
        if name := tidy(lane.get("name")) or outer_name:
            yield from ((_reference(member.text), name) for member in lane.iterfind(f"{BPMN}flowNodeRef"))
        for children in lane.iterfind(f"{BPMN}childLaneSet"):
            yield from _lane_members(children, name)


def _trigger(event: Element, root_elements: dict[str, Element]) -> str | None:
    for child in event:
        is_reference = _kind(child) == "eventDefinitionRef"
        definition = root_elements.get(_reference(child.text), child) if is_reference else child
        if _kind(definition).endswith("EventDefinition"):
            return _kind(definition).removesuffix("EventDefinition")
    return None


def _start_event(node: _Node, root_elements: dict[str, Element]) -> StartEvent:
    return StartEvent(
        id=node.id,
        name=tidy(node.element.get("name")),
        lane=node.lane,
        trigger=_trigger(node.element, root_elements),
        sample=_properties(node.element).get("studio.defaultCustomStartToken") or None,
        documentation=_documentation(node.element),
        fields=_form_fields(node.element),
        properties=_properties(node.element),
    )


def _task(node: _Node, timers: list[str]) -> DrawnTask:
    return DrawnTask(
        id=node.id,
        kind=_TASK_KINDS[_kind(node.element)],
        name=tidy(node.element.get("name")),
        lane=node.lane,
        documentation=_documentation(node.element),
        fields=_form_fields(node.element),
        properties=_properties(node.element),
        deadlines=tuple(filter(None, [tidy(node.element.get(f"{CAMUNDA}dueDate")), *timers])),
    )


def _form_fields(element: Element) -> tuple[FormField, ...]:
    found = element.iterfind(f"{BPMN}extensionElements/{CAMUNDA}formData/{CAMUNDA}formField")
    return tuple(map(_form_field, found))


def _form_field(element: Element) -> FormField:
    return FormField.read(
        id=element.get("id"),
        type=element.get("type"),
        label=element.get("label"),
        default=element.get("defaultValue"),
        custom_form=element.get("customForm"),
        enum_values=(value.attrib for value in element.iterfind(f"{CAMUNDA}value")),
    )


def _properties(element: Element) -> dict[str, str]:
    found = element.iterfind(f"{BPMN}extensionElements/{CAMUNDA}properties/{CAMUNDA}property")
    return {name: p.get("value", "").strip() for p in found if (name := p.get("name", "").strip())}


def _documentation(*elements: Element) -> str:
    texts = ["".join(d.itertext()).strip() for e in elements for d in e.iterfind(f"{BPMN}documentation")]
    texts += (with_gaps(_properties(element).get(_PORTAL_DESCRIPTION, "")) for element in elements)
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


def _kind(element: Element) -> str:
    """The name of a BPMN element; empty for one of another namespace."""
    return element.tag.removeprefix(BPMN) if element.tag.startswith(BPMN) else ""


def _id(element: Element) -> str:
    if identifier := element.get("id", "").strip():
        return identifier
    name = tidy(element.get("name"))
    raise DiagramError(
        f"The {_kind(element)} '{name}' has no id." if name else f"A {_kind(element)} has no id."
    )


def _reference(text: str | None) -> str:
    """The id that a reference names. Some tools put the file's own namespace prefix before it."""
    return (text or "").strip().rpartition(":")[2]
