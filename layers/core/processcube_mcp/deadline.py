"""When a request has to be answered, the margins that its parts keep, and when a cache is checked."""

import asyncio
import time
from contextvars import ContextVar
from dataclasses import dataclass

from processcube_mcp import limits

# With less time than this left, a write would probably end in "outcome unknown".
WRITE_NEEDS_SECONDS = 3
# A call within a call ends this much earlier, so that the outer one can report on it.
INNER_CALL_SECONDS = 1
# What follows a write ends this much earlier, so that hooks still see its result.
FOLLOW_UP_SECONDS = 0.2
# Records are tidied up past a call's deadline, but before that of the batch around it.
CLEAN_UP_SECONDS = 0.5
# AWS is waited for a little longer, also before and after a tool runs.
AWS_SECONDS = 1
# The event loop stands still once a request is answered, so a tool's thread stops waiting for it.
THREAD_SECONDS = 2


@dataclass(frozen=True)
class Deadline:
    # By the event loop's clock.
    at: float

    @classmethod
    def start(cls) -> None:
        """Begins the current request's time."""
        REQUEST_DEADLINE.set(cls.after(limits.REQUEST_SECONDS))

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(asyncio.get_running_loop().time() + seconds)

    def plus(self, seconds: float) -> "Deadline":
        return Deadline(self.at + seconds)

    def inner(self) -> "Deadline":
        return self.plus(-INNER_CALL_SECONDS)

    def timeout(self) -> asyncio.Timeout:
        return asyncio.timeout_at(self.at)

    @property
    def is_near(self) -> bool:
        """Whether it is too late to begin a write."""
        return self.at - asyncio.get_running_loop().time() < WRITE_NEEDS_SECONDS


REQUEST_DEADLINE: ContextVar[Deadline] = ContextVar("deadline")


def aws_timeout() -> asyncio.Timeout:
    """No limit outside a request, as in the refresh."""
    deadline = REQUEST_DEADLINE.get(None)
    return deadline.plus(AWS_SECONDS).timeout() if deadline else asyncio.timeout(None)


class Interval:
    """Says when something in memory is to be checked again: after so many seconds, in a later request."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        # By the wall clock, which goes on while the function is frozen.
        self.began_at = 0.0
        self._began_in: Deadline | None = None

    def begin(self) -> None:
        self.began_at, self._began_in = time.time(), REQUEST_DEADLINE.get(None)

    def reset(self) -> None:
        self.began_at, self._began_in = 0.0, None

    @property
    def is_over(self) -> bool:
        is_same_request = self._began_in is not None and self._began_in is REQUEST_DEADLINE.get(None)
        return not (is_same_request or 0 <= time.time() - self.began_at < self._seconds)
