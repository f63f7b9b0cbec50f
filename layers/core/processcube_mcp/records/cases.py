"""Who started each case, and who has acted on it. The engine knows only the service identity."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from processcube_mcp.json_values import present
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, fingerprint
from processcube_mcp.records.caller_lists import CallerLists, StartId, starting_key
from processcube_mcp.records.table import Record, RecordTable, Update

# So many settled members leave a case's record together, since an item holds only 400 KB.
MEMBERS_PER_PAGE = 100
# A transaction holds only 4 MB, so a record with more is updated alone.
MEMBERS_IN_A_TRANSACTION = 20
_HAS_PAGES = "paged:"

Kind = Literal["finish", "message", "reserve", "terminate", "withdraw", "retry"]


class Starter(NamedTuple):
    caller: str
    # The `writer` of the attempt that started it.
    attempt: str


@dataclass(frozen=True)
class Act:
    """Something that a caller set out to do to a case. It is recorded first, so it may have failed."""

    id: str
    caller: str
    kind: Kind
    at: float
    step_id: str = ""
    # The step's shape in the diagram, as `Case.node_of` names it.
    node: str = ""
    # Of a reservation: the engine's id of who gets the task. Empty where it is released.
    holder: str = ""
    # Of a finish: the task's lane, and the ids of its decisions.
    lane: str = ""
    decided: Sequence[str] = ()
    # Of a termination or a withdrawal.
    reason: str = ""
    # Of a message: the other steps that waited for its name, which get it too.
    other_step_ids: Sequence[str] = ()

    @property
    def is_recent(self) -> bool:
        """Whether it may be under way, or too new for another request to have seen its effect."""
        return time.time() - self.at < SETTLED_SECONDS


@dataclass(frozen=True)
class CaseRecord:
    starter: Starter | None = None
    # Oldest first.
    acts: tuple[Act, ...] = ()
    # By task id, the engine's id of whom it was last handed to. Empty or None where nobody has it.
    handed: dict[str, str | None] = field(default_factory=dict)
    # The tasks that were ever given to their whole lane.
    freed: frozenset[str] = frozenset()
    # The tasks that have notes.
    noted: frozenset[str] = frozenset()


class CaseRecords:
    """Serves one request. It reads each case once, and knows its own writes before the table does."""

    def __init__(self, table: RecordTable) -> None:
        self.lists = CallerLists(table)
        self._table = table
        self._lookup = table.shared_get()
        self._add_together = table.shared_add_members()
        self._known: dict[str, CaseRecord] = {}
        self._as_read: dict[str, Record | None] = {}
        self._starting: dict[StartId, Attempt | None] = {}
        # By case, the members that the next write moves to a page of their own.
        self._to_move: dict[str, dict[str, Any]] = {}
        # By step id, the recent acts on it that came before this request's.
        self._rivals: dict[str, list[Act]] = {}

    def known(self, instance_id: str) -> CaseRecord | None:
        return self._known.get(instance_id)

    async def get(self, instance_id: str) -> CaseRecord:
        if instance_id not in self._known:
            await self.read([instance_id], [])
        return self._known[instance_id]

    async def unconfirmed_start(self, start: StartId) -> Attempt | None:
        if start not in self._starting:
            await self.read([], [start])
        return self._starting[start]

    async def read(self, instance_ids: Iterable[str], starts: Iterable[StartId]) -> None:
        """Reads together those of them that are not known yet."""
        ids = [id for id in instance_ids if id not in self._known]
        unread = [start for start in starts if start not in self._starting]
        found = await self._lookup.many([*(f"instance#{id}" for id in ids), *map(starting_key, unread)])
        for start, records in zip(unread, found[len(ids) :], strict=True):
            self._starting[start] = next(map(Attempt.of, records), None)
        for id, whole in (await self._whole(dict(zip(ids, found, strict=False)))).items():
            self._known.setdefault(id, whole)

    async def read_again(self, instance_id: str) -> CaseRecord:
        self._known |= await self._whole({instance_id: await self._lookup(f"instance#{instance_id}")})
        return self._known[instance_id]

    async def _whole(self, found: dict[str, list[Record]]) -> dict[str, CaseRecord]:
        """The pages are read after the record and written before it, so a member that moves is in either."""
        records = {id: each[0] for id, each in found.items() if each}
        self._as_read |= dict.fromkeys(found) | records
        paged = [id for id, record in records.items() if _HAS_PAGES in record.members]
        read = await asyncio.gather(*(self._table.all(f"earlier#{id}") for id in paged))
        pages, wholes = dict(zip(paged, read, strict=True)), dict.fromkeys(found, CaseRecord())
        for id, record in records.items():
            if len(settled := _settled(record.members)) >= MEMBERS_PER_PAGE:
                self._to_move[id] = dict(settled[:MEMBERS_PER_PAGE])
            parts = (*pages.get(id, ()), record)
            wholes[id] = _case_record(record.data, {k: v for each in parts for k, v in each.members.items()})
        return wholes

    async def confirm_start(self, instance_id: str, attempt: Attempt, lock_key: str | None = None) -> None:
        """Only once that is on record is the attempt's lock freed."""
        starter = Starter(attempt.caller, attempt.writer)
        # Only a case that this request has started is known to have nothing else on record.
        is_new = attempt.writer in self.lists.announced
        if known := self._known.get(instance_id, CaseRecord() if is_new else None):
            self._known[instance_id] = replace(known, starter=starter)
        update = Update(f"instance#{instance_id}", data=starter._asdict())
        await asyncio.gather(
            self._table.update_then_delete_own(update, Record(lock_key, {}, writer=attempt.writer))
            if lock_key
            else self._table.update(update.key, data=update.data),
            self.lists.confirm_start(instance_id, attempt),
        )

    async def sent_finish(self, task_id: str) -> Attempt | None:
        attempts = map(Attempt.of, await self._lookup(finish_key(task_id)))
        return next((attempt for attempt in attempts if attempt.stage != "claimed"), None)

    def rivals(self, step_id: str) -> list[Act]:
        return self._rivals.get(step_id, [])

    async def holder_change(self, task_id: str) -> Attempt | None:
        """The one that is under way, or may still arrive."""
        return next(map(Attempt.of, await self._lookup(holder_key(task_id))), None)

    async def hand_over(self, instance_id: str, task_id: str, holder: str | None) -> str:
        """An empty holder is the whole lane, and None a release. Gives the id for `withdraw`."""
        # A member never changes, since it may be on its way to a page.
        await self._set(instance_id, name := f"handed:{task_id}#{time.time():019.6f}", holder)
        return name

    async def mark_noted(self, instance_id: str, task_id: str) -> None:
        await self._set(instance_id, f"noted:{task_id}", True)

    async def _set(self, instance_id: str, name: str, value: object) -> None:
        self._known.pop(instance_id, None)
        await self._add(instance_id, {name: value})

    async def _add(
        self, instance_id: str, members: dict[str, Any], remove: Sequence[str] = ()
    ) -> Record | None:
        """Gives the record as it was."""
        key = f"instance#{instance_id}"
        if instance_id in self._as_read and not remove:
            # Mostly it is still as it was read, so that a batch needs one request and none of its answer.
            read = self._as_read.pop(instance_id) or Record(key, {})
            is_small = len(read.members) <= MEMBERS_IN_A_TRANSACTION
            if is_small and await self._add_together(replace(read, members=members)):
                return read
        if moved := self._to_move.pop(instance_id, {}):
            await self._table.update(f"earlier#{instance_id}", members=moved, position=fingerprint(*moved))
            members = members | {_HAS_PAGES: True}
        gone = {*moved, *remove} - members.keys()
        return await self._table.update(key, members=members, remove=gone)

    async def announce(self, instance_id: str, act: Act, replaces: Sequence[str] = ()) -> list[Act]:
        """Adds an act, and gives the recent ones before it. Of two that race, the later sees the other."""
        stored = present(asdict(act) | {"id": None})
        old = await self._add(instance_id, {act.id: stored}, replaces[-MEMBERS_PER_PAGE:])
        earlier = [each for each in _acts(old.members if old else {}) if each.id != act.id]
        if known := self._known.get(instance_id):
            # Settled ones may lie in pages.
            acts = {each.id: each for each in (*(a for a in known.acts if not a.is_recent), *earlier, act)}
            self._known[instance_id] = replace(known, acts=tuple(acts.values()))
        recent = [each for each in earlier if each.is_recent]
        self._rivals[act.step_id] = [each for each in recent if each.step_id == act.step_id]
        return recent

    async def withdraw(self, instance_id: str, act_id: str) -> None:
        await self._table.update(f"instance#{instance_id}", remove=[act_id])
        if known := self._known.get(instance_id):
            self._known[instance_id] = replace(known, acts=tuple(a for a in known.acts if a.id != act_id))


def finish_key(task_id: str) -> str:
    return f"finish#{task_id}"


def holder_key(task_id: str) -> str:
    """The lock under which attempts to change who holds a task take turns."""
    return f"holder#{task_id}"


def _case_record(data: dict[str, Any], members: dict[str, Any]) -> CaseRecord:
    names = [(name, *_parts(name)) for name in sorted(members)]
    return CaseRecord(
        Starter(**data) if data else None,
        _acts(members),
        {id: members[name] for name, kind, id, _ in names if kind == "handed"},
        frozenset(id for name, kind, id, _ in names if kind == "handed" and members[name] == ""),
        frozenset(id for _, kind, id, _ in names if kind == "noted"),
    )


def _acts(members: dict[str, Any]) -> tuple[Act, ...]:
    acts = (Act(id=name, **member) for name, member in members.items() if ":" not in name)
    return tuple(sorted(acts, key=lambda act: act.at))


def _parts(name: str) -> tuple[str, str, float]:
    """A member's kind, task id and time, as far as its name has them. An act's name is its id alone."""
    kind, _, rest = name.partition(":")
    task_id, _, at = rest.partition("#")
    return kind, task_id, float(at or 0)


def _settled(members: dict[str, Any]) -> list[tuple[str, Any]]:
    """Those that are too old to be withdrawn, or to race with another."""
    return [
        (name, member)
        for name, member in members.items()
        if name != _HAS_PAGES
        and time.time() - (_parts(name)[2] if ":" in name else member["at"]) >= SETTLED_SECONDS
    ]
