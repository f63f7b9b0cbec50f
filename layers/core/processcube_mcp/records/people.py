"""The users who have made a request, and which of them are blocked."""

import secrets
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from processcube_mcp.access.identity import Identity
from processcube_mcp.json_values import present
from processcube_mcp.records.table import Record, RecordTable, Update

_PEOPLE = "people"
_STATUS = "people#status"


@dataclass(frozen=True)
class Visitor:
    # Once forgotten, it has only its ids.
    identity: Identity
    seen_at: float
    forgotten: bool = False


class Status(NamedTuple):
    """Small enough to be read every few seconds."""

    # Changes whenever a user's name, groups or block does.
    version: str = ""
    blocked: frozenset[str] = frozenset()


class PeopleRecords:
    def __init__(self, table: RecordTable) -> None:
        self._table = table

    async def status(self) -> Status:
        record = await self._table.get(_STATUS)
        return Status(record.data.get("version", ""), frozenset(record.members)) if record else Status()

    async def all(self) -> list[Visitor]:
        # Unblocking someone who never came leaves a record without data.
        return [_visitor(record) for record in await self._table.all(_PEOPLE) if record.data]

    async def note(self, identity: Identity, *, is_new: bool = True) -> None:
        """`is_new` says that the user, their name or their groups are known to be, which saves a request."""
        data, visit = facts_of(identity), Update(_PEOPLE, identity.id, members={"seen": time.time()})
        if is_new or not await self._table.update_if(visit._replace(if_data=data)):
            # A forgotten user's request may come before this instance has learned of the block.
            await self._table.update_if(
                visit._replace(data=data, unless="forgotten"), Update(_STATUS, data=_new_version())
            )

    async def block(self, user_id: str) -> None:
        await self._table.update(_STATUS, data=_new_version(), members={user_id: time.time()})

    async def unblock(self, user_id: str) -> None:
        """A forgotten user gets a name again with their next request."""
        await self._table.update(_PEOPLE, position=user_id, remove=["forgotten"])
        await self._table.update(_STATUS, data=_new_version(), remove=[user_id])

    async def forget(self, user_id: str, engine_id: str) -> None:
        """The ids stay, so that the user's cases and decisions remain theirs."""
        kept = {"engine_id": engine_id}
        await self._table.update(_PEOPLE, position=user_id, data=kept, members={"forgotten": True})
        await self.block(user_id)


def facts_of(identity: Identity) -> dict[str, Any]:
    """What is stored of a user, which is never a token."""
    names = ("name", "display_name", "engine_id", "machine")
    return present({name: getattr(identity, name) for name in names} | {"groups": sorted(identity.groups)})


def _visitor(record: Record) -> Visitor:
    forgotten = "forgotten" in record.members
    data = {"engine_id": record.data.get("engine_id", "")} if forgotten else record.data
    facts: dict[str, Any] = {"name": "", **data, "groups": tuple(data.get("groups", ()))}
    identity = Identity(record.position, **facts)
    return Visitor(identity, record.members.get("seen", 0), forgotten)


def _new_version() -> dict[str, str]:
    return {"version": secrets.token_hex(8)}
