"""Searching cases for words, so that a hit depends only on data that the caller may see.

The caller's tasks, its own cases and the cases' subjects are read the same way whatever the word, and name
the hits. The engine can search only whole start and end tokens, which are often hidden. So it is asked only
where that reading has left older cases out, which the answer then says. Its hits are merely candidates, and
one counts only if the caller can see for itself that the token has the word.
"""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

from processcube_mcp.access import search, searched_data
from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case import Case, subject_template, values_named_by
from processcube_mcp.access.case_data import CaseData, Followed
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.instances import Instances, NoSuchInstance
from processcube_mcp.access.people import People
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.rules import Access
from processcube_mcp.access.task_queries import TaskSteps
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.bpmn.model import labels_of
from processcube_mcp.catalog.entry import Entry, Row
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.deadline import Deadline
from processcube_mcp.engine.client import Engine, in_groups
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.engine.paging import MAX_PAGE_SIZE, Pages, merged, scan
from processcube_mcp.engine.search_probe import SearchProbe
from processcube_mcp.forms.files import without_bytes

Item = TypeVar("Item")

# A word that names more cases is so common that putting each case to `matches` soon fills a page.
MAX_NAMED = 400
_INSTANCE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# With more processes, reading all their choices would cost more than it saves.
MAX_LABELLED = 50
# So many of the first candidates are read as if they were hits, which saves most searches a round trip.
READ_AHEAD = 3
SUBJECTS_PER_PAGE = MAX_PAGE_SIZE


class Text(Protocol):
    text: str

    def is_in(self, data: Any, case: Case, title: str) -> bool: ...

    def sure_part(self, titles: Iterable[str], templates: Iterable[str]) -> str | None:
        """What the JSON text of any matching data holds, in lower case. The arguments match too."""

    def spellings(self, part: str) -> list[str]:
        """For the engine to look for. Data with that part's word holds one of them."""

    def has_part_in(self, part: str, data: Any, labels: Mapping[tuple[str, str], str]) -> bool: ...


@dataclass(frozen=True)
class Scope:
    """The processes that a search is about."""

    # Those whose instances are listed.
    listed: Sequence[Entry]
    # Those that call them and are not listed themselves. They give a case its subject.
    above: Sequence[Entry]
    # Those whose tasks count. None for all.
    with_tasks: Collection[str] | None
    running: bool


@dataclass
class TextSearch:
    """One search: `look_up_id`, then `narrow`. Where that gives False, each case is put to `matches`."""

    text: Text
    # For how long to read the caller's ended tasks, own cases and subjects, after their first page.
    seconds: float
    # When to stop reading what the engine finds in tokens.
    tokens_until: Deadline
    caller: Caller
    catalog: Catalog
    engine: Engine
    tasks: Tasks
    instances: Instances
    case_data: CaseData
    people: People
    probe: SearchProbe

    # What the engine is to look for, in which processes' start payloads and results, and the instances to
    # look at besides.
    sought: list[str] = field(default_factory=list, init=False)
    in_payloads: set[str] = field(default_factory=set, init=False)
    in_results: set[str] = field(default_factory=set, init=False)
    named: dict[str, Instance] = field(default_factory=dict, init=False)
    # By instance id, as far as it was read ahead.
    progress: dict[str, Progress | None] = field(default_factory=dict, init=False)
    # False if older tasks or cases were left unread.
    is_whole: bool = field(default=True, init=False)
    # Once looked up: if the text is an instance's id, that instance and those above it.
    _with_the_id: dict[str, Instance] | None = field(default=None, init=False)
    # Where the caller can see no more of a candidate's payload than its subject.
    _by_subject: set[str] = field(default_factory=set, init=False)
    _is_narrowed: bool = field(default=False, init=False)

    async def look_up_id(self) -> None:
        """A task in a called process or a sub-process bears an id other than its case's."""
        if self._with_the_id is None and _INSTANCE_ID.fullmatch(id := self.text.text.strip().lower()):
            self._with_the_id = {}
            with suppress(NoSuchInstance):
                found = await self.instances.progress(id)
                line = (found.instance, *found.case.above(found.instance.id))
                self._with_the_id = {each.id: each for each in line}
                self.named |= self._with_the_id

    async def narrow(self, scope: Scope, own: Pages[Instance | None], cases: Cases) -> bool:
        """A list and its sum share the work."""
        if self._is_narrowed:
            return bool(self.sought)
        self._is_narrowed = True
        entries = [*scope.listed, *scope.above]
        if not (part := await self._sure_part(entries)):
            return False
        steps = TaskSteps(self.caller, self.catalog, self.engine)
        waiting = steps.open(None, MAX_PAGE_SIZE, bool(self.caller.overseen), scope.with_tasks, None)
        by_tasks = partial(self._name_by_tasks, part, scope.with_tasks, cases)
        by_subjects = partial(self._name_by_subjects, part, cases)
        has_all_open, has_all_subjects, has_all_ended, has_all_own = await asyncio.gather(
            by_tasks(waiting, search.COUNT_SECONDS) if scope.running else asyncio.sleep(0, True),
            by_subjects([part], self._with_subjects(entries), self.seconds),
            by_tasks(steps.ended(scope.with_tasks), self.seconds),
            self._name_by_own_cases(part, own, cases),
        )
        if not has_all_open or len(self.named) > MAX_NAMED:
            return False
        self._choose_tokens(
            scope.listed, subjects=not has_all_subjects, tasks=not has_all_ended, own=not has_all_own
        )
        above = [] if has_all_subjects else [each for each in scope.above if self._subject(each.row.id)]
        sought = self.text.spellings(part)
        if (above or self.in_payloads) and not await self.probe.finds(part, self.engine):
            return False
        await by_subjects(
            sought, search.until(self.tokens_until, self._with_subjects(above, sought)), math.inf
        )
        if len(self.named) <= MAX_NAMED:
            self.sought, self.is_whole = sought, has_all_subjects and has_all_ended and has_all_own
        return bool(self.sought)

    def may_match(self, instance: Instance) -> bool:
        """Dismisses what the engine found in hidden data, where that takes no request."""
        if not self.sought or instance.id in self.named:
            return True
        if instance.process_id in self._by_subject:
            return self._subject_may_hold(self.sought, instance)
        return instance.process_id in self.in_payloads

    async def matches(self, followed: Followed, cases: Cases) -> bool:
        instance, case = followed.instance, followed.case
        if instance.id in (self._with_the_id or ()):
            return True
        is_by_token = bool(self.sought) and instance.id not in self.named
        if is_by_token and not searched_data.may_see_in_tokens(self.sought, followed, self.caller):
            return False
        visible = await self.case_data.of(followed, cases)
        entry = self.catalog.entries.get(instance.process_id)
        title = _title(entry.row) if entry else instance.process_id
        if not self.text.is_in(searched_data.in_case(case, visible), case, title):
            return False
        if is_by_token and await searched_data.sees_in_tokens(self.sought, followed, visible, self.engine):
            # A sum then covers its list's rows, even if no time is left for the engine to find them again.
            self.named[instance.id] = instance
        return not self.sought or instance.id in self.named

    async def _sure_part(self, entries: Sequence[Entry]) -> str | None:
        names = [each.name for each in (await self.people.directory()).by_id.values()]
        subjects = {each.row.id: subject for each in entries if (subject := self._subject(each.row.id))}
        # A case's labels are those of all its processes.
        ids = self.catalog.with_ever_called(each.row.id for each in entries)
        family = [each for id, each in self.catalog.entries.items() if id in ids]
        labelled = (each for at, each in enumerate(family) if at < MAX_LABELLED or each.row.id in subjects)
        labels = [label for each in labelled for label in each.process.labels.values()]
        labels += (label for each in family for label in each.row.earlier_labels)
        titles = [_title(each.row) for each in entries if self.caller.may_know(each.row.id)]
        return self.text.sure_part(titles + labels, [*names, *self.people.policy.users, *subjects.values()])

    def _choose_tokens(self, entries: Sequence[Entry], *, subjects: bool, tasks: bool, own: bool) -> None:
        """The arguments say of what the older ones are unread."""
        for row in (entry.row for entry in entries):
            sees_first = any(map(self.caller.holds_or_oversees, row.first_lanes))
            if own or (tasks and sees_first):
                self.in_payloads.add(row.id)
            elif subjects and self._subject(row.id):
                self.in_payloads.add(row.id)
                self._by_subject.add(row.id)
        self.in_results = self.in_payloads if own else set()

    def _subject(self, process_id: str) -> str:
        return subject_template(process_id, self.catalog, self.people.policy) or ""

    def _subject_may_hold(self, parts: Sequence[str], instance: Instance) -> bool:
        values = values_named_by(self._subject(instance.process_id), instance.payload)
        return any(part in value.lower() for value in values for part in parts)

    def _with_subjects(self, entries: Sequence[Entry], in_payload: Sequence[str] = ()) -> Pages[Instance]:
        groups = in_groups({each.row.id for each in entries if self._subject(each.row.id)})
        fetches = (self.engine.instances(process_ids=group, in_payload=in_payload) for group in groups)
        return merged(
            [partial(scan, each, size=SUBJECTS_PER_PAGE, newest_first=True) for each in fetches], None
        )

    async def _name_by_subjects(
        self, part: str, cases: Cases, held: Sequence[str], pages: Pages[Instance], seconds: float
    ) -> bool:
        """A subject has to hold one of `held`, so that it is no hit for what the engine found beside it."""

        async def name(instance: Instance, cases: Cases) -> None:
            cases.remember(instance)
            case = await cases.of(instance.id, instance.process_id)
            if self.text.has_part_in(part, case.subject, {}):
                for each in case.instances.values():
                    if not each.sub_process_id and await self.instances.followed(each, cases):
                        self.named[each.id] = each

        return await self._name_from(pages, partial(self._subject_may_hold, held), name, cases, seconds)

    async def _name_by_tasks(
        self, part: str, process_ids: Collection[str] | None, cases: Cases, steps: Pages[Step], seconds: float
    ) -> bool:
        def is_candidate(step: Step) -> bool:
            # Its own form has the labels of the version that it runs.
            labels = {**self._labels(step.process_id), **labels_of(step.form_fields)}
            is_asked_for = process_ids is None or step.process_id in process_ids
            return is_asked_for and self.text.has_part_in(part, searched_data.in_task(step), labels)

        async def name(step: Step, cases: Cases) -> None:
            task, _ = await asyncio.gather(self.tasks.seen(step, cases), self._read_ahead(step, cases))
            if not (task and task.access >= Access.READ):
                return
            if self.text.has_part_in(part, searched_data.in_task(step, task.password_ids), task.case.labels):
                self.named |= {id: i for id, i in task.case.instances.items() if not i.sub_process_id}

        return await self._name_from(steps, is_candidate, name, cases, seconds)

    async def _read_ahead(self, step: Step, cases: Cases) -> None:
        if len(self.progress) < READ_AHEAD and not (
            step.parent_instance_id or step.instance_id in self.progress
        ):
            self.progress[step.instance_id] = None
            with suppress(NoSuchInstance):
                self.progress[step.instance_id], _ = await asyncio.gather(
                    self.instances.progress(step.instance_id, cases=cases),
                    cases.read_for([step], lambda _: True),
                )

    async def _name_by_own_cases(self, part: str, own: Pages[Instance | None], cases: Cases) -> bool:
        def has_part(instance: Instance, *data: Any) -> bool:
            return self.text.has_part_in(part, without_bytes(list(data)), self._labels(instance.process_id))

        def is_candidate(instance: Instance) -> bool:
            return instance.is_abridged or has_part(instance, instance.payload, instance.result)

        async def name(instance: Instance, cases: Cases) -> None:
            case = await self.instances.followed(instance, cases)
            if case and has_part(instance, *(await self.instances.own_data(instance, case, cases) or ())):
                self.named[instance.id] = instance

        return await self._name_from(own, is_candidate, name, cases, self.seconds)

    async def _name_from(
        self,
        pages: Pages[Item | None] | Pages[Item],
        is_candidate: Callable[[Item], bool],
        name: Callable[[Item, Cases], Awaitable[None]],
        cases: Cases,
        seconds: float,
    ) -> bool:
        """Only the reading is timed, since how many candidates there are depends on hidden data."""
        spent, since = 0.0, time.monotonic()
        async with aclosing(pages):
            async for page in pages:
                candidates = [item for _, item in page.items if item and is_candidate(item)]
                spent += time.monotonic() - since
                await asyncio.gather(*(name(each, cases) for each in candidates))
                if not page.last and (spent > seconds or len(self.named) > MAX_NAMED):
                    return False
                cases, since = cases.anew(), time.monotonic()
        return True

    def _labels(self, process_id: str) -> Mapping[tuple[str, str], str]:
        return entry.process.labels if (entry := self.catalog.entries.get(process_id)) else {}


def _title(row: Row) -> str:
    return f"{row.id} {row.name}"
