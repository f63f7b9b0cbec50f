"""The first question of a working day, in one small answer."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.case_data import Followed
from processcube_mcp.access.history import InstanceFilter
from processcube_mcp.access.search import each_page, first
from processcube_mcp.access.task import Task
from processcube_mcp.engine.paging import MAX_PAGE_SIZE
from processcube_mcp.forms.dates import to_period
from processcube_mcp.json_values import present
from processcube_mcp.language import say
from processcube_mcp.tools.base import Session, builtin
from processcube_mcp.tools.presentation.case_facts import case_rows
from processcube_mcp.tools.presentation.cursor import tell_incomplete
from processcube_mcp.tools.presentation.facts import brief_task
from processcube_mcp.tools.result import Result
from processcube_mcp.tools.search.ordering import Leaders
from processcube_mcp.tools.search.task_filter import MAX_HOURS, TaskFilter

ROWS = 5
COUNTED = 50


@builtin("get-briefing", "Today's briefing", read_only=True, view=True)
async def get_briefing(
    session: Session, since_hours: Annotated[int, Field(ge=1, le=MAX_HOURS)] = 24
) -> Result:
    """What the user has to do today: counts, the most urgent tasks, follow-ups, and own cases that moved."""
    engine, since = session.engine, datetime.now(UTC) - timedelta(hours=since_hours)
    tonight = to_period(datetime.now(engine.zone).date(), engine.zone).last
    urgent, follow_ups = Leaders("due", ROWS, brief_task), Leaders("followUpAt", ROWS, brief_task)
    counts = {"total": 0, "overdue": 0, "dueToday": 0, "newTasks": 0}

    def take(tasks: list[Task]) -> None:
        urgent.take(tasks)
        follow_ups.take([task for task in tasks if task.follow_up_at and task.follow_up_at <= tonight])
        counts["total"] += len(tasks)
        counts["overdue"] += sum(task.is_overdue for task in tasks)
        counts["dueToday"] += sum(
            not t.is_overdue and t.due_at is not None and t.due_at <= tonight for t in tasks
        )
        counts["newTasks"] += sum(t.step.started_at is not None and t.step.started_at >= since for t in tasks)

    pages = await TaskFilter(engine).pages(None, MAX_PAGE_SIZE)
    is_whole, moved, failed = await asyncio.gather(
        each_page(pages, take), _moved(engine, since), _failed(engine, since)
    )
    due = follow_ups.found(is_whole=True)
    rows = {
        "urgent": [row for _, row in urgent.found(is_whole=is_whole).matches],
        "followUps": [row for _, row in due.matches],
        **present({"moreFollowUps": (due.total or 0) - len(due.matches)}),
    }
    total, overdue, today, new = counts.values()
    told = say(
        f"Ihre offenen Aufgaben: {total}. Überfällig: {overdue}, heute fällig: {today}, neu: {new}.",
        f"Your open tasks: {total}. Overdue: {overdue}, due today: {today}, new: {new}.",
    )
    if overdue + today > ROWS:
        told += say(
            f" urgent hat die ersten {ROWS}; alle nennt query-userTasks mit sortBy due.",
            f" urgent has the first {ROWS}; query-userTasks with sortBy due lists all.",
        )
    told, cases = told + moved.message + failed.message, moved.data | failed.data
    if is_whole:
        return Result(told, counts | rows | cases)
    return Result(
        f"{tell_incomplete().strip()} {told}", {"incomplete": True, "partial": counts} | rows | cases
    )


async def _failed(engine: AuthorizedEngine, since: datetime) -> Result:
    """An operator's work is failures, which are no tasks."""
    if not engine.caller.operator:
        return Result()
    pages = await engine.history.search(InstanceFilter(state="error", ended_after=since), None, COUNTED + 10)
    found = await first(pages, COUNTED, bool, lambda each: each.instance.id == each.case.id)
    count = f"{len(found.matches)}{'+' if found.rest else ''}"
    told = say(
        f" Fehlgeschlagene Fälle: {count}; query-process-instances mit state error nennt die Ursachen.",
        f" Failed cases: {count}; query-process-instances with state error gives the causes.",
    )
    facts = present({"failedCases": len(found.matches), "moreFailedCases": bool(found.rest)})
    return Result(told, facts) if facts else Result()


async def _moved(engine: AuthorizedEngine, since: datetime) -> Result:
    """A case that the user has merely started is no news to them, so it only fills what room is left."""
    merely_started: list[Followed] = []

    def is_news(followed: Followed) -> bool:
        if not followed.has_moved_on and len(merely_started) <= ROWS:
            merely_started.append(followed)
        return followed.has_moved_on

    pages = await engine.history.search(InstanceFilter(started_by_me=True, changed_after=since), None, 50)
    found = await first(pages, ROWS, lambda followed: followed, is_news)
    cases = [each for _, each in found.matches] + merely_started
    rows, known = await case_rows(cases[:ROWS], engine), ("startedBy", "startedAt")
    facts = {"myCases": [{k: v for k, v in row.items() if k not in known} for row in rows]}
    told = say(" In myCases hat sich etwas getan.", " myCases has news.") if found.matches else ""
    return Result(told, facts | present({"moreCases": bool(found.rest or cases[ROWS:])}))
