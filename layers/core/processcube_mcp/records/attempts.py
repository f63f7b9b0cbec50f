"""A record of each change, written before the engine hears of it. It holds ids and hashes, never data."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from processcube_mcp.json_values import present
from processcube_mcp.records.table import Record, RecordTable

# If the engine shows no trace of a write after this long, it never arrived.
SETTLED_SECONDS = 60

# claimed: hooks are running and nothing is sent yet. lost: sent, and no clear answer came.
Stage = Literal["claimed", "sent", "lost", "done"]


@dataclass(frozen=True)
class Evidence:
    """Beside its ids, what tells an attempt's trace in the engine from another's. No caller sees it."""

    # The fingerprint of the values or the payload.
    sent: str = ""
    # Of a start: the caller chose the correlation id, so other instances may bear it too.
    shared_correlation: bool = False
    # Of a message: the step that waited for it.
    step_id: str = ""
    # Of a termination or a retry: which run of the instance. A later run sorts after it.
    run: str = ""


@dataclass(frozen=True)
class Attempt:
    key: str
    caller: str
    # Hashes of the arguments. Two calls are the same if they share one.
    fingerprints: list[str]
    stage: Stage = "claimed"
    # What it acts on or has made, under the names that results use.
    ids: dict[str, str] = field(default_factory=dict)
    evidence: Evidence = Evidence()
    at: float = field(default_factory=lambda: time.time())
    writer: str = field(default_factory=lambda: secrets.token_hex(12))
    # Hashes of its OpenAI call and of the others in that request, none of which repeats it if resent alone.
    openai_call: str = ""
    siblings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, record: Record) -> Self:
        data: dict[str, Any] = record.data | {"evidence": Evidence(**record.data["evidence"])}
        return cls(record.key, **data, writer=record.writer)

    def as_record(self, ttl_seconds: float | None) -> Record:
        data = {name: getattr(self, name) for name in ("caller", "fingerprints", "stage", "ids", "at")}
        data["evidence"] = present(asdict(self.evidence))
        data |= present({"openai_call": self.openai_call, "siblings": self.siblings})
        return Record(
            self.key, data, None if ttl_seconds is None else self.at + ttl_seconds, writer=self.writer
        )

    @property
    def age(self) -> float:
        return time.time() - self.at

    def is_same_call(self, other: "Attempt") -> bool:
        return self.caller == other.caller and not set(self.fingerprints).isdisjoint(other.fingerprints)

    def has_sent(self, result: Any, keys: Iterable[str]) -> bool:
        """Whether a step's result holds this attempt's values, which an engine may merge into older data."""
        ours = {key: result.get(key) for key in keys} if isinstance(result, dict) else {}
        return self.evidence.sent in (fingerprint(result), ours and fingerprint(ours))


class Attempts:
    """Serves one request."""

    def __init__(self, table: RecordTable) -> None:
        self._table = table
        self._put_if_free = table.shared_put_if_free()

    async def get(self, key: str) -> Attempt | None:
        record = await self._table.get(key)
        return Attempt.of(record) if record else None

    async def save(self, attempt: Attempt, ttl_seconds: float | None) -> bool:
        """False if another attempt holds the key."""
        # A claim that timed out can still arrive. It must not replace the longer-lived record of the write.
        return await self._put_if_free(attempt.as_record(ttl_seconds), attempt.stage != "claimed")

    async def free(self, attempt: Attempt) -> None:
        await self._table.delete_own(Record(attempt.key, {}, writer=attempt.writer))

    async def unlock(self, key: str | None, attempt: Attempt) -> None:
        """Frees the lock that an attempt holds, which may be an earlier call's."""
        if key:
            await self.free(replace(attempt, key=key))


def fingerprint(*values: Any) -> str:
    """Equal for equal JSON, whatever the order of keys, and for 5 and 5.0."""
    is_text = all(isinstance(value, str) for value in values)
    same_numbers = values if is_text else json.loads(json.dumps(values, default=str), parse_float=_number)
    return hashlib.sha256(json.dumps(same_numbers, sort_keys=True).encode()).hexdigest()[:40]


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
