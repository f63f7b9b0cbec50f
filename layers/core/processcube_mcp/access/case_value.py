"""Which of the values that a key has had in a case stands for the whole case."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Reading(NamedTuple):
    """What the key leads to in one piece of a case's data."""

    values: list[Any]
    # Whether the data may be the list that a multi-instance activity has collected.
    is_collected: bool = False
    # The called instance that it lies in, if the call has a payload of its own.
    call: str | None = None


def case_value(readings: Iterable[Reading]) -> list[Any] | None:
    """The latest, of readings that come oldest first. None where that may be a share, or copies."""
    latest: list[Any] | None = []
    wholes, shares, got_a_share = list[Any](), list[Any](), dict[str | None, bool]({None: False})
    for values, is_collected, call in readings:
        is_new = values not in wholes
        if got_a_share.setdefault(call, is_new and bool(wholes)) or (is_new and values in shares):
            shares.append(values)
            latest = None
        elif is_new and is_collected and values.count(values[0]) == len(values) > 1:
            # Each item may have been given the whole, or an equal share.
            latest = values[:1] if values[:1] in wholes else None
        else:
            wholes.append(values)
            latest = values
    return latest
