"""Counting and summing tasks."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from processcube_mcp.access.search import each_page
from processcube_mcp.access.task import Task
from processcube_mcp.engine.paging import MAX_PAGE_SIZE
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.text import as_text, cut, tidy
from processcube_mcp.tools.base import Session, builtin
from processcube_mcp.tools.presentation.cursor import tell_incomplete
from processcube_mcp.tools.presentation.facts import show_time
from processcube_mcp.tools.result import Result
from processcube_mcp.tools.search.sums import Sum
from processcube_mcp.tools.search.task_filter import Filters, TaskFilter, Text, values_of

MAX_GROUPS = 100
_FACTS = {
    "process": "process_id",
    "task": "name",
    "lane": "lane",
    "reservedBy": "reserved_by",
    "startedBy": "started_by",
}


@dataclass(frozen=True)
class _Group:
    # A hash of the whole text, which may be long. The key is cut, and Python takes true for 1.
    identity: int
    key: Any = field(compare=False)


@dataclass
class _Tally:
    count: int = 0
    overdue: int = 0
    oldest: datetime | None = None
    due_unknown: int = 0
    sum: Sum = field(default_factory=Sum)
    # Equal values in two tasks of a case may be one invoice or two items, so both sums are given.
    once_per_case: Sum = field(default_factory=Sum)
    values_by_case: dict[str, set[int]] = field(default_factory=dict)

    def add(self, task: Task, key: str | None) -> None:
        self.count += 1
        self.overdue += task.is_overdue
        self.due_unknown += task.has_hidden_due and not task.is_overdue
        self.oldest = min(filter(None, (self.oldest, task.step.started_at)), default=None)
        earlier = self.values_by_case.setdefault(task.case.id, set())
        if key:
            self.sum.add(values := values_of(task, key))
            is_collected = task.case.may_be_collected(task.shown_data)
            for each in [[value] for value in values] if is_collected else [values]:
                if (spelled := hash(tuple(map(as_text, each)))) not in earlier:
                    earlier.add(spelled)
                    self.once_per_case.add(each)

    @property
    def fewer_cases(self) -> int | None:
        return len(self.values_by_case) if len(self.values_by_case) < self.count else None

    @property
    def repeats_values(self) -> bool:
        return self.once_per_case.parts != self.sum.parts

    def facts(self, *, with_sum: bool) -> Json:
        optional = present({"dueUnknown": self.due_unknown, "oldest": show_time(self.oldest)})
        once = self.repeats_values and self.once_per_case.amounts()
        facts = {"count": self.count, "overdue": self.overdue, **optional}
        facts |= self.sum.facts() if with_sum else {}
        return facts | present({"cases": self.fewer_cases, "oncePerCase": once})


@builtin("summarize-tasks", "Count and sum tasks", read_only=True, view=True)
async def summarize_tasks(
    session: Session,
    group_by: Annotated[
        Text | None, "process, task, lane, reservedBy, startedBy or a data key; several with commas."
    ] = None,
    sum: Annotated[Text | None, "A data key."] = None,
    *,
    filters: Filters,
) -> Result:
    """Exact counts, overdue counts and sums of open or finished tasks."""
    named = {name.casefold(): name for name in _FACTS} | {"processmodelid": "process", "name": "task"}
    keys = [named.get(key.casefold(), key) for each in (group_by or "").split(",") if (key := each.strip())]
    if group_by is None and filters.state == "finished":
        # A decision is also in the data of the tasks after it, which must not pass for approvals.
        keys = ["task"]
    summed = (sum or "").strip()
    wanted = TaskFilter(
        session.engine, filters, [key for key in keys if key not in _FACTS] + [summed] * bool(summed)
    )
    whole, groups = _Tally(), defaultdict[_Group, _Tally](_Tally)

    def take(tasks: list[Task]) -> None:
        for task in filter(wanted.passes, tasks):
            for tally in (whole, groups[_group_of(task, keys)]) if keys else (whole,):
                tally.add(task, summed)

    is_whole = await each_page(await wanted.pages(None, MAX_PAGE_SIZE), take)
    if is_whole:
        wanted.check_keys()
    facts = whole.facts(with_sum=bool(summed))
    facts = {"total": facts.pop("count"), **facts}
    largest = sorted(
        groups.items(), key=lambda pair: (-abs(pair[1].sum.amount), -pair[1].count, as_text(pair[0].key))
    )
    facts["groups"] = [
        {"key": group.key, **tally.facts(with_sum=bool(summed))} for group, tally in largest[:MAX_GROUPS]
    ]
    facts |= present({"moreGroups": max(0, len(groups) - MAX_GROUPS), "groupBy": ", ".join(keys)})
    told = _tell(wanted, whole, summed) + wanted.tell_scope() + wanted.tell_incomparable()
    if is_whole:
        return Result(told, facts)
    # Under their usual names, a program would take these for the whole.
    return Result(tell_incomplete().strip() + " " + told, {"incomplete": True, "partial": facts})


def _group_of(task: Task, keys: list[str]) -> _Group:
    def values_for(key: str) -> list[Any]:
        if key in _FACTS:
            return [getattr(task, _FACTS[key])]
        return [_label(task, key, each) for each in values_of(task, key)]

    def part(values: list[Any]) -> Any:
        if len(values) == 1 and not isinstance(values[0], str | dict):
            return values[0]
        return ", ".join(map(tidy, values)) or None

    parts = [part(values_for(key)) for key in keys]
    shown = [cut(each, 100) if isinstance(each, str) else each for each in parts]
    key = shown[0] if len(shown) == 1 else " / ".join(as_text(each) or "-" for each in shown)
    return _Group(hash(tuple(map(as_text, parts))), key)


def _label(task: Task, key: str, value: Any) -> Any:
    """A choice as people know it. As elsewhere, the key may be given in any case."""
    wanted = key.rpartition(".")[2].casefold(), as_text(value)
    labels = (label for (id, choice), label in task.case.labels.items() if (id.casefold(), choice) == wanted)
    return next(labels, value)


def _tell(wanted: TaskFilter, whole: _Tally, summed: str) -> str:
    if wanted.asked.state == "finished":
        whose = say("die Sie hier abgeschlossen haben", "that you have finished here")
    elif wanted.asked.whose == "mine":
        whose = say("die offen sind und die Sie bearbeiten dürfen", "that are open and that you may work on")
    elif wanted.engine.caller.operator:
        whose = say("die offen sind, in allen Lanes", "that are open, in all lanes")
    else:
        whose = say(
            "die offen sind und die Sie bearbeiten oder beaufsichtigen",
            "that are open and that you work on or oversee",
        )
    scope = say(", in dieser Auswahl", ", in this selection") if wanted.is_narrowed else ""
    told = say(f"Aufgaben, {whose}{scope}: {whole.count}.", f"Tasks {whose}{scope}: {whole.count}.")
    if cases := whole.fewer_cases:
        told += say(f" Fälle, zu denen sie gehören: {cases}.", f" Cases that they belong to: {cases}.")
    if whole.due_unknown:
        told += say(
            f" Ob weitere {whole.due_unknown} überfällig sind, steht in Daten, die Sie nicht sehen.",
            f" Whether {whole.due_unknown} more are overdue depends on data that you may not see.",
        )
    told += whole.sum.tell(summed) if summed else ""
    if whole.repeats_values:
        once = "oncePerCase" if whole.sum.is_mixed else f"{whole.once_per_case.amount:f}"
        told += say(
            f" Falls gleiche Werte in einem Fall dasselbe meinen, sind es nur: {once}.",
            f" If equal values in a case mean the same thing, it is only: {once}.",
        )
    return told
