"""Which failure stopped an instance, and whether those above it stopped with it."""

from collections.abc import Sequence
from itertools import pairwise

from processcube_mcp.access.case import Case
from processcube_mcp.engine.models import Instance, Step

# They are open for as long as what they hold is, and fail when that does.
CONTAINERS = ("bpmn:SubProcess", "bpmn:CallActivity")
STOPPED = ("error", "terminated")
# Instances that are stopped together end within this time.
TOGETHER_SECONDS = 2


def failed_step(instance: Instance, steps: Sequence[Step], case: Case) -> Step | None:
    """The innermost of the steps, which come oldest first."""
    if not (step := _fatal(instance, steps)):
        return None
    called = _failed_within(step, case)
    return (called and failed_step(called, steps, case)) or step


def is_left_behind(instance: Instance, steps_above: Sequence[Step], case: Case) -> bool:
    """Whether one above a stopped instance has gone on without it, as after catching its error."""

    def has_gone_on(child: Instance, parent: Instance) -> bool:
        if parent.state not in ("error", child.state):
            return True
        fatal = _fatal(parent, steps_above)
        if fatal and _failed_within(fatal, case) is child:
            return False
        calls = (s for s in steps_above if s.state == "error" and _failed_within(s, case) is child)
        return any(calls) or _ended(parent) - _ended(child) > TOGETHER_SECONDS

    line = (case.instances.get(instance.id, instance), *case.above(instance.id))
    return any(has_gone_on(*pair) for pair in pairwise(line))


def _fatal(instance: Instance, steps: Sequence[Step]) -> Step | None:
    """An instance stops at a failure that nothing catches, so any earlier one was caught or retried."""
    own = [step for step in steps if step.instance_id == instance.id and step.state == "error"]
    return max(reversed(own), key=_ended, default=None) if instance.state == "error" else None


def _failed_within(step: Step, case: Case) -> Instance | None:
    """The failed instance that a step has called. The engine need not name it."""
    began = step.started_at.timestamp() if step.started_at else 0
    called = (
        each
        for each in (case.instances.values() if step.type in CONTAINERS else ())
        if (each.parent_id, each.state) == (step.instance_id, "error")
        and (each.id == step.child_instance_id if step.child_instance_id else _ended(each) > began)
    )
    return min(called, key=lambda each: abs(_ended(step) - _ended(each)), default=None)


def _ended(each: Step | Instance) -> float:
    time = each.ended_at or each.started_at
    return time.timestamp() if time else 0
