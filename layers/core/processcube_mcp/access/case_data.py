"""Rule 9: the data of a case that a caller may see."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from processcube_mcp.access.case import Case
from processcube_mcp.access.case_value import Reading, case_value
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
        """What a key leads to in the instance or below it, as `case_value` tells."""
        case, within = followed.case, followed.instance.id

        def reading(data: Any, call: str | None = None) -> Reading:
            return Reading(values_at(data, key), case.may_be_collected(data), call)

        def readings_of(task: Task) -> list[Reading]:
            call, result = case.call_with_payload(task.step, within), _result_of(task)
            given, gave = reading(task.shown_data, call), reading(result, call)
            if given.values and not gave.values and _has_member_for(result, key):
                # The task has emptied it, which an answer that merely lacks the key has not.
                gave = gave._replace(values=[""])
            return _shown(given, gave)

        waiting, own, past = await self.of(followed, cases)
        # A process may be called several times in one case, each time with other values.
        family = case.family_of(within)
        by_task = [
            (task, readings)
            for task in (*past, *reversed(waiting))
            # An item of a multi-instance activity has only its own share.
            if task.instance_id in family and not case.is_for_one_item(task.step, within)
            if (readings := readings_of(task))
        ]
        by_task.sort(key=lambda pair: _written_at(*pair))
        for task, readings in by_task[-1:]:
            may_lack_its_end = task.step.is_abridged and len(readings[-1].values) > 1
            if may_lack_its_end and (whole := await self._tasks.find(task.id)):
                readings[:] = readings_of(whole)
        payload, result = own or (None, None)
        course = (each for _, readings in by_task for each in readings)
        return case_value(_shown(Reading(values_at(payload, key)), *course, reading(result)))


def _shown(*readings: Reading) -> list[Reading]:
    return [each for each in readings if each.values and MASK not in each.values]


def _has_member_for(data: Any, key: str) -> bool:
    names = key.casefold(), key.partition(".")[0].casefold()
    return isinstance(data, dict) and any(name.casefold() in names for name in data)


def _written_at(task: Task, readings: list[Reading]) -> tuple[float, float]:
    """A task that hands a value on unchanged does not undo what another branch has corrected meanwhile."""
    step = task.step
    ended = step.ended_at.timestamp() if step.ended_at else math.inf if step.waiting else 0
    is_unchanged = len(readings) == 2 and readings[0].values == readings[1].values
    is_as_given = is_unchanged or step.state != "finished"
    return (step.started_at.timestamp() if is_as_given and step.started_at else ended), ended


async def _waiting(followed: Followed) -> list[Task]:
    progress = await followed.progress() if followed.instance.state == "running" else None
    return [seen.task for seen in progress.waiting if seen.task] if progress else []


def _result_of(task: Task) -> Any:
    return without_bytes(masked_token(task.step.result, task.password_ids))
