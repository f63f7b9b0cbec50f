"""Sending different writes one after the other, where the engine could not tell their traces apart."""

import asyncio
import time
from dataclasses import replace

from processcube_mcp.errors import ToolError
from processcube_mcp.language import say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Attempts

PAUSE_SECONDS = 0.1


class Lock:
    """Serves one call. An unanswered write keeps its lock until it expires."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._record: Attempt | None = None

    @property
    def may_be_held(self) -> bool:
        return self._record is not None

    async def take(self, key: str, attempt: Attempt, seconds: float) -> bool:
        # It stays set if the reply is lost: the lock may be there.
        self._record = replace(attempt, key=key, stage="claimed", at=time.time())
        # Expiry is rounded down to a second.
        if not await self._attempts.save(self._record, seconds + 1):
            self._record = None
        return self.may_be_held

    async def wait_for(self, key: str, attempt: Attempt, seconds: float, *, patience: float) -> None:
        give_up = time.monotonic() + patience
        while not await self.take(key, attempt, seconds):
            if time.monotonic() > give_up and not await self._is_ending(key):
                raise ToolError(
                    say(
                        "Ein anderer Auftrag dazu läuft gerade. Nichts wurde gesendet. "
                        "In einer Minute erneut versuchen.",
                        "Another request for this is under way. Nothing was sent. Try again in a minute.",
                    ),
                    code="change_under_way",
                )
            await asyncio.sleep(PAUSE_SECONDS)

    async def _is_ending(self, key: str) -> bool:
        """Whoever comes back after a minute, as they were told to, waits out the last seconds."""
        held = await self._attempts.get(key)
        return not held or held.age > SETTLED_SECONDS

    def leave(self) -> None:
        """Leaves it to expire, or to be freed through `Attempts.unlock`."""
        self._record = None

    async def free(self) -> None:
        if self._record:
            await self._attempts.free(self._record)
            self._record = None
