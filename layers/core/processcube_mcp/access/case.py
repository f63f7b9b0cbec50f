"""A case: an instance with its sub-processes and called processes, their diagrams, and its people."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from processcube_mcp.access.caller import Caller, is_among
from processcube_mcp.access.people import Directory, name_of
from processcube_mcp.access.policy import Policy
from processcube_mcp.bpmn.model import DrawnTask, FormField, Process
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.forms.masking import NO_PAST, Past, masked_alone
from processcube_mcp.json_values import values_at
from processcube_mcp.language import say
from processcube_mcp.records.cases import Act, CaseRecord
from processcube_mcp.text import as_text, cut, tidy

# Nobody holds it: a step whose diagram cannot be read stays closed.
UNKNOWN_LANE = "(unknown lane)"
MAX_SUBJECT_CHARACTERS = 120
# Seconds by which our clock and the engine's may differ.
CLOCK_SKEW = 1.0
_PLACEHOLDER = re.compile(r"\$?\{\s*([^{}]*?)\s*\}")


class Finish(NamedTuple):
    """A task that someone has finished, or is just finishing."""

    step_id: str
    node: str
    lane: str | None
    decided: frozenset[str]
    # None for someone unknown.
    person: Caller | None
    # The engine does not show it, so it may still fail.
    is_pending: bool = False


def inherits(process: Process, lane: str | None, policy: Policy) -> bool:
    """Rule 4: whether a step of a called process takes the lane of the call activity."""
    return not lane or (len(process.lanes) == 1 and is_among(lane, policy.open_lanes))


def decisions_among(fields: Iterable[FormField], tested: Callable[[str], bool]) -> list[str]:
    return [field.id for field in fields if field.is_typed_in and field.decides(tested)]


@dataclass(frozen=True)
class Case:
    # The outermost instance's id.
    id: str
    record: CaseRecord
    # By instance id, the outermost first. None where the diagram cannot be read.
    diagrams: dict[str, Process | None]
    # Their data may be abridged.
    instances: dict[str, Instance]
    # The password fields of the newest diagrams, and of the steps taken under a diagram that cannot be read.
    other_password_ids: frozenset[str]
    # By instance id, the lane of the call activity above it.
    call_lanes: dict[str, str | None]
    # By instance id, the call activities that lead to it.
    call_paths: dict[str, str]
    has_several_lanes: bool
    start_lane: str | None
    # As the policy file or the newest diagram declares it, so that a search knows where to look.
    subject_template: str | None
    people: Directory
    policy: Policy
    # The engine's ids for this server.
    service_ids: frozenset[str]
    # Empty until `Cases.with_past_passwords` has read them.
    past_passwords: Past = NO_PAST

    @property
    def process_id(self) -> str:
        return self.instances[self.id].process_id if self.id in self.instances else ""

    @cached_property
    def started_by(self) -> Caller | None:
        """A person or a machine."""
        if self.record.starter:
            return self.people.user(self.record.starter.caller)
        return self.engine_user(self._engine_starter)

    @property
    def starter(self) -> Caller | None:
        return None if self.started_by and self.started_by.machine else self.started_by

    @property
    def unknown_starter(self) -> str | None:
        """The engine's id of who started it there, if that is no known user."""
        return None if self.started_by else self._engine_starter

    @property
    def _engine_starter(self) -> str | None:
        """A case that a timer or a message began has an owner too, who did not start it."""
        instance, process = self.instances.get(self.id), self.diagrams.get(self.id)
        triggered = {event.id for event in (process.start_events if process else ()) if event.trigger}
        if not instance or instance.owner_id in self.service_ids or instance.start_event_id in triggered:
            return None
        return instance.owner_id

    def above(self, instance_id: str) -> Iterator[Instance]:
        instance = self.instances.get(instance_id)
        while instance and (instance := self.instances.get(instance.parent_id or "")):
            yield instance

    def family_of(self, instance_id: str) -> list[str]:
        """The ids of an instance and of all below it."""
        return [id for id in self.diagrams if instance_id in (id, *(each.id for each in self.above(id)))]

    def may_be_collected(self, data: Any) -> bool:
        """Whether it may be the list of what the rounds of a multi-instance activity gave."""
        return isinstance(data, list) and any(each and each.multi_instance for each in self.diagrams.values())

    def is_for_one_item(self, step: Step, within: str) -> bool:
        """Whether it is, or lies in, a multi-instance activity of the instance `within` or of one below."""
        own = self.diagrams.get(step.instance_id), step.node_id
        nodes = [own, *((process, node) for _, process, node in self._containers(step, within))]
        return any(process and node in process.multi_instance for process, node in nodes)

    def call_with_payload(self, step: Step, within: str) -> str | None:
        """The innermost instance around it, below `within`, whose call has a payload of its own."""
        around = self._containers(step, within)
        return next(
            (id for id, process, node in around if process and node in process.calls_with_payload), None
        )

    def _containers(self, step: Step, within: str) -> Iterator[tuple[str, Process | None, str]]:
        """Each instance around a step and below `within`, with the diagram and the node that run it."""
        line = filter(None, (self.instances.get(step.instance_id), *self.above(step.instance_id)))
        for each in takewhile(lambda each: each.id != within, line):
            call = self.call_paths.get(each.id, "").rstrip(">").rpartition(">")[2]
            yield each.id, self.diagrams.get(each.parent_id or ""), each.sub_process_id or call

    def engine_user(self, engine_id: str | None) -> Caller | None:
        return None if engine_id in self.service_ids else self.people.engine_user(engine_id)

    def name_for(self, engine_id: str) -> str:
        unknown = say("unbekannter Benutzer", "unknown user")
        return name_of(self.people.engine_user(engine_id)) or f"{unknown} ({cut(engine_id, 60)})"

    def is_personal(self, lane: str | None) -> bool:
        if not is_among(lane, [self.start_lane]) or is_among(lane, self.policy.shared_lanes):
            return False
        # An unknown starter may be a program that feeds a team's lane. Only the policy file can tell.
        return bool(self.starter or (is_among(lane, self.policy.personal_lanes) and self.unknown_starter))

    def lane_of(self, step: Step) -> str | None:
        """The engine's word, else the diagram's, since the engine's parser loses some lanes."""
        return lane_in(self.diagrams, self.call_lanes, self.policy, step.instance_id, step.node_id, step.lane)

    def lane_at(self, instance_id: str, lane: str | None) -> str | None:
        """What a lane of an instance's diagram counts as."""
        process = self.diagrams.get(instance_id)
        return (process and inherits(process, lane, self.policy) and self.call_lanes.get(instance_id)) or lane

    def node_of(self, step: Step) -> str:
        """Equal for each round of a loop, but not where two call activities run the same process."""
        return self.call_paths.get(step.instance_id, "") + step.node

    def holder_of(self, step: Step) -> str | None:
        """The engine's id of who has taken a task, or was given it."""
        return (step.reserved_by if step.task_kind == "user" else self.record.handed.get(step.id)) or None

    def drawn(self, step: Step) -> DrawnTask | None:
        """As the version that it runs has it."""
        process = self.diagrams.get(step.instance_id)
        return process.task(step.node_id) if process else None

    def decisions_of(self, step: Step) -> frozenset[str]:
        drawn = self.drawn(step)
        return frozenset(decisions_among(step.form_fields or (drawn.fields if drawn else ()), self.tests))

    def finishes_in(self, acts: Iterable[Act]) -> list[Finish]:
        """Those that the engine may not show yet."""
        return [
            Finish(
                a.step_id, a.node, a.lane, frozenset(a.decided), self.people.user(a.caller), is_pending=True
            )
            for a in acts
            if a.kind == "finish" and a.is_recent
        ]

    @cached_property
    def password_ids(self) -> frozenset[str]:
        return self.other_password_ids.union(*(each.password_ids for each in self.diagrams.values() if each))

    @cached_property
    def masked_payload(self) -> Any:
        payload = self.instances[self.id].payload if self.id in self.instances else None
        return masked_alone(payload, self.password_ids)

    @cached_property
    def labels(self) -> dict[tuple[str, str], str]:
        return {key: label for each in self.diagrams.values() if each for key, label in each.labels.items()}

    def tests(self, field_id: str) -> bool:
        """A called process's answer is often tested by its caller."""
        return any(process is None or process.tests(field_id) for process in self.diagrams.values())

    def end_name(self, instance: Instance) -> str | None:
        process = self.diagrams.get(instance.id)
        return (
            process.end_names.get(instance.end_event_id or "")
            if process and instance.state == "finished"
            else None
        )

    def stopped_by(self, instance: Instance) -> tuple[Caller | None, str]:
        """Who terminated an instance, and why."""
        since = instance.restarted_at.timestamp() - CLOCK_SKEW if instance.restarted_at else 0
        acts = [
            act
            for act in self.record.acts
            if act.kind in ("terminate", "withdraw", "retry") and act.at > since
        ]
        ours = (
            (self.people.user(acts[-1].caller), acts[-1].reason)
            if acts and acts[-1].kind != "retry"
            else (None, "")
        )
        person = self.engine_user(instance.terminated_by)
        if instance.state != "terminated":
            return None, ""
        return (person, "") if person and not person.is_same(ours[0]) else ours

    def due_key(self, instance_id: str) -> str | None:
        """What the policy file, or else the pool, declares for an instance's process."""
        instance, process = self.instances.get(instance_id), self.diagrams.get(instance_id)
        naming = self.policy.processes.get(instance.process_id) if instance else None
        return (naming and naming.due) or (process.declared("due") if process else None)

    @cached_property
    def subject(self) -> str | None:
        """As declared, for all who may follow the case."""
        if not (template := self.subject_template):
            return None
        payload = self.masked_payload

        def filled(placeholder: re.Match[str]) -> str:
            values = (each for each in values_at(payload, placeholder[1])[:5] if not isinstance(each, dict))
            return ", ".join(self.labels.get((placeholder[1], text), text) for text in map(as_text, values))

        return cut(tidy(_PLACEHOLDER.sub(filled, template)), MAX_SUBJECT_CHARACTERS) or None

    @property
    def subject_values(self) -> list[str]:
        """What the subject shows of the start payload as it stands there."""
        if not self.subject:
            return []
        values = values_named_by(self.subject_template or "", self.masked_payload)
        return [value for value in values if value in self.subject]


def subject_template(process_id: str, catalog: Catalog, policy: Policy) -> str | None:
    naming, entry = policy.processes.get(process_id), catalog.entries.get(process_id)
    return (naming and naming.subject) or (entry.row.subject if entry else None)


def values_named_by(template: str, payload: Any) -> list[str]:
    keys = _PLACEHOLDER.findall(template)
    return [tidy(as_text(value)) for key in keys for value in values_at(payload, key)[:5]]


def lane_in(
    diagrams: dict[str, Process | None],
    call_lanes: dict[str, str | None],
    policy: Policy,
    instance_id: str,
    node_id: str,
    live_lane: str,
) -> str | None:
    process, above = diagrams.get(instance_id), call_lanes.get(instance_id)
    if not process:
        # It cannot be told whether an open lane is the only one.
        return (is_among(live_lane, policy.open_lanes) and above) or live_lane or UNKNOWN_LANE
    lane = live_lane or process.node_lanes.get(node_id, UNKNOWN_LANE)
    return (inherits(process, lane, policy) and above) or lane
