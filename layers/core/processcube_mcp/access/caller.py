"""A signed-in user or machine, and what its groups allow. `rules` adds what depends on a case."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from processcube_mcp.access.identity import Identity
from processcube_mcp.access.policy import Policy, matches
from processcube_mcp.catalog.entry import Entry, Start


@lru_cache(maxsize=4096)
def comparable(name: str) -> str:
    """Lanes and groups are equal regardless of case, and of space, `_` or `-`."""
    # Keycloak writes groups as paths. A subgroup keeps its own, since many may share its last name.
    name = name.removeprefix("/") if name.count("/") == 1 else name
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name).casefold()).strip()


def is_among(lane: str | None, lanes: Iterable[str | None]) -> bool:
    return comparable(lane) in map(comparable, filter(None, lanes)) if lane else False


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    groups: tuple[str, ...]
    # In comparable form. None is every lane.
    lanes: frozenset[str] | None
    # The id that the engine's assignees and reservations use.
    engine_id: str
    operator: bool
    read_only: bool
    policy: Policy = field(repr=False)
    access_token: str = field(default="", repr=False)
    # In comparable form.
    overseen: frozenset[str] = frozenset()
    machine: bool = False
    # The name that it signs in with, which tells two of one name apart.
    login: str = ""

    @classmethod
    def of(cls, identity: Identity, policy: Policy, *, name_is_fixed: bool) -> Self:
        """Where users can change their name, only their id maps them to an engine user."""
        groups = {comparable(group) for group in identity.groups}
        grants = [grant for group, grant in policy.groups.items() if comparable(group) in groups]
        if identity.machine and identity.id in policy.clients:
            grants.append(policy.clients[identity.id])
        granted = (*policy.open_lanes, *(lane for grant in grants for lane in grant.lanes))
        by_name = policy.users.get(identity.name) if name_is_fixed else None
        return cls(
            id=identity.id,
            name=identity.display_name or identity.name,
            groups=identity.groups,
            lanes=frozenset((groups - {comparable(policy.operators)}) | set(map(comparable, granted))),
            engine_id=policy.users.get(identity.id) or by_name or identity.engine_id or identity.id,
            operator=comparable(policy.operators) in groups,
            read_only=any(grant.read_only for grant in grants),
            policy=policy,
            access_token=identity.access_token,
            overseen=frozenset(comparable(lane) for grant in grants for lane in grant.oversees),
            machine=identity.machine,
            login=identity.name,
        )

    @classmethod
    def without_sign_in(cls, policy: Policy) -> Self:
        return cls("local", "local", (), None, policy.users.get("local", "local"), True, False, policy)

    @property
    def rights(self) -> object:
        """Equal for callers who get the same tool list."""
        return self.lanes, frozenset(self.groups), self.operator, self.read_only

    def holds(self, lane: str | None) -> bool:
        return not lane or self.lanes is None or comparable(lane) in self.lanes

    def oversees(self, lane: str | None) -> bool:
        return bool(lane and comparable(lane) in self.overseen)

    def holds_or_oversees(self, lane: str | None) -> bool:
        return self.holds(lane) or self.oversees(lane)

    def is_same(self, other: "Caller | None") -> bool:
        return other is not None and (self.id == other.id or self.engine_id == other.engine_id)

    def is_in_any(self, groups: tuple[str, ...]) -> bool:
        return self.lanes is None or not {*map(comparable, groups)}.isdisjoint(map(comparable, self.groups))

    def may_know(self, process_id: str) -> bool:
        hidden = self.policy.hidden_processes
        return not (hidden and matches(hidden, process_id))

    def starts(self, entry: Entry) -> list[Start]:
        """The start events through which it sees a process; none if it does not."""
        if not (entry.row.enabled and self.may_know(entry.row.id)):
            return []
        return [start for start in entry.starts if self.holds(start.lane)]

    def why_closed(self, entry: Entry) -> str | None:
        """Why a process that it sees cannot be started."""
        if self.read_only:
            return "read_only"
        opened = entry.row.closed and matches(self.policy.startable_processes, entry.row.id)
        return None if opened else entry.row.closed

    def may_act_in(self, process_id: str, lane: str | None) -> bool:
        return self.holds(lane) and self.may_know(process_id)

    def has_lane_in(self, entry: Entry) -> bool:
        """Whether it holds or oversees a lane of a process."""
        return any(map(self.holds_or_oversees, entry.row.lanes)) and self.may_know(entry.row.id)
