"""What earlier versions of diagrams have left in the engine, so that inboxes and searches ask for it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, suppress
from typing import NamedTuple

from processcube_mcp.bpmn.model import Process
from processcube_mcp.catalog.entry import Row, task_lanes
from processcube_mcp.catalog.snapshot import TaskLanes
from processcube_mcp.catalog.versions import Versions
from processcube_mcp.engine.client import IDS_PER_REQUEST, Engine, fits_a_filter, in_groups
from processcube_mcp.engine.errors import NotDone
from processcube_mcp.engine.models import Instance
from processcube_mcp.engine.paging import scan
from processcube_mcp.shared_requests import all_settled

DEFINITIONS_PER_QUERY = 25
SECONDS = 40
AT_ONCE = 5
# A retry brings back the tasks of a case that has stopped.
UNFINISHED = ("running", "error", "terminated")


class StillRunning(NamedTuple):
    # By definition id.
    tasks: dict[str, TaskLanes]
    processes: list[Process]


async def still_running(
    engine: Engine, newest: dict[str, str], processes: dict[str, list[str]]
) -> StillRunning:
    """`processes` names those to look at, and `newest` has their hashes, both by definition id."""
    found, diagrams = defaultdict[str, TaskLanes](dict), list[Process]()
    versions, at_once = Versions(), asyncio.Semaphore(AT_ONCE)
    stop_at = asyncio.get_running_loop().time() + SECONDS

    async def look(sources: list[str], state: str) -> None:
        hashes = {newest[source] for source in sources if source in newest}
        try:
            async with at_once, asyncio.timeout_at(stop_at):
                async for instance in _one_of_each_other_version(engine, sources, state, hashes):
                    read = await versions.run_by(instance.id, instance.hash, engine) if instance.hash else {}
                    diagrams.extend(read.values())
                    for source in [instance.definition_id] if instance.definition_id else sources:
                        _add(found[source], instance.process_id, read)
        except (NotDone, TimeoutError):
            for source in sources:
                found[source] |= dict.fromkeys(processes[source])

    ids = sorted(processes)
    chunks = (ids[at : at + DEFINITIONS_PER_QUERY] for at in range(0, len(ids), DEFINITIONS_PER_QUERY))
    await asyncio.gather(*(look(chunk, state) for chunk in chunks for state in UNFINISHED))
    return StillRunning(dict(found), diagrams)


async def with_stray_tasks(engine: Engine, rows: Iterable[Row]) -> set[str]:
    """The processes that may have ended tasks in none of their present lanes.

    Counting shows that, where finding the versions that ended cases ran would mean reading them all.
    """
    lanes = {row.id: named for row in rows if (named := {lane for lane in row.lanes if lane})}
    doubtful, at_once = set(lanes), asyncio.Semaphore(AT_ONCE)

    async def look(ids: list[str]) -> None:
        async with at_once:
            named = sorted(filter(fits_a_filter, set[str]().union(*(lanes[id] for id in ids))))
            every = await engine.ended_tasks(process_ids=ids)(0, 1)
            # A count of one may be only that of the page.
            is_clear = not every.items or (
                bool(named)
                and (every.total or 0) > 1
                and every.total
                == (await engine.ended_tasks(process_ids=ids, lanes=named[:IDS_PER_REQUEST])(0, 1)).total
            )
        if is_clear:
            doubtful.difference_update(ids)
        elif len(ids) > 1:
            await all_settled(*(look([id]) for id in ids))

    with suppress(NotDone, TimeoutError):
        async with asyncio.timeout(SECONDS):
            await all_settled(*map(look, in_groups(lanes)))
    return doubtful


def _add(tasks: TaskLanes, process_id: str, version: dict[str, Process]) -> None:
    for process in version.values():
        if (known := tasks.setdefault(process.id, [])) is not None:
            known += [task for task in task_lanes(process) if task not in known]
    if process_id not in version:
        tasks[process_id] = None


async def _one_of_each_other_version(
    engine: Engine, sources: list[str], state: str, hashes: set[str]
) -> AsyncIterator[Instance]:
    unfinished, counted = engine.instances(definition_ids=sources, state=state, oldest_first=True), -1
    async with aclosing(scan(unfinished, None, 50)) as pages:
        async for page in pages:
            for _, instance in page.items:
                if instance.definition_id in (None, *sources) and instance.hash not in hashes:
                    hashes.update(filter(None, [instance.hash]))
                    yield instance
            is_worth_counting, counted = not page.last and counted < len(hashes), len(hashes)
            if is_worth_counting and await _all_run(engine, sources, state, hashes):
                return


async def _all_run(engine: Engine, sources: list[str], state: str, hashes: Iterable[str]) -> bool:
    """Whether counts prove that no instance runs another version, which spares reading them all."""

    async def count(*wanted: str) -> int | None:
        return (await engine.instances(definition_ids=sources, state=state, hashes=wanted)(0, 1)).total

    every, known, impossible = await asyncio.gather(count(), count(*sorted(hashes)), count("none"))
    # An engine may ignore the filter, or count only the page.
    return bool(hashes) and every == known and (every or 0) > 1 and impossible == 0
