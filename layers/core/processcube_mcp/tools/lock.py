"""Sending different writes one after the other, where the engine could not tell their traces apart."""

import asyncio
import time
from dataclasses import replace

from processcube_mcp.errors import ToolError
from processcube_mcp.language import say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Attempts

PAUSE_SECONDS = 0.1
# An unanswered write keeps its lock for as long as it may still arrive. Expiry is rounded down to a second.
LOCK_SECONDS = SETTLED_SECONDS + 1


class Lock:
    """Serves one call."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._record: Attempt | None = None

    @property
    def may_be_held(self) -> bool:
        return self._record is not None

    async def take(self, key: str, attempt: Attempt) -> bool:
        # It stays set if the reply is lost: the lock may be there.
        self._record = replace(attempt, key=key, stage="claimed", at=time.time())
        if not await self._attempts.save(self._record, LOCK_SECONDS):
            self._record = None
        return self.may_be_held

    async def wait_for(self, key: str, attempt: Attempt, seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while not await self.take(key, attempt):
            if time.monotonic() > give_up:
                raise ToolError(
                    say(
                        "Ein anderer Auftrag dazu läuft gerade. Nichts wurde gesendet. "
                        "In einer Minute erneut versuchen.",
                        "Another request for this is under way. Nothing was sent. Try again in a minute.",
                    )
                )
            await asyncio.sleep(PAUSE_SECONDS)

    async def free(self) -> None:
        if self._record:
            await self._attempts.free(self._record)
            self._record = None
