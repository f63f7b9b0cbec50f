"""Rule 9: the data of a case that a caller may see."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from processcube_mcp.access.case import Case
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.instances import Instances, NoSuchInstance, OwnData
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.task import Task
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.engine.models import Instance
from processcube_mcp.forms import MASK
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.forms.masking import masked_token
from processcube_mcp.json_values import values_at

# What a case does within this time is taken as part of its start.
FIRST_STEPS_SECONDS = 5


@dataclass
class Followed:
    """An instance in a list, which the caller may follow."""

    instance: Instance
    case: Case
    _read_progress: Callable[[], Awaitable[Progress]]
    _progress: Progress | None = None

    async def progress(self) -> Progress | None:
        """Read once, for the list's filters and its row. None if the instance has gone since."""
        with suppress(NoSuchInstance):
            self._progress = self._progress or await self._read_progress()
        return self._progress

    @property
    def has_moved_on(self) -> bool:
        """From where its start took it, as far as its progress has been read."""
        began, changed = self.instance.started_at, self._progress and self._progress.changed_at
        is_later = began and changed and (changed - began).total_seconds() > FIRST_STEPS_SECONDS
        return bool(is_later or self.case.record.acts) or self.instance.state != "running"


class Visible(NamedTuple):
    # Of the instance and those below it.
    waiting: list[Task]
    own: OwnData | None
    # Of the whole case.
    past: list[Task]


class CaseData:
    def __init__(self, tasks: Tasks, instances: Instances) -> None:
        self._tasks = tasks
        self._instances = instances

    async def of(self, followed: Followed, cases: Cases) -> Visible:
        waiting, own, past = await asyncio.gather(
            _waiting(followed),
            self._instances.own_data(followed.instance, followed.case, cases),
            self._tasks.past(followed.case, cases),
        )
        return Visible(waiting, own, past)

    async def past(self, case: Case, cases: Cases) -> list[Any]:
        """What its ended tasks were given, and then what they gave."""
        tasks = await self._tasks.past(case, cases)
        return [*(task.shown_data for task in tasks), *map(_result_of, tasks)]

    async def latest_values(self, followed: Followed, key: str, cases: Cases) -> list[Any] | None:
        """What a key leads to in the latest data that has it, in the instance or below it.

        None where called processes have values of their own, of which none need be the whole.
        """
        case, within = followed.case, followed.instance.id

        def values_in(*data: Any) -> list[Any]:
            for each in data:
                found = values_at(each, key)
                # A multi-instance activity gets and gives a list, which may repeat the whole for each item.
                is_for_items = isinstance(each, list) and found[1:] and case.has_multi_instance
                if found and MASK not in found and not is_for_items:
                    return found
            return []

        waiting, own, past = await self.of(followed, cases)
        payload, result = own or (None, None)
        if values := values_in(result):
            return values
        past.sort(key=lambda task: task.step.ended_at.timestamp() if task.step.ended_at else 0)
        # A process may be called several times in one case, each time with other values.
        family = case.family_of(within)
        course = [
            _Seen(task, given or left, left)
            for task in (*past, *reversed(waiting))
            if task.instance_id in family and not case.is_for_one_item(task.step, within)
            for given in [values_in(task.shown_data)]
            if (left := values_in(_result_of(task)) or given)
        ]
        if not course:
            return values_in(payload)
        if _are_shares(course, case, within):
            return None
        task, _, values = course[-1]
        # A list may have lost its end.
        whole = await self._tasks.find(task.id) if task.step.is_abridged and values[1:] else None
        return values_in(_result_of(whole), whole.shown_data) if whole else values


class _Seen(NamedTuple):
    """A task, and a key's values before and after it."""

    task: Task
    before: list[Any]
    after: list[Any]


def _are_shares(course: list[_Seen], case: Case, within: str) -> bool:
    """Whether the course ends in several calls, of which one began with a value that was not there before."""
    own_path, calls, has_jumped, known = case.call_paths.get(within, ""), set[str](), False, list[Any]()
    for task, before, after in course:
        if (call := case.call_paths.get(task.instance_id, "")) == own_path:
            calls, has_jumped = set(), False
        elif call not in calls:
            calls.add(call)
            has_jumped |= bool(known) and before not in known
        known += before, after
    return has_jumped and len(calls) > 1


async def _waiting(followed: Followed) -> list[Task]:
    progress = await followed.progress() if followed.instance.state == "running" else None
    return [seen.task for seen in progress.waiting if seen.task] if progress else []


def _result_of(task: Task) -> Any:
    return without_bytes(masked_token(task.step.result, task.password_ids))
