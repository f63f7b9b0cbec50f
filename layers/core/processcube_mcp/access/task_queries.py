"""Which queries make the engine give a caller's tasks, and few others.

The engine's own lane is missing from some tasks and is compared letter by letter, so they name nodes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial

from processcube_mcp.access.caller import Caller
from processcube_mcp.catalog.changes import changed_processes
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import IDS_PER_REQUEST, Engine, fits_a_filter
from processcube_mcp.engine.models import Step
from processcube_mcp.engine.paging import MAX_PAGE_SIZE, Fetch, Page, Pages, Position, merged, scan

ENDED_PER_PAGE = MAX_PAGE_SIZE
MAX_QUERIES = 8
# Of the ids in one URL.
MAX_CHARACTERS = 4_000

Query = dict[str, list[str]]


class TaskSteps:
    """The steps among which a caller's tasks are. `Tasks` checks each."""

    def __init__(self, caller: Caller, catalog: Catalog, engine: Engine) -> None:
        self._caller = caller
        self._catalog = catalog
        self._engine = engine

    async def open(
        self,
        after: Position | None,
        size: int,
        team: bool,
        process_ids: Collection[str] | None,
        instance_ids: Collection[str] | None,
    ) -> Pages[Step]:
        """Oldest first."""
        read = partial(_steps_of, self._engine, after, size)
        plain = _naming(process_ids=process_ids, instance_ids=instance_ids)
        is_plain = "instance_ids" in plain or (team and self._caller.operator)
        narrow = None if is_plain else self._queries(team, process_ids)
        if narrow is not None:
            async with aclosing(read(narrow)) as pages:
                checking = asyncio.ensure_future(changed_processes(self._catalog, self._engine))
                try:
                    first = await anext(pages)
                finally:
                    changed = await checking
                if changed == set():
                    yield first
                    del first
                    async for page in pages:
                        yield page
                    return
            narrow = self._queries(team, process_ids, changed) if changed else None
        async with aclosing(read([plain] if narrow is None else narrow)) as pages:
            async for page in pages:
                yield page

    def ended(self, process_ids: Collection[str] | None) -> Pages[Step]:
        """Newest first, also of the lanes that the caller oversees. Large data is abridged."""
        caller, named = self._caller, _naming(process_ids=process_ids)
        # The catalogue forgets the nodes of a version once its last case has ended.
        whole = [
            id
            for id, entry in self._catalog.entries.items()
            if entry.row.lanes == [None] or (entry.row.has_stray_tasks and caller.has_lane_in(entry))
        ]
        asked = self._queries(True, process_ids, whole)
        spellings = {*self._catalog.lanes, *caller.groups}
        lanes = sorted(x for x in spellings if fits_a_filter(x) and caller.holds_or_oversees(x))
        by_lane = [{"lanes": lanes[:IDS_PER_REQUEST]} | named] if lanes else []
        asked = [named] if asked is None else asked + by_lane
        return _steps_of(self._engine, None, ENDED_PER_PAGE, asked, ended=True)

    def _queries(
        self, team: bool, process_ids: Collection[str] | None, whole: Collection[str] = ()
    ) -> list[Query] | None:
        caller = self._caller

        def is_wanted(process_id: str, lane: str | None) -> bool:
            is_asked_for = caller.may_know(process_id) and (process_ids is None or process_id in process_ids)
            return is_asked_for and (caller.holds(lane) or (team and caller.oversees(lane)))

        if caller.lanes is None:
            return None
        return _queries(self._catalog, is_wanted, whole)


def _naming(**filters: Collection[str] | None) -> Query:
    return {name: sorted(ids) for name, ids in filters.items() if ids and len(ids) <= IDS_PER_REQUEST}


@dataclass
class _Group:
    processes: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    # Node ids that other lanes have in these processes.
    foreign: set[str] = field(default_factory=set)
    characters: int = 0

    def characters_with(self, other: "_Group") -> int:
        return self.characters + _length(other.processes) + _length(other.nodes - self.nodes)


def _queries(
    catalog: Catalog, is_wanted: Callable[[str, str | None], bool], whole: Collection[str] = ()
) -> list[Query] | None:
    """`is_wanted` takes a process id and a lane. None if there would be too many queries.

    The `whole` processes may have tasks that the catalogue does not know, so all of theirs are asked for.
    """
    wanted, foreign = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    unknown = {id for id in whole if is_wanted(id, None)}
    versions = [(entry.row.id, entry.row.tasks) for entry in catalog.all_entries]
    for process_id, tasks in [*versions, *(each for old in catalog.earlier.values() for each in old.items())]:
        if tasks is None and is_wanted(process_id, None):
            unknown.add(process_id)
        for node, lane in tasks or ():
            (wanted if is_wanted(process_id, lane) else foreign)[process_id].add(node)
    singles = [_Group({id}, nodes, foreign[id] - nodes) for id, nodes in wanted.items() if id not in unknown]
    unfiltered = _grouped([_Group({id}) for id in sorted(unknown)], exact=False)
    for exact in (True, False):
        groups = _grouped(singles, exact) + unfiltered
        found = [{"process_ids": sorted(each.processes), "node_ids": sorted(each.nodes)} for each in groups]
        if len(found) <= MAX_QUERIES:
            return [{name: ids for name, ids in query.items() if ids and _fit(ids)} for query in found]
    return None


def _steps_of(
    engine: Engine, after: Position | None, size: int, asked: list[Query], *, ended: bool = False
) -> Pages[Step]:
    """What any of the queries gives: open tasks oldest first, or ended ones newest first."""
    tasks: Callable[..., Fetch[Step]] = engine.ended_tasks if ended else engine.open_tasks

    async def read(query: Query, start: Position | None) -> Pages[Step]:
        # A query by lane mostly repeats the others, which counting first spares.
        if "lanes" in query and await _adds_nothing(tasks, query, asked):
            yield Page([], last=True)
            return
        steps = scan(tasks(**query), start, size, newest_first=ended, read_again=engine.step)
        async with aclosing(steps) as pages:
            async for page in pages:
                yield page

    return merged([partial(read, query) for query in asked], after)


async def _adds_nothing(tasks: Callable[..., Fetch[Step]], by_lane: Query, asked: list[Query]) -> bool:
    overlaps = (by_lane | each for each in asked if each is not by_lane)
    whole, *parts = await asyncio.gather(*(tasks(**each)(0, 1) for each in (by_lane, *overlaps)))
    # A count of one may be only that of the page.
    return not whole.items or 1 < (whole.total or 0) == sum(part.total or 0 for part in parts)


def _grouped(singles: list[_Group], exact: bool) -> list[_Group]:
    """A query gives any of its nodes in any of its processes, so an exact one mixes no two that clash."""
    groups: list[_Group] = []

    def suits(group: _Group, new: _Group) -> bool:
        clashes = not (group.foreign.isdisjoint(new.nodes) and new.foreign.isdisjoint(group.nodes))
        return group.characters_with(new) <= MAX_CHARACTERS and not (exact and clashes)

    for new in singles:
        if not (group := next((each for each in reversed(groups) if suits(each, new)), None)):
            groups.append(group := _Group())
        if len(groups) > MAX_QUERIES:
            break
        group.characters = group.characters_with(new)
        group.processes |= new.processes
        group.nodes |= new.nodes
        group.foreign |= new.foreign
    return groups


def _fit(ids: list[str]) -> bool:
    return all(map(fits_a_filter, ids)) and _length(ids) <= MAX_CHARACTERS


def _length(ids: Iterable[str]) -> int:
    return sum(len(id) + 1 for id in ids)
