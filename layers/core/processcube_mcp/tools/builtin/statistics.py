"""Where a process's cases spend their time, and how they end."""

import asyncio
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Annotated

from pydantic import Field

from processcube_mcp.access import search
from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.case_data import Followed
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.history import InstanceFilter
from processcube_mcp.access.search import Found, checked, each_page, first
from processcube_mcp.access.stops import CONTAINERS
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.engine.paging import MAX_PAGE_SIZE
from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.tools.base import Session, builtin
from processcube_mcp.tools.presentation.for_views import ForView, plain_picture
from processcube_mcp.tools.result import Result

MAX_CASES = 200
MAX_STEPS = 60


@dataclass
class _Tally:
    name: str
    count: int = 0
    failed: int = 0
    # In seconds, of the visits that have finished and of those that wait.
    durations: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)


class _Visits:
    """Tallies the steps at which work is done, each once, and keeps none of their data."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._seen = set[str]()
        self._tallies: dict[tuple[str, str, str | None], _Tally] = {}

    def add(self, step: Step, lane: str | None) -> None:
        is_work = step.waiting or step.state == "error" or step.type.endswith(("Task", "CatchEvent"))
        if not is_work or step.is_boundary_event or step.type in CONTAINERS or step.id in self._seen:
            return
        self._seen.add(step.id)
        tally = self._tallies.setdefault(
            (step.process_id, step.node_id, lane), _Tally(step.name or step.node_id)
        )
        tally.count += 1
        tally.failed += step.state == "error"
        if step.waiting:
            tally.waits.append((self._now - (step.started_at or self._now)).total_seconds())
        elif step.state == "finished" and step.started_at and step.ended_at:
            tally.durations.append((step.ended_at - step.started_at).total_seconds())

    def rows(self) -> list[Json]:
        rows = (_row(*key, self._tallies[key]) for key in sorted(self._tallies, key=str))
        return sorted(rows, key=_delay, reverse=True)


@builtin("process-statistics", "Where cases get stuck", read_only=True, view=True)
async def process_statistics(
    session: Session,
    process_model_id: str | None = None,
    days: Annotated[int, Field(ge=1, le=3_650)] = 30,
    for_view: ForView = False,
) -> Result:
    """Where cases get stuck, how long each step takes, and how cases end."""
    engine, now = session.engine, datetime.now(UTC)
    process_id = engine.processes.id_meant_by(process_model_id)
    entries = (each for each in engine.catalog.entries.values() if process_id in (None, each.row.id))
    if not (allowed := {each.row.id for each in entries if engine.history.follows_others(each)}):
        raise ToolError(
            say(
                "Statistiken gibt es nur für Prozesse, in denen Sie auch fremde Fälle verfolgen dürfen.",
                "Statistics are only for processes in which you may follow other people's cases.",
            ),
            code="no_statistics",
        )

    wanted, visits = InstanceFilter(process_id=process_id, whole_cases=True), _Visits(now)
    found, (running, has_all_running) = await asyncio.gather(
        _count_recent(engine, replace(wanted, started_after=now - timedelta(days=days)), allowed, visits),
        _count_waits(engine, replace(wanted, state="running", oldest_first=True), allowed, visits),
    )
    cases, rows = [each for _, each in found.matches], visits.rows()
    ended = (each for each in cases if each.instance.state == "finished")
    ends = Counter(each.case.end_name(each.instance) or each.instance.end_event_id or "-" for each in ended)
    facts = {
        "cases": len(cases),
        "states": dict(Counter(each.instance.state for each in cases)),
        "steps": rows[:MAX_STEPS],
        "endEvents": [{"name": name, "count": count} for name, count in ends.most_common(MAX_STEPS)],
        **present({"moreSteps": max(0, len(rows) - MAX_STEPS), "olderCasesLeftOut": bool(found.rest)}),
        **({"runningCases": len(running)} if has_all_running else {"incomplete": True}),
    }
    which = say("den neuesten ", "the newest ") if found.rest else ""
    told = say(
        f"Aus {which}{len(cases)} Fällen der letzten {days} Tage (höchstens {MAX_CASES}). "
        "Zuerst die Schritte mit der längsten Wartezeit oder Dauer.",
        f"From {which}{len(cases)} cases of the last {days} days ({MAX_CASES} at most). "
        "Steps with the longest wait or duration come first.",
    )
    told += _tell_waits(len(running), has_all_running)
    drawn = cases[0].instance if cases else next(reversed(running), None)
    picture = await plain_picture(drawn, engine) if for_view and process_id and drawn else {}
    return Result(told, facts, meta=picture)


async def _count_recent(
    engine: AuthorizedEngine, wanted: InstanceFilter, allowed: set[str], visits: _Visits
) -> Found[Followed]:
    pages = await engine.history.search(wanted, None, MAX_CASES + 10)
    found = await first(pages, MAX_CASES, lambda each: each, lambda each: each.instance.process_id in allowed)
    courses = (engine.instances.course(each.instance, each.case, history=True) for _, each in found.matches)
    for steps in await asyncio.gather(*courses):
        for step, lane in steps:
            visits.add(step, lane)
    return found


async def _count_waits(
    engine: AuthorizedEngine, wanted: InstanceFilter, allowed: set[str], visits: _Visits
) -> tuple[list[Instance], bool]:
    """The cases that were read in time, and whether those are all. The longest stuck are seldom recent."""

    async def count(followed: Followed | None, cases: Cases) -> Instance | None:
        if not (followed and followed.instance.process_id in allowed):
            return None
        for step, lane in await engine.instances.course(followed.instance, followed.case, history=False):
            if step.waiting:
                visits.add(step, lane)
        return followed.instance

    read = list[Instance]()
    pages = checked(await engine.history.search(wanted, None, MAX_PAGE_SIZE), count, engine.cases)
    return read, await each_page(pages, read.extend, search.SEARCH_SECONDS)


def _tell_waits(count: int, is_whole: bool) -> str:
    if is_whole:
        return say(
            f" Was wartet, ist über alle {count} laufenden Fälle gezählt, auch ältere.",
            f" The waits are those of all {count} running cases, however old.",
        )
    return say(
        f" UNVOLLSTÄNDIG: Was wartet, ist daneben nur über die ältesten {count} laufenden Fälle gezählt.",
        f" INCOMPLETE: beside those, only the oldest {count} running cases count towards the waits.",
    )


def _row(process_id: str, node_id: str, lane: str | None, tally: _Tally) -> Json:
    done = sorted(tally.durations)
    optional = {"lane": lane, "failed": tally.failed, "longestWaitSeconds": round(max([0, *tally.waits]))}
    return {
        "name": tally.name,
        "processModelId": process_id,
        "flowNodeId": node_id,
        "count": tally.count,
        "waiting": len(tally.waits),
        "medianSeconds": round(median(done)) if done else None,
        "p90Seconds": round(done[math.ceil(0.9 * len(done)) - 1]) if done else None,
        **present(optional),
    }


def _delay(row: Json) -> tuple[int, int]:
    return max(row["medianSeconds"] or 0, row.get("longestWaitSeconds", 0)), row["waiting"]
