"""One process in the catalogue: a small index row, and JSON that is parsed only when it is needed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter

from processcube_mcp.bpmn.model import DrawnTask, Process, StartEvent
from processcube_mcp.catalog import names
from processcube_mcp.catalog.definitions import about, finish_definition, start_definition
from processcube_mcp.json_values import Json
from processcube_mcp.text import cut, tidy


class Start(NamedTuple):
    id: str
    lane: str | None


class FinishTool(NamedTuple):
    node_id: str
    lane: str | None
    plain_name: str | None
    hashed_name: str


class Row(NamedTuple):
    """What listing, searching and permitting need to know of every process."""

    id: str
    definition_id: str
    enabled: bool
    name: str
    summary: str
    # Further text that a search matches.
    keywords: str
    tool: str
    # The plain start events or, where there is none, the others. `Entry.starts` gives them typed.
    starts: Sequence[Sequence[Any]]
    # Why only the policy file can open it: "no_plain_start", "cannot_start_in_portal" or None.
    closed: str | None
    # Those in use. Holding one lets a caller follow an instance, unless it is personal there.
    lanes: list[str | None]
    # These are plain lists, as stored. `Entry.finish_tools` gives them typed.
    finish_tools: Sequence[Sequence[Any]]
    password_ids: list[str]
    calls: list[str]
    has_children: bool
    # The node id and lane of each task, by which the engine is asked for a caller's.
    tasks: Sequence[Sequence[Any]]
    # Who may see something of a start payload: the lanes of the first tasks, and all by `mcpSubject`.
    first_lanes: list[str | None]
    subject: str | None
    # What earlier versions had besides, so that filters and searches lose none of their cases.
    earlier_labels: Sequence[str] = ()
    earlier_lanes: Sequence[str] = ()
    earlier_calls: Sequence[str] = ()
    # Whether it may have ended tasks in none of `lanes`.
    has_stray_tasks: bool = False

    @property
    def ever_calls(self) -> list[str]:
        return [*self.calls, *self.earlier_calls]


@dataclass(frozen=True)
class Entry:
    row: Row
    process_json: bytes
    tools_json: bytes

    @classmethod
    def of(cls, process: Process, definition_id: str) -> Self:
        events = process.plain_starts or list(process.start_events)
        named = [task for task in process.tasks if task.kind == "user" and task.name]
        row = Row(
            id=process.id,
            definition_id=definition_id,
            enabled=process.executable,
            name=process.name,
            summary=cut(tidy(about(process, events)), 300),
            keywords=_keywords(events, named),
            tool=names.start_name(process.id),
            starts=[Start(event.id, event.lane) for event in events],
            closed=_why_closed(process),
            lanes=sorted(lanes_in_use(process), key=lambda lane: lane or ""),
            finish_tools=[
                FinishTool(
                    task.id,
                    task.lane,
                    names.plain_finish_name(task.name),
                    names.hashed_finish_name(process.id, task.id, task.name),
                )
                for task in named
            ],
            password_ids=sorted(process.password_ids),
            calls=sorted(process.called_processes),
            has_children=process.has_children,
            tasks=task_lanes(process),
            first_lanes=[task.lane for task in process.tasks if task.id in process.first_tasks],
            subject=process.declared("subject"),
        )
        tools = {
            "start": start_definition(process, events),
            "finish": {task.id: finish_definition(process, task) for task in named},
        }
        return cls(row, _processes().dump_json(process, exclude_defaults=True), json.dumps(tools).encode())

    @cached_property
    def process(self) -> Process:
        return _processes().validate_json(self.process_json)

    @cached_property
    def starts(self) -> list[Start]:
        return [Start(*start) for start in self.row.starts]

    @cached_property
    def finish_tools(self) -> list[FinishTool]:
        return [FinishTool(*tool) for tool in self.row.finish_tools]

    def start_definition(self, starts: list[Start]) -> Json:
        """The tool for a caller who may use these start events."""
        if starts == self.starts:
            return dict(self._tools["start"])
        ids = {start.id for start in starts}
        return start_definition(
            self.process, [event for event in self.process.start_events if event.id in ids]
        )

    def finish_definition(self, node_id: str) -> Json:
        return dict(self._tools["finish"][node_id])

    @cached_property
    def _tools(self) -> dict[str, Any]:
        return dict(json.loads(self.tools_json))


def lanes_in_use(process: Process) -> set[str | None]:
    """A stray shape outside the lanes must not open the process to everyone; a start or a task does."""
    starts = process.plain_starts or process.start_events
    return {*process.lanes, *(event.lane for event in starts), *(task.lane for task in process.tasks)}


def task_lanes(process: Process) -> list[list[Any]]:
    return [[task.id, task.lane] for task in process.tasks]


def is_set(properties: dict[str, str], name: str) -> bool:
    """Modellers add such a mark with `true` or with no value at all."""
    return any(key.lower() == name.lower() and value.lower() != "false" for key, value in properties.items())


def needs_confirmation(element: Process | DrawnTask) -> bool:
    """A process may be marked on its pool or on a start event."""
    starts = element.start_events if isinstance(element, Process) else ()
    return any(is_set(each, "mcpConfirm") for each in (element.properties, *(s.properties for s in starts)))


def _keywords(events: list[StartEvent], tasks: list[DrawnTask]) -> str:
    """Keeps each word only once, since every load of the catalogue parses this text."""
    texts = [*(task.name for task in tasks), *(event.documentation for event in events)]
    texts += (task.documentation for task in tasks)
    return cut(" ".join(dict.fromkeys(" ".join(texts).split())), 1_000)


def _why_closed(process: Process) -> str | None:
    if not process.plain_starts:
        return "no_plain_start"
    return "cannot_start_in_portal" if is_set(process.properties, "cannot_start_in_portal") else None


@cache
def _processes() -> TypeAdapter[Process]:
    return TypeAdapter(Process)
