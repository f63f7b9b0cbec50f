"""Who may do what in a case. docs/access.md numbers the rules. Nothing here reads or writes."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import Literal

from processcube_mcp.access.caller import Caller, comparable, is_among
from processcube_mcp.access.case import Case, Finish, decisions_among, inherits
from processcube_mcp.access.people import Directory
from processcube_mcp.access.policy import Policy, matches
from processcube_mcp.bpmn.model import DrawnTask, Process
from processcube_mcp.catalog import names
from processcube_mcp.catalog.entry import Entry, is_set, lanes_in_use
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.models import Step
from processcube_mcp.errors import ToolError
from processcube_mcp.language import say

Bar = Literal["own_case", "decided_before", "four_eyes"]


class Access(IntEnum):
    NONE = 0
    # The task without its data.
    LIST = 1
    READ = 2
    WORK = 3


def needs_four_eyes(process_id: str, task: DrawnTask, policy: Policy) -> bool:
    return _is_listed(process_id, task.id, task.name, policy) or is_set(task.properties, "mcpFourEyes")


def _is_listed(process_id: str, node_id: str, name: str, policy: Policy) -> bool:
    return bool(policy.four_eyes) and matches(policy.four_eyes, *names.of_finish(process_id, node_id, name))


class Guard:
    """Rules 2 and 3 for one task."""

    def __init__(self, case: Case, step: Step, catalog: Catalog) -> None:
        self._case, self._step = case, step
        self.lane = case.lane_of(step)
        self.decisions = case.decisions_of(step)
        lifted = matches(case.policy.self_approval, case.process_id, step.process_id)
        outside = case.has_several_lanes and not is_among(self.lane, [case.start_lane])
        self.is_approval = bool(self.decisions) and outside and not lifted
        # A mark counts also if only the newest diagram has it.
        drawn, newest = case.drawn(step), catalog.task(step.process_id, step.node_id)
        self.four_eyes = _is_listed(step.process_id, step.node_id, step.name, case.policy) or any(
            needs_four_eyes(step.process_id, each, case.policy) for each in (drawn, newest) if each
        )

    @property
    def applies(self) -> bool:
        return self.is_approval or self.four_eyes

    def bar(self, person: Caller, finishes: Sequence[Finish]) -> Bar | None:
        own = [each for each in finishes if person.is_same(each.person)]
        has_finished_it = not self._step.waiting and any(each.step_id == self._step.id for each in own)
        if not self.applies or person.lanes is None or has_finished_it:
            return None
        if person.is_same(self._case.started_by):
            return "own_case"
        for each in own:
            is_other_task = each.node != self._case.node_of(self._step)
            is_other_lane = bool(each.lane or self.lane) and not is_among(each.lane, [self.lane])
            if (
                self.is_approval
                and each.decided
                and (is_other_lane or (is_other_task and each.decided & self.decisions))
            ):
                return "decided_before"
            if self.four_eyes and is_other_task:
                return "four_eyes"
        return None

    def bars_holder(self, finishes: Sequence[Finish]) -> bool:
        """For good: nobody loses a task over a finish that may still fail."""
        holder = self._case.engine_user(self._case.holder_of(self._step))
        return bool(holder and self.bar(holder, [each for each in finishes if not each.is_pending]))


def is_meant_for(person: Caller, case: Case, step: Step, *, holder_is_barred: bool) -> bool:
    """By its lane, its holder, its assignees and rules 1, 5 and 7. A barred holder keeps nobody out."""
    if not person.may_act_in(step.process_id, lane := case.lane_of(step)):
        return False
    if (holder := case.holder_of(step)) == person.engine_id:
        return True
    if holder and not holder_is_barred:
        return False
    if step.id in case.record.freed:
        return True
    is_starters = person.is_same(case.starter) or not (case.starter or case.is_personal(case.start_lane))
    if step.assignees:
        return person.engine_id in step.assignees or (
            is_starters and not case.service_ids.isdisjoint(step.assignees)
        )
    return is_starters or not case.is_personal(lane)


def access_from_outside(person: Caller, step: Step, lane: str | None) -> Access:
    """Rule 6."""
    if not person.may_know(step.process_id):
        return Access.NONE
    if person.oversees(lane) or person.lanes is None:
        return Access.READ
    return Access.LIST if person.operator and step.waiting else Access.NONE


def may_send_to(person: Caller, case: Case, step: Step) -> bool:
    """Rules 1 and 6 for a step that waits for a message."""
    holds = person.may_act_in(step.process_id, lane := case.lane_of(step))
    if not case.is_personal(lane):
        return holds
    from_outside = (person.operator or person.oversees(lane)) and person.may_know(step.process_id)
    return from_outside or (holds and (person.machine or person.is_same(case.starter)))


def may_follow(person: Caller, case: Case, instance_id: str, catalog: Catalog, *, has_task: bool) -> bool:
    """Whether someone sees an instance's progress: by a lane in it or above it, or as its starter.

    A personal lane counts for whoever has acted on the case, or has a task in it.
    """
    if not ((instance := case.instances.get(instance_id)) and person.may_know(instance.process_id)):
        return False
    if person.operator or person.is_same(case.started_by):
        return True
    takes_part = has_task or any(act.caller == person.id for act in case.record.acts)
    process, entry = case.diagrams.get(instance_id), catalog.entries.get(instance.process_id)
    drawn = lanes_in_use(process) if process else entry.row.lanes if entry else ()
    for lane in (case.lane_at(instance_id, lane) for lane in drawn):
        if person.oversees(lane) or (
            person.holds(lane) and (takes_part or person.machine or not case.is_personal(lane))
        ):
            return True
    return bool(instance.parent_id) and may_follow(
        person, case, instance.parent_id or "", catalog, has_task=has_task
    )


class DrawnCase:
    """What the rules will make of a case, as far as its diagrams tell."""

    def __init__(self, entry: Entry, start_lane: str | None, catalog: Catalog, policy: Policy) -> None:
        self.entry, self._start_lane, self._policy = entry, start_lane, policy
        # Each process with the lane of the call activity above it, and the outermost such activity.
        self._parts: list[tuple[Process, str | None, str]] = [(entry.process, None, "")]
        seen = set[tuple[str, str | None, str]]()
        for process, above, outermost in self._parts:
            for node, called in process.calls.items():
                place = self._lane(process, above, process.node_lanes.get(node)), outermost or node
                if called in catalog.entries and (called, *place) not in seen:
                    seen.add((called, *place))
                    self._parts.append((catalog.entries[called].process, *place))
        lanes = (self._lane(process, above, x) for process, above, _ in self._parts for x in process.lanes)
        self._has_several_lanes = len({comparable(lane) for lane in lanes if lane}) > 1

    @property
    def personal_lane(self) -> str | None:
        is_personal = self._has_several_lanes and not is_among(self._start_lane, self._policy.shared_lanes)
        return self._start_lane if is_personal else None

    @cached_property
    def tasks(self) -> list[tuple[Process, DrawnTask, str]]:
        """Each in the lane that counts, and with the node of the outermost process at which it waits."""
        return [
            (process, replace(task, lane=self._lane(process, above, task.lane)), outermost or task.id)
            for process, above, outermost in self._parts
            for task in process.tasks
        ]

    def waits_in(self, lane: str | None) -> bool:
        """Whether a task or a message does."""
        receiving = (self._lane(p, up, p.node_lanes.get(n)) for p, up, _ in self._parts for n in p.receivers)
        return is_among(lane, (*receiving, *(task.lane for _, task, _ in self.tasks)))

    def tests(self, field_id: str) -> bool:
        return any(process.tests(field_id) for process, _, _ in self._parts)

    def decisions_of(self, task: DrawnTask) -> list[str]:
        return decisions_among(task.fields, self.tests)

    def is_approval(self, process: Process, task: DrawnTask) -> bool:
        """Rule 2."""
        lifted = matches(self._policy.self_approval, self.entry.row.id, process.id)
        outside = self._has_several_lanes and not is_among(task.lane, [self._start_lane])
        return outside and not lifted and bool(self.decisions_of(task))

    def _lane(self, process: Process, above: str | None, lane: str | None) -> str | None:
        return (inherits(process, lane, self._policy) and above) or lane


def without_approver(
    entry: Entry, start_lane: str | None, starter: Caller, people: Directory, catalog: Catalog
) -> list[DrawnTask]:
    """The tasks that rule 2 or 3 closes to a new case's starter, and that no other known user could do."""
    case = DrawnCase(entry, start_lane, catalog, starter.policy)
    closed = {
        (process.id, task.id, task.lane): task
        for process, task, _ in case.tasks
        if starter.may_know(process.id)
        and (case.is_approval(process, task) or needs_four_eyes(process.id, task, starter.policy))
    }
    return [
        task for task in closed.values() if all(each.is_same(starter) for each in people.holders(task.lane))
    ]


def tell_bar(bar: Bar) -> str:
    cause = {
        "own_case": say("Sie haben diesen Fall selbst gestartet", "you started this case yourself"),
        "decided_before": say(
            "Sie haben in diesem Fall schon entschieden", "you have already made a decision in this case"
        ),
        "four_eyes": say(
            "Sie braucht vier Augen, und Sie haben in diesem Fall schon eine andere abgeschlossen",
            "it needs four eyes, and you have finished another task of this case",
        ),
    }[bar]
    return say(
        f"Diese Aufgabe muss jemand anderes erledigen: {cause}.",
        f"Someone else has to do this task: {cause}.",
    )


class Barred(ToolError):
    def __init__(self, bar: Bar) -> None:
        super().__init__(tell_bar(bar) + say(" Es wurde nichts geändert.", " Nothing was changed."), code=bar)
