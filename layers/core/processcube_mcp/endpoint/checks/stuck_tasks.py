"""The open tasks that no known user may finish, or whose case no known user started."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import UTC

from processcube_mcp.access.caller import Caller
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.search import each_page
from processcube_mcp.access.task import Task
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.catalog.versions import Versions
from processcube_mcp.endpoint.checks.finding import MAX_NAMED, CheckResult, listing, ok, warning
from processcube_mcp.endpoint.services import Services
from processcube_mcp.engine.paging import MAX_PAGE_SIZE
from processcube_mcp.errors import ToolError
from processcube_mcp.records.cases import CaseRecords
from processcube_mcp.records.notes import Notes

TOPIC = "open tasks"
SECONDS = 10
IDS_NAMED = 3
ADVICE = (
    "Give someone else the lane, or have an operator call hand-over-usertasks. "
    "A user is known from their first request."
)
STARTERS_ADVICE = (
    "Map each under [users] in policy.toml, or nothing keeps a person from approving their own case. "
    "For a program, also name the lane in which it starts under shared_lanes."
)
LIST_ADVICE = 'As an operator, call query-userTasks with whose: "team", which gives `nobodyCanFinish`.'


async def check_stuck_tasks(catalog: Catalog, services: Services) -> list[CheckResult]:
    stuck = defaultdict[tuple[str, str], list[str]](list)
    read, is_whole, strangers = 0, False, set[str]()

    def take(tasks: list[Task]) -> None:
        nonlocal read
        read += len(tasks)
        for task in tasks:
            if task.case.has_several_lanes and (stranger := task.case.unknown_starter):
                strangers.add(stranger)
            if why := task.why_stuck():
                # The name is the diagram's, since a live one may hold process data.
                name = (task.drawn and task.drawn.name) or task.step.node_id
                lane = f", lane {task.lane!r}" if task.lane else ""
                stuck[f"{name!r} in {task.process_id}{lane}", why].append(task.id)

    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS):
                await services.people.look()
                await services.people.directory(fresh=True)
                is_whole = await each_page(
                    _tasks(catalog, services).open(None, MAX_PAGE_SIZE, team=True), take
                )
    except ToolError as error:
        return [warning(TOPIC, f"They could not be checked. {error}", "See the findings above.")]
    findings = [
        warning(TOPIC, f"Nobody can finish {what} ({len(ids)} open: {_some(ids)}). {why}", ADVICE)
        for (what, why), ids in stuck.items()
    ]
    if len(findings) > MAX_NAMED:
        findings[MAX_NAMED:] = [warning(TOPIC, f"{len(findings) - MAX_NAMED} more kinds.", LIST_ADVICE)]
    if strangers:
        unmapped = f"Open cases were started by engine users that no user is mapped to: {listing(strangers)}."
        findings.append(warning("starters", unmapped, STARTERS_ADVICE))
    if not is_whole:
        findings.append(warning(TOPIC, f"There was time to check only the oldest {read}.", LIST_ADVICE))
    return findings or [ok(TOPIC, f"A known user may finish each ({read} read).")]


def _tasks(catalog: Catalog, services: Services) -> Tasks:
    engine, records = services.connection.as_service(), services.records
    cases = Cases(catalog, engine, Versions(), CaseRecords(records), services.people)
    return Tasks(Caller.without_sign_in(services.policy), catalog, engine, cases, Notes(records), UTC, "")


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:IDS_NAMED]) + (", …" if len(ids) > IDS_NAMED else "")
