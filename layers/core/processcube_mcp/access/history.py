"""Searching the instances that a caller may follow."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from processcube_mcp.access.caller import Caller, is_among
from processcube_mcp.access.case_data import Followed
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.instances import Instances
from processcube_mcp.access.processes import with_own_lanes
from processcube_mcp.access.search import checked, until
from processcube_mcp.access.task_queries import MAX_QUERIES
from processcube_mcp.access.text_search import Scope, TextSearch
from processcube_mcp.catalog.entry import Entry
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import IDS_PER_REQUEST, Engine, in_groups
from processcube_mcp.engine.models import Instance
from processcube_mcp.engine.paging import Page, Pages, Position, from_memory, merged, scan
from processcube_mcp.records.attempts import SETTLED_SECONDS
from processcube_mcp.records.caller_lists import Started

# So many of the caller's own cases are read at a time, for a text or once the newest were not enough.
OWN_PER_PAGE = 200

_Source = Callable[[Position | None], Pages[Any]]


@dataclass(frozen=True)
class InstanceFilter:
    process_id: str | None = None
    correlation_id: str | None = None
    state: str | None = None
    started_after: datetime | None = None
    started_before: datetime | None = None
    ended_after: datetime | None = None
    ended_before: datetime | None = None
    changed_after: datetime | None = None
    text: TextSearch | None = None
    started_by_me: bool = False
    # Gives a case once, and not also each process that it has called, unless such a process is asked for.
    whole_cases: bool = False
    # Not with `started_by_me`.
    oldest_first: bool = False

    @staticmethod
    def has_ended(instance: Instance) -> bool:
        return instance.state != "running" and instance.ended_at is not None

    def lists_only(self, outermost: Instance) -> bool:
        """Whether it stands for those that it has called. If they have failed, it mostly has too."""
        has_failed_too = self.state == "error" and self.passes(outermost)
        return not self.process_id and (self.whole_cases or has_failed_too)

    def passes(self, instance: Instance) -> bool:
        """A time that the engine does not give rules nothing out."""
        started, ended = instance.started_at, instance.ended_at or instance.started_at
        return (
            self.process_id in (None, instance.process_id)
            and self.correlation_id in (None, instance.correlation_id)
            and self.state in (None, instance.state)
            and (not (self.started_after and started) or started >= self.started_after)
            and (not (self.started_before and started) or started <= self.started_before)
            and (not (self.ended_after and ended) or ended >= self.ended_after)
            and not (
                self.ended_before and (instance.state == "running" or (ended and ended > self.ended_before))
            )
            and not (self.changed_after and self.has_ended(instance) and ended and ended < self.changed_after)
        )


class History:
    def __init__(
        self, caller: Caller, catalog: Catalog, engine: Engine, cases: Cases, instances: Instances
    ) -> None:
        self._caller = caller
        self._catalog = catalog
        self._engine = engine
        self._cases = cases
        self._instances = instances

    def follows_others(self, entry: Entry) -> bool:
        """Whether the caller has more in a process than a personal lane."""
        caller, starts = self._caller, [start.lane for start in entry.starts]
        called = filter(None, map(self._catalog.entries.get, self._catalog.with_called([entry.row.id])))
        has_one_lane = len({lane for each in called for lane in each.row.lanes if lane}) < 2

        def counts(lane: str | None) -> bool:
            is_personal = is_among(lane, starts) and not (
                has_one_lane or is_among(lane, caller.policy.shared_lanes)
            )
            return caller.oversees(lane) or (caller.holds(lane) and not is_personal)

        return caller.may_know(entry.row.id) and (caller.operator or any(map(counts, entry.row.lanes)))

    async def search(
        self, wanted: InstanceFilter, after: Position | None, size: int
    ) -> Pages[Followed | None]:
        """Without sub-processes, which show as part of their parents."""

        async def check(instance: Instance | None, cases: Cases) -> Followed | None:
            if not (instance and wanted.passes(instance)) or instance.sub_process_id:
                return None
            if wanted.text and not wanted.text.may_match(instance):
                return None
            if not (case := await self._instances.followed(instance, cases)):
                return None
            is_own = instance.id == case.id and self._caller.is_same(case.started_by)
            if wanted.started_by_me and not is_own:
                return None
            outermost = self._instances.outermost(case, instance.id)
            if outermost != instance.id and wanted.lists_only(case.instances[outermost]):
                return None
            read = partial(self._instances.progress, instance.id, cases=cases)
            followed = Followed(
                instance, case, read, wanted.text.progress.get(instance.id) if wanted.text else None
            )
            matches = await self._has_moved(followed, wanted) and (
                not wanted.text or await wanted.text.matches(followed, cases)
            )
            return followed if matches else None

        if wanted.text:
            await wanted.text.look_up_id()
        sources = self._own(wanted, size) if wanted.started_by_me else await self._followed(wanted, size)
        return checked(merged(sources, after), check, self._cases)

    async def _has_moved(self, followed: Followed, wanted: InstanceFilter) -> bool:
        if not wanted.changed_after or wanted.has_ended(followed.instance):
            return True
        if not (progress := await followed.progress()):
            return False
        return not progress.changed_at or progress.changed_at >= wanted.changed_after

    def _source(self, wanted: InstanceFilter, size: int, **filters: Any) -> _Source:
        fetch = self._engine.instances(
            correlation_id=wanted.correlation_id,
            state=wanted.state,
            started_after=wanted.started_after,
            started_before=wanted.started_before,
            ended_after=wanted.ended_after,
            ended_before=wanted.ended_before,
            oldest_first=wanted.oldest_first,
            **filters,
        )
        return partial(scan, fetch, size=size, newest_first=not wanted.oldest_first)

    def _own(self, wanted: InstanceFilter, size: int) -> list[_Source]:
        async def from_portal(after: Position | None) -> Pages[Instance | None]:
            async def check(instance: Instance, cases: Cases) -> Instance | None:
                is_own = instance.owner_id == self._caller.engine_id
                return instance if is_own and not (await cases.records.get(instance.id)).starter else None

            owned = self._source(wanted, size, owner_id=self._caller.engine_id)(after)
            async with aclosing(checked(owned, check, self._cases)) as pages:
                async for page in pages:
                    yield page

        return [partial(self._own_pages, wanted, max(size, IDS_PER_REQUEST)), from_portal]

    async def _followed(self, wanted: InstanceFilter, size: int) -> list[_Source]:
        ids = with_own_lanes(self._caller, self._catalog)
        if wanted.process_id:
            may_follow = self._caller.operator or wanted.process_id in self._catalog.with_ever_called(ids)
            groups = [[wanted.process_id]] if may_follow else []
        else:
            groups = [[]] if self._caller.operator else _in_filters(ids) or ([[]] if ids else [])
        text, own = wanted.text, merged(self._own(wanted, OWN_PER_PAGE), None)
        if not (groups and text and await text.narrow(self._scope(wanted, ids), own, self._cases)):
            return [self._source(wanted, size, process_ids=group) for group in groups]
        tokens = [
            self._source(wanted, size, process_ids=group, **{token: text.sought})
            for token, ids in (("in_payload", text.in_payloads), ("in_result", text.in_results))
            if ids
            for group in _in_filters(ids) or [[]]
        ]

        def in_time(source: _Source, after: Position | None) -> Pages[Any]:
            return until(text.tokens_until, source(after))

        return [*(partial(in_time, each) for each in tokens), partial(from_memory, text.named.values(), size)]

    def _scope(self, wanted: InstanceFilter, with_lanes: set[str]) -> Scope:
        catalog, asked = self._catalog, wanted.process_id
        ids = {asked} if asked else with_lanes
        listed = [each for id, each in catalog.entries.items() if id in ids]
        above = [
            each
            for id, each in catalog.entries.items()
            if catalog.below(id) & ids and (asked or not self.follows_others(each))
        ]
        tops = [asked, *(each.row.id for each in above)] if asked else []
        with_tasks = set(tops).union(*map(catalog.below, tops)) or None
        return Scope(listed, above, with_tasks, running=wanted.state in (None, "running"))

    async def _own_pages(
        self, wanted: InstanceFilter, size: int, after: Position | None
    ) -> Pages[Instance | None]:
        before = (-after.time, after.id) if after else None
        seen: set[str] = set()
        while True:
            starts = await self._cases.records.lists.newest_starts(self._caller.id, before, size)
            # A text rules out most cases before their records are needed, and so does age.
            ahead = [s.instance_id for s in starts if s.instance_id and not (wanted.text or seen)]
            instances, _ = await asyncio.gather(
                asyncio.gather(*map(self._started, starts)), self._cases.records.read(ahead, [])
            )
            items = []
            for start, instance in zip(starts, instances, strict=True):
                # A repeat of a start from format 1 lists it a second time.
                items.append(
                    (
                        Position(-start.at, start.id, 0),
                        None if not instance or instance.id in seen else instance,
                    )
                )
                seen.add(instance.id if instance else "")
            yield Page(items, last := len(starts) < size)
            if last:
                return
            before, size = starts[-1][:2], max(size, OWN_PER_PAGE)

    async def _started(self, start: Started) -> Instance | None:
        """A start that was never answered is looked for, and settled either way."""
        instance_id = start.instance_id
        if attempt := start.attempt:
            made = await self._cases.made_by(attempt)
            if len(made) == 1:
                await self._cases.records.confirm_start(instance_id := made[0], attempt)
            elif not made and attempt.age > SETTLED_SECONDS:
                await self._cases.records.lists.withdraw_start(attempt)
        return await self._cases.instance(instance_id) if instance_id else None


def _in_filters(ids: Collection[str]) -> list[list[str]] | None:
    return groups if len(groups := in_groups(ids)) <= MAX_QUERIES else None
