"""An instance with its sub-processes and called processes, as far as a caller may see them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case import Case
from processcube_mcp.access.stops import CONTAINERS, failed_step
from processcube_mcp.access.task import Task
from processcube_mcp.engine.models import Instance, Step

JOINS = ("bpmn:ParallelGateway", "bpmn:InclusiveGateway")


def course_of(steps: list[Step]) -> list[Step]:
    """What has happened or may, oldest first, and the same however an engine records what merely waits."""
    fired = _fired(steps)

    def counts(step: Step) -> bool:
        if step.type in JOINS:
            return step.state in ("finished", "error")
        if step.is_boundary_event and step.waiting:
            return step.event_type != "errorEvent"
        return not step.is_boundary_event or step.state == "error" or step.id in fired

    # A step without a time stays behind the one that the engine listed before it.
    times, time = {}, 0.0
    for step in steps:
        times[step.id] = time = step.started_at.timestamp() if step.started_at else time
    return sorted(filter(counts, steps), key=lambda step: times[step.id])


def _fired(steps: list[Step]) -> set[str]:
    """The ids of the boundary events that fired. One may also end as finished because its activity ended."""
    by_instance = defaultdict[str, list[Step]](list)
    for step in steps:
        by_instance[step.instance_id].append(step)
    return {event.id for each in by_instance.values() for event in _fired_in(each)}


def _fired_in(steps: list[Step]) -> list[Step]:
    # A join has several steps before it, and its token names their nodes.
    followed = {id for step in steps for id in re.findall(r"[^,;\s]+", step.previous_id or "")}
    joined = {node for s in steps if s.type in JOINS and isinstance(s.data, dict) for node in s.data}
    events = [step for step in steps if step.is_boundary_event]
    shown = [e for e in events if e.id in followed or (e.state == "finished" and e.node_id in joined)]
    others = [event for event in events if event.state == "finished" and event not in shown]
    if followed and not any(step.waiting for step in steps):
        return shown
    # No step may follow yet, as before a join, or none names the one before it. Then the activities tell.
    activities = [step for step in steps if step.type.endswith("Task") or step.type in CONTAINERS]
    interrupted = sum(step.state == "canceled" and not step.receives_messages for step in activities)
    all_open = all(step.state in ("running", "suspended") for step in activities)
    return shown + others if len(shown + others) <= interrupted or (all_open and not followed) else shown


@dataclass(frozen=True)
class SeenStep:
    step: Step
    lane: str | None
    # Only where it is a waiting task that the caller may know of.
    task: Task | None
    finished_by: Caller | None = None


@dataclass(frozen=True)
class Progress:
    instance: Instance
    # Oldest first.
    steps: list[SeenStep]
    case: Case
    viewer: Caller
    # Whether it has stopped and one above it has gone on, as after catching its error.
    is_left_behind: bool

    @property
    def changed_at(self) -> datetime | None:
        instance = self.instance
        times = (instance.started_at, instance.ended_at, instance.restarted_at)
        return max(filter(None, (*times, *(seen.step.started_at for seen in self.steps))), default=None)

    @property
    def waiting(self) -> list[SeenStep]:
        running = self.instance.state == "running"
        return [s for s in self.steps if running and s.step.waiting and s.step.type not in CONTAINERS]

    @property
    def awaited(self) -> list[SeenStep]:
        """What has to happen for it to go on. A boundary event only may."""
        return [seen for seen in self.waiting if not seen.step.is_boundary_event]

    @cached_property
    def failed(self) -> SeenStep | None:
        """The innermost step at which it last failed."""
        step = failed_step(self.instance, [seen.step for seen in self.steps], self.case)
        return next((seen for seen in self.steps if seen.step is step), None)

    @property
    def is_at_rest(self) -> bool:
        """Whether it has ended, or waits for more than the engine and its workers."""
        if self.instance.state != "running":
            return True
        running = (seen.step for seen in self.steps if seen.step.state == "running")
        busy = any(not step.waiting and step.type not in CONTAINERS for step in running)
        idle = any(not seen.step.type.endswith(("ServiceTask", "Gateway")) for seen in self.awaited)
        return idle and not busy
