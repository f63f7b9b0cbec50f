"""The records table: JSON values under a key, each with a format version and perhaps an expiry."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from processcube_mcp.aws import Aws, Table
from processcube_mcp.errors import Unavailable
from processcube_mcp.json_values import as_json
from processcube_mcp.language import say
from processcube_mcp.shared_requests import Shared, lookup

FORMAT = 2
# DynamoDB reads and writes no more in one request.
MAX_BATCH_KEYS, MAX_BATCH_ITEMS = 100, 25
# A transaction costs twice the write units, so it has to save several requests.
FEWEST_TOGETHER = 3
_MEMBER = "m_"


@dataclass(frozen=True)
class Record:
    key: str
    data: dict[str, Any] = field(hash=False)
    # Seconds since the epoch; None keeps the record for good.
    expires: float | None = None
    # Orders the records that share a key.
    position: str = "-"
    # Tells whose write this is, also when the AWS client repeats a write whose reply was lost.
    writer: str = field(default_factory=lambda: secrets.token_hex(12))
    # Further JSON values by name, which several writers add and remove one by one.
    members: dict[str, Any] = field(default_factory=dict, hash=False)
    # How often it has been updated.
    version: int = 0


class Update(NamedTuple):
    key: str
    position: str = "-"
    data: dict[str, Any] | None = None
    members: Mapping[str, Any] = {}
    remove: Iterable[str] = ()
    # Conditions: the data or version that the record has to have, and a member that it must not have.
    if_data: dict[str, Any] | None = None
    if_version: int | None = None
    unless: str = ""


class RecordTable:
    """Reads are consistent, and check expiry themselves because DynamoDB deletes days late."""

    def __init__(self, aws: Aws, name: str) -> None:
        self._table = Table(aws, name)

    async def get(self, key: str) -> Record | None:
        reply = await self._table.call("get_item", Key=_key(key), ConsistentRead=True)
        return _record(reply.get("Item"))

    def shared_get(self) -> Shared[str, list[Record]]:
        return lookup(self._get_many, lambda record: record.key, MAX_BATCH_KEYS)

    def shared_put(self) -> Shared[Record, None]:
        return Shared(self._put_many, MAX_BATCH_ITEMS)

    async def _get_many(self, keys: list[str]) -> list[Record]:
        return list(filter(None, map(_record, await self._table.batch_get(list(map(_key, keys))))))

    async def _put_many(self, records: list[Record]) -> list[None]:
        # DynamoDB refuses a request that names a key twice.
        await self._table.batch_put(list({(r.key, r.position): _item(r) for r in records}.values()))
        return [None] * len(records)

    async def update(
        self,
        key: str,
        *,
        data: dict[str, Any] | None = None,
        members: Mapping[str, Any] = {},
        remove: Iterable[str] = (),
        position: str = "-",
    ) -> Record | None:
        """Sets the data or some members, and removes others, in one step. Gives the record as it was."""
        request = _update_request(Update(key, position, data, members, remove))
        reply = await self._table.call("update_item", **request, ReturnValues="ALL_OLD")
        return _record(reply.get("Attributes"))

    async def update_if(self, *updates: Update) -> bool:
        """Makes all of them, or none if the condition of one does not hold."""
        first, *others = requests = list(map(_update_request, updates))
        if others:
            return await self._table.update_together_if(requests)
        return await self._table.call_if("update_item", **first)

    async def add(self, key: str, amount: int, expires: float) -> int:
        """Adds to a counter, and gives its new value."""
        reply = await self._table.call(
            "update_item",
            Key=_key(key),
            UpdateExpression="ADD #count :amount SET expires = :expires, #format = :format",
            ExpressionAttributeNames={"#count": "count", "#format": "format"},
            ExpressionAttributeValues={
                ":amount": {"N": str(amount)},
                ":expires": {"N": str(int(expires))},
                ":format": {"N": str(FORMAT)},
            },
            ReturnValues="ALL_NEW",
        )
        return int(reply["Attributes"]["count"]["N"])

    async def newest(self, key: str, before: str | None, limit: int) -> list[Record]:
        """The records under a key, by falling position. Fewer than `limit` only at their end."""
        records: list[Record] = []
        # DynamoDB's limit also counts the expired items that it has yet to delete.
        while len(records) < limit:
            reply = await self._table.call(
                "query",
                KeyConditionExpression="pk = :key AND sk < :before",
                ExpressionAttributeValues={":key": {"S": key}, ":before": {"S": before or "~"}},
                ScanIndexForward=False,
                ConsistentRead=True,
                Limit=limit,
            )
            records += filter(None, map(_record, reply["Items"]))
            if "LastEvaluatedKey" not in reply:
                break
            before = reply["LastEvaluatedKey"]["sk"]["S"]
        return records[:limit]

    async def all(self, key: str) -> list[Record]:
        items = await self._table.query_all(
            KeyConditionExpression="pk = :key",
            ExpressionAttributeValues={":key": {"S": key}},
            ConsistentRead=True,
        )
        return list(filter(None, map(_record, items)))

    async def put(self, record: Record) -> None:
        await self._table.call("put_item", Item=_item(record))

    async def put_if_free(self, record: Record, *, over_own: bool) -> bool:
        """Write unless a live record has the key. The writer's own yields if it is equal, or `over_own`."""
        return await self._table.call_if("put_item", **_put_request(record, over_own))

    def shared_put_if_free(self) -> Callable[[Record, bool], Awaitable[bool]]:
        """As `put_if_free`. Nothing more is sent for a caller who has given up, and may have tidied up."""
        shared = Shared(self._put_many_if_free, MAX_BATCH_KEYS, drops_abandoned=True)

        async def put(record: Record, over_own: bool) -> bool:
            if isinstance(saved := await shared((record, over_own)), BaseException):
                raise saved
            return await self.put_if_free(record, over_own=over_own) if saved is None else saved

        return put

    async def _put_many_if_free(
        self, puts: list[tuple[Record, bool]]
    ) -> Sequence[bool | BaseException | None]:
        """None leaves the write to its caller."""
        if len(puts) < FEWEST_TOGETHER:
            singles = (self.put_if_free(record, over_own=over_own) for record, over_own in puts)
            return await asyncio.gather(*singles, return_exceptions=True)
        # Mostly all are free. If not, only a write for each tells which.
        writes = {record.key: {"Put": _put_request(record, over_own)} for record, over_own in puts}
        are_saved = len(writes) == len(puts) and await self._table.try_together(*writes.values())
        return [are_saved or None] * len(puts)

    def shared_add_members(self) -> Shared[Record, bool]:
        """Adds members to several records whose versions are still these. False leaves it to the caller."""

        async def add(records: list[Record]) -> list[bool]:
            updates = (Update(each.key, members=each.members, if_version=each.version) for each in records)
            writes = {each.key: {"Update": _update_request(each)} for each in updates}
            are_many = FEWEST_TOGETHER <= len(writes) == len(records)
            are_added = are_many and await self._table.try_together(*writes.values())
            return [are_added] * len(records)

        return Shared(add, MAX_BATCH_KEYS, drops_abandoned=True)

    async def delete_own(self, record: Record) -> None:
        """Delete unless another writer has taken the key since."""
        await self._table.call_if("delete_item", **_delete_request(record))

    async def update_then_delete_own(self, update: Update, record: Record) -> None:
        """Mostly in one request. The record stays if the update fails."""
        request = _update_request(update)
        if not await self._table.try_together({"Update": request}, {"Delete": _delete_request(record)}):
            await self._table.call("update_item", **request)
            await self.delete_own(record)

    async def take(self, key: str) -> Record | None:
        """Read and delete in one step: of racing callers, one gets the record."""
        reply = await self._table.call("delete_item", Key=_key(key), ReturnValues="ALL_OLD")
        return _record(reply.get("Attributes"))


def _key(key: str, position: str = "-") -> dict[str, Any]:
    return {"pk": {"S": key}, "sk": {"S": position}}


def _put_request(record: Record, over_own: bool) -> dict[str, Any]:
    item, same = _item(record), ["writer"] if over_own else ["writer", "data"]
    own = " AND ".join(f"#{name} = :{name}" for name in same)
    values = {":now": {"N": f"{time.time():.3f}"}} | {f":{name}": item[name] for name in same}
    return {
        "Item": item,
        "ConditionExpression": f"attribute_not_exists(pk) OR expires <= :now OR ({own})",
        "ExpressionAttributeNames": {f"#{name}": name for name in same},
        "ExpressionAttributeValues": values,
    }


def _delete_request(record: Record) -> dict[str, Any]:
    return {
        "Key": _key(record.key, record.position),
        "ConditionExpression": "attribute_not_exists(pk) OR writer = :writer",
        "ExpressionAttributeValues": {":writer": {"S": record.writer}},
    }


def _update_request(update: Update) -> dict[str, Any]:
    new = {_MEMBER + name: {"S": as_json(value)} for name, value in update.members.items()}
    new |= {"format": {"N": str(FORMAT)}} | (
        {} if update.data is None else {"data": {"S": json.dumps(update.data)}}
    )
    changed = [*new, *(_MEMBER + name for name in update.remove)]
    removed = ", ".join(f"#{number}" for number in range(len(new), len(changed)))
    names = {f"#{n}": name for n, name in enumerate(changed)} | {"#format": "format", "#version": "version"}
    values = {f":{n}": value for n, value in enumerate(new.values())}
    values |= {":format": new["format"], ":one": {"N": "1"}}
    # A newer release's record must not be relabelled.
    condition = "attribute_not_exists(#format) OR #format <= :format"
    if update.if_data is not None:
        names["#data"], values[":data"] = "data", {"S": json.dumps(update.if_data)}
        condition = f"({condition}) AND #data = :data"
    if update.if_version is not None:
        values[":version"] = {"N": str(update.if_version)}
        condition = f"({condition}) AND (attribute_not_exists(#version) OR #version = :version)"
    if update.unless:
        names["#unless"] = _MEMBER + update.unless
        condition = f"({condition}) AND attribute_not_exists(#unless)"
    return {
        "Key": _key(update.key, update.position),
        "UpdateExpression": f"SET {', '.join(f'#{n} = :{n}' for n in range(len(new)))}"
        + (f" REMOVE {removed}" if removed else "")
        + " ADD #version :one",
        "ConditionExpression": condition,
        "ExpressionAttributeNames": names,
        "ExpressionAttributeValues": values,
    }


def _item(record: Record) -> dict[str, Any]:
    item = _key(record.key, record.position) | {
        "format": {"N": str(FORMAT)},
        "writer": {"S": record.writer},
        "data": {"S": json.dumps(record.data)},
    }
    return item if record.expires is None else item | {"expires": {"N": str(int(record.expires))}}


def _record(item: dict[str, Any] | None) -> Record | None:
    if not item:
        return None
    expires = float(item["expires"]["N"]) if "expires" in item else None
    if expires is not None and expires <= time.time():
        return None
    if (found := int(item["format"]["N"])) > FORMAT:
        # Taking it for absent could repeat the work that it records.
        raise Unavailable(
            say(
                f"Ein Eintrag stammt von einer neueren Version (Format {found}). Bitte diese installieren.",
                f"A record was written by a newer release (format {found}). Deploy that release.",
            )
        )
    texts = {name: value["S"] for name, value in item.items() if "S" in value}
    members = {
        name.removeprefix(_MEMBER): json.loads(texts[name]) for name in texts if name.startswith(_MEMBER)
    }
    return Record(
        texts["pk"],
        json.loads(texts.get("data", "{}")),
        expires,
        texts["sk"],
        texts.get("writer", ""),
        members,
        int(item["version"]["N"]) if "version" in item else 0,
    )
