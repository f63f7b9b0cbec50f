"""Making a write once. The engine has no idempotency key, so an attempt is recorded before it is sent.

A call that finds an earlier attempt under its key goes by this table:

| Earlier attempt                             | The same call                 | Another call        |
|---------------------------------------------|-------------------------------|---------------------|
| none, expired or superseded                 | acts                          | acts                |
| claimed: its hooks are running              | waits, then "under way"       | waits, then refused |
| sent or lost, and the engine shows it       | duplicate                     | refused             |
| sent or lost, no trace, within a minute     | waits, then "outcome unknown" | waits, then refused |
| sent or lost, no trace, after a minute      | acts                          | acts                |
| sent or lost, and the engine cannot tell    | "outcome unknown"             | refused             |
| done                                        | duplicate                     | refused             |

An attempt goes from claimed to sent, and from there to done, or to lost if no clear answer came. Its own
call removes it only if nothing was done; a later call removes it where the table says "acts".

Equal calls within one OpenAI request, or one run of a deployer's code, are separate actions. They are
numbered, and each number has a key of its own, so that the same calls sent again meet the same records.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from processcube_mcp.access.caller import Caller
from processcube_mcp.deadline import CLEAN_UP_SECONDS
from processcube_mcp.engine.errors import OutcomeUnknown
from processcube_mcp.errors import ToolError, Unavailable
from processcube_mcp.language import say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, Stage, fingerprint
from processcube_mcp.shared_requests import all_settled
from processcube_mcp.telemetry import log_failure
from processcube_mcp.tools.base import Arguments, Inconclusive, Session, Write
from processcube_mcp.tools.lock import PAUSE_SECONDS, Lock

# No request lasts longer, so an older attempt is no longer under way.
REQUEST_LIFE_SECONDS = 30
WAIT_FOR_RIVAL_SECONDS = 5.0
# Long enough for any client's retries, short enough that tomorrow's equal order is a new one.
WINDOW_SECONDS = 10 * 60
# An attempt that stays "sent" may have been reported as done, and its caller may order the same tomorrow.
UNRECORDED_SECONDS = 12 * 3_600
# Someone who chose a requestId, or was told "outcome unknown", may well come back days later.
LONG_WINDOW_SECONDS = 7 * 86_400


def came_second(earlier: Attempt) -> ToolError:
    return ToolError(
        say(
            "Ein anderer Auftrag dazu kam zuerst. Es wurde nichts geändert. Bitte den Stand prüfen.",
            "Another request for this came first. Nothing was changed. Check the current state.",
        )
    )


def _request_id_reused(earlier: Attempt) -> ToolError:
    return ToolError(
        say(
            "Diese requestId wurde schon mit anderen Argumenten benutzt. Es wurde nichts geändert. "
            "Für einen neuen Auftrag eine neue requestId senden.",
            "This requestId was already used with other arguments. Nothing was changed. "
            "For a new request, send a new requestId.",
        ),
        code="request_id_used",
    )


@dataclass(frozen=True)
class Idempotency:
    """When two calls count as one."""

    # Calls with the same key compete. None keeps no record, so that every call acts.
    key: str | None
    # Calls that share the key, the caller and one of these are the same call.
    fingerprints: list[str] = field(default_factory=lambda: ["any"])
    # For how long a repeat is known as one; None is for good.
    ttl_seconds: float | None = WINDOW_SECONDS
    # What `verify` needs to know the attempt's trace.
    evidence: Evidence = field(default_factory=Evidence)
    # Further keys under which the same call may have been recorded.
    aliases: tuple[str, ...] = ()
    # Calls with different keys and the same lock key write one after the other.
    # The lock goes by the write as hooks have left it.
    lock_key: str | None = None
    # So long at most, which is at least for as long as an unanswered one may still arrive.
    lock_seconds: float = SETTLED_SECONDS
    # Whether one that is done keeps the lock until its follow-up frees it, and not just until its call ends.
    follow_up_unlocks: bool = False
    # Whether what has happened since makes the call a new one.
    superseded: Callable[[Attempt], Awaitable[bool]] | None = None
    conflict: Callable[[Attempt], ToolError] = came_second
    # The last sentence of the answer to a repeat.
    how_to_do_again: str = ""
    # "arguments" or "requestId" where the key is made of these, and not of what the call acts on.
    made_of: Literal["", "arguments", "requestId"] = ""

    @classmethod
    def of_call(cls, kind: str, caller: Caller, arguments: Arguments, **options: Any) -> Self:
        """For a write that a caller may also want again on purpose, under a new `requestId`."""
        whole = fingerprint(caller.id, arguments)
        again = say(
            "Um es absichtlich noch einmal zu tun, eine neue requestId senden.",
            "To do it again on purpose, send a new requestId.",
        )
        options = {"how_to_do_again": again} | options
        if request_id := arguments.get("requestId"):
            key = f"{kind}#{fingerprint(caller.id, request_id)}"
            options |= {"conflict": _request_id_reused, "superseded": None}
            return cls(key, [whole], LONG_WINDOW_SECONDS, made_of="requestId", **options)
        return cls(f"{kind}#{whole}", [whole], made_of="arguments", **options)


class _Prepared(NamedTuple):
    """A write's `prepare`, and its count towards the caller's limit. Both are undone if nothing is sent."""

    write: Write
    attempt: Attempt
    running: asyncio.Future[None]


class Claim:
    """Claims, completes or releases the record of one write."""

    def __init__(self, write: Write, session: Session, call: str | None) -> None:
        """`call` is a hash of this very call, where its transport can tell that from an equal one."""
        self._write, self._session, self._attempts, self._call = write, session, session.engine.attempts, call
        self._rules = rules = write.idempotency
        call_key = call and _call_key(call)
        # A resent call must not act again once its record is superseded, so it leaves a copy under this key.
        self._copy_key = call_key if rules.key and rules.superseded else None
        fingerprints = rules.fingerprints + ([call] if call else [])
        self._mine = Attempt(rules.key or call_key or "", session.engine.caller.id, fingerprints)
        # Its number among the equal calls of this request.
        self._number: int | None = None
        if rules.made_of == "arguments":
            self._add_siblings(session.openai_request)
            self._take_number(0)
        self._may_hold_record = False
        self._lock = Lock(self._attempts)
        self._unstored: Attempt | None = None
        self._prepared: _Prepared | None = None
        # The attempt that may or may not have happened: this call's, or the one that it repeats.
        self.pending: Attempt | None = None

    async def acquire(self, *, send_next: bool) -> Attempt | None:
        """None if this call is the one to act, else the completed attempt that it repeats."""
        keys = filter(None, (self._copy_key, *(() if self._number else self._rules.aliases)))
        for found in filter(None, await asyncio.gather(*map(self._attempts.get, keys))):
            is_repeated = found.is_same_call(self._mine) and not self._is_sibling(found)
            if is_repeated and (done := await self._meet(found, patient=False)):
                return done
        give_up = time.monotonic() + WAIT_FOR_RIVAL_SECONDS
        # Where nothing comes between, the claim is the record of sending, which saves a round trip.
        is_free = send_next and not self._write.precondition_error
        if is_free and self._rules.lock_key:
            is_free = await self._lock.take(self._rules.lock_key, self._mine, self._rules.lock_seconds)
        stage: Stage = "sent" if is_free else "claimed"
        while self._write.precondition_error or not await self._save(stage, self._write):
            if self._lock.may_be_held:
                # The earlier attempt may be waiting for it.
                await self._undo_prepare()
                await self._lock.free()
                stage = "claimed"
            if earlier := await self._attempts.get(self._mine.key):
                if self._number is not None and self._is_sibling(earlier):
                    self._add_siblings(earlier.siblings)
                    self._take_number(self._number + 1)
                elif done := await self._meet(earlier, patient=time.monotonic() < give_up):
                    return done
            elif self._write.precondition_error:
                raise self._write.precondition_error
        return None

    async def before_sending(self, write: Write) -> None:
        """`write` is the claimed one, as hooks have left it."""
        self._write = write
        if not (self._prepared and self._prepared.write is write and self._mine.stage == "sent"):
            if key := write.idempotency.lock_key:
                seconds = write.idempotency.lock_seconds
                await self._lock.wait_for(key, self._mine, seconds, patience=WAIT_FOR_RIVAL_SECONDS)
            if not await self._save("sent", write):
                raise _under_way()
        assert self._prepared
        await self._prepared.running
        self.pending = self._mine

    async def verify(self) -> Attempt | None:
        """Looks in the engine for the pending attempt, and never sends."""
        assert self.pending
        with suppress(Inconclusive, ToolError):
            if (new_ids := await self._write.verify(self.pending)) is not None:
                return self.completed(new_ids)
        return None

    def completed(self, new_ids: dict[str, str]) -> Attempt:
        assert self.pending
        done, self.pending = replace(self.pending, stage="done", ids=self.pending.ids | new_ids), None
        self._unstored = done
        if done.writer == self._mine.writer:
            self._may_hold_record, self._prepared = False, None
            if self._write.idempotency.follow_up_unlocks:
                self._lock.leave()
        return done

    async def store_completion(self) -> None:
        if (done := self._unstored) and done.key:
            copies = [replace(done, key=self._copy_key)] if self._copy_key else []
            await asyncio.gather(*map(self._store, (done, *copies)))

    async def mark_lost(self) -> None:
        if self.pending and self.pending.stage == "sent":
            with suppress(Unavailable):
                await self._store(lost := replace(self.pending, stage="lost"))
                self.pending = lost

    async def release(self, *, succeeded: bool, changed_something: bool) -> None:
        """Records what stays unknown, and frees whatever this call holds and has not used."""
        # A deployer's code that tries a failed call again means the same action. An OpenAI call with another
        # id never does, so it may take this one's number only if nothing was sent.
        if not (succeeded or (self._session.call_id and self.pending)):
            self._give_back_number()
        if changed_something and self._may_hold_record and self._mine.stage == "sent":
            self.pending = self.pending or self._mine
        if not (self.pending or self._may_hold_record or self._lock.may_be_held or self._prepared):
            return
        try:
            async with self._session.deadline.plus(CLEAN_UP_SECONDS).timeout():
                await self.mark_lost()
                if not (self.pending and self.pending.writer == self._mine.writer):
                    await all_settled(self._free(), self._undo_prepare())
        except (Unavailable, TimeoutError) as error:
            log_failure("a write's record could not be tidied up", error)

    async def _free(self) -> None:
        if self._may_hold_record:
            await self._attempts.free(self._mine)
        # A record that stays looks like a lost write, which can be settled only if others were kept out.
        await self._lock.free()

    def _take_number(self, lowest: int) -> None:
        self._give_back_number()
        key, session = self._rules.key or "", self._session
        taken = session.equal_calls.setdefault(key, {})
        # An id that is sent twice is one call, and so is an item that a batch lists twice.
        owner = session.call_id or session.batch or self
        number = next(each for each in itertools.count(lowest) if taken.get(each, owner) == owner)
        taken[number], self._number = owner, number
        self._mine = replace(self._mine, key=f"{key}#{number}" if number else key)

    def _give_back_number(self) -> None:
        if self._number is not None:
            self._session.equal_calls.get(self._rules.key or "", {}).pop(self._number, None)

    def _add_siblings(self, calls: Iterable[str]) -> None:
        own = self._session.openai_call
        self._mine = replace(
            self._mine, openai_call=own, siblings=sorted({*self._mine.siblings, *calls} - {own})
        )

    def _is_sibling(self, earlier: Attempt) -> bool:
        return self._mine.openai_call in earlier.siblings or earlier.openai_call in self._mine.siblings

    async def _meet(self, earlier: Attempt, *, patient: bool) -> Attempt | None:
        """One row of the table. None means: look again."""
        same, is_unanswered = earlier.is_same_call(self._mine), earlier.stage in ("sent", "lost")
        self.pending = earlier if same and is_unanswered else None
        is_superseded = await self._is_superseded(earlier)
        if is_superseded:
            self.pending = None
            # An unanswered call has left no copy yet, by which it is known if it is resent.
            calls = set(earlier.fingerprints) - set(self._rules.fingerprints) if is_unanswered else ()
            await asyncio.gather(*(self._store(replace(earlier, key=_call_key(call))) for call in calls))
            await self._attempts.free(earlier)
            return None
        if earlier.stage == "done" and same:
            return earlier
        if is_unanswered and is_superseded is not None and (same or earlier.age > SETTLED_SECONDS):
            with suppress(Inconclusive, ToolError):
                new_ids = await self._write.verify(earlier)
                if new_ids is not None and same:
                    return self.completed(new_ids)
                if new_ids is None and earlier.age > SETTLED_SECONDS:
                    self.pending = None
                    await self._attempts.free(earlier)
                    return None
        if patient and earlier.stage in ("claimed", "sent") and earlier.age < REQUEST_LIFE_SECONDS:
            self.pending = None
            await asyncio.sleep(PAUSE_SECONDS)
            return None
        if self.pending:
            raise OutcomeUnknown(
                say("ein früherer gleicher Aufruf blieb ohne Antwort", "an earlier, equal call got no answer")
            )
        raise _under_way() if same else self._rules.conflict(earlier)

    async def _is_superseded(self, earlier: Attempt) -> bool | None:
        """None if that cannot be read of a pending attempt, which then has to end in "outcome unknown"."""
        if self._call in earlier.fingerprints or not self._rules.superseded:
            return False
        try:
            return await self._rules.superseded(earlier)
        except ToolError:
            if not self.pending:
                raise
            return None

    async def _save(self, stage: Stage, write: Write) -> bool:
        self._mine = replace(self._mine, stage=stage, ids=write.ids, evidence=write.idempotency.evidence)
        # Also if the reply is lost: the record may be there.
        self._may_hold_record = bool(self._mine.key)
        if stage == "sent" and not (self._prepared and self._prepared.write is write):
            await self._undo_prepare()
            # The minute in which it may arrive begins only now, after hooks and the wait for a lock.
            self._mine = replace(self._mine, at=time.time())
            running = asyncio.ensure_future(self._prepare(write, self._mine))
            self._prepared = _Prepared(write, self._mine, running)
        saved = await self._store(self._mine)
        self._may_hold_record &= saved
        return saved

    async def _prepare(self, write: Write, attempt: Attempt) -> None:
        """Runs beside the claim. What it raises counts only if this call is the one to act."""
        counting = [self._session.engine.rate_limit.count(attempt)] if write.idempotency.key else []
        # The limit speaks first, since the write may be ruled out only by one that the limit has stopped.
        await all_settled(*counting, write.prepare(attempt))

    async def _undo_prepare(self) -> None:
        if self._prepared:
            (write, attempt, preparing), self._prepared = self._prepared, None
            await asyncio.gather(preparing, return_exceptions=True)
            uncounting = [self._session.engine.rate_limit.uncount(attempt)] if write.idempotency.key else []
            await asyncio.gather(write.undo_prepare(attempt), *uncounting)

    async def _store(self, attempt: Attempt) -> bool:
        return not attempt.key or await self._attempts.save(attempt, self._ttl_of(attempt))

    def _ttl_of(self, attempt: Attempt) -> float | None:
        """Seconds from the attempt's beginning."""
        ttl = self._rules.ttl_seconds
        if attempt.stage == "claimed":
            return REQUEST_LIFE_SECONDS
        if ttl is None:
            return None
        if attempt.stage == "done" or not self._rules.made_of:
            return attempt.age + ttl
        return max(ttl, LONG_WINDOW_SECONDS if attempt.stage == "lost" else UNRECORDED_SECONDS)


def _call_key(call: str) -> str:
    return f"call#{call}"


def _under_way() -> ToolError:
    return ToolError(
        say(
            "Derselbe Aufruf läuft gerade. In einer halben Minute wiederholen, um sein Ergebnis zu erfahren.",
            "The same call is under way. Repeat it in half a minute to learn its result.",
        )
    )
