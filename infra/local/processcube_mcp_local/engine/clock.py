"""The engine's time, and what is to happen later. There is no thread: each request catches up."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

# Processes that trigger each other for ever must not hold up a request.
_ACTIONS_AT_ONCE = 1000


class Clock:
    def __init__(self) -> None:
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._pretended: float | None = None

    def now(self) -> float:
        return self._pretended or time.time()

    def stamp(self) -> str:
        return stamp(datetime.fromtimestamp(self.now(), UTC))

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (self.now() + max(seconds, 0), next(self._order), action))

    def catch_up(self) -> None:
        """Does what is due, each thing as at the time when it fell due."""
        for _ in range(_ACTIONS_AT_ONCE):
            if not self._agenda or self._agenda[0][0] > time.time():
                return
            due, _, action = heapq.heappop(self._agenda)
            with self.pretending(due):
                action()

    @contextmanager
    def pretending(self, moment: float | None) -> Iterator[None]:
        before, self._pretended = self._pretended, moment
        try:
            yield
        finally:
            self._pretended = before


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
