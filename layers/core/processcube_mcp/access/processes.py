"""The processes that a caller sees, and starting them."""

from typing import Any

from processcube_mcp.access.caller import Caller
from processcube_mcp.catalog.entry import Entry, Start
from processcube_mcp.catalog.search import ranked
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import Engine
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.errors import nearest
from processcube_mcp.language import quote, say
from processcube_mcp.text import caseless


def with_own_lanes(caller: Caller, catalog: Catalog) -> set[str]:
    """The processes in which a caller may hold or oversee a lane, be it of an earlier version."""
    ids = {
        id
        for id, entry in catalog.entries.items()
        if caller.operator or any(map(caller.holds_or_oversees, (*entry.row.lanes, *entry.row.earlier_lanes)))
    }
    for id, tasks in (each for version in catalog.earlier.values() for each in version.items()):
        if tasks is None or caller.operator or any(caller.holds_or_oversees(lane) for _, lane in tasks):
            ids.add(id)
    return set(filter(caller.may_know, ids))


class Processes:
    def __init__(self, caller: Caller, catalog: Catalog, engine: Engine) -> None:
        self._caller = caller
        self._catalog = catalog
        self._engine = engine

    def search(self, text: str | None) -> list[Entry]:
        seen = [entry for entry in self._catalog.entries.values() if self._caller.starts(entry)]
        return ranked(seen, text) if text else seen

    def get(self, process_id: str) -> Entry:
        """By its id, or by its tool's name."""
        entry = self._catalog.find(process_id)
        if entry and self._caller.starts(entry):
            return entry
        raise self._no_such(process_id, self.search(process_id[:200]))

    def described(self, process_id: str) -> Entry:
        """Also one in which the caller only has a lane."""
        entry = self._catalog.find(process_id)
        return (
            entry if entry and entry.row.enabled and self._caller.has_lane_in(entry) else self.get(process_id)
        )

    def _no_such(self, process_id: str, similar: list[Entry], hint: str = "") -> ToolError:
        return ToolError(
            say(
                f"Es gibt keinen Prozess {quote(process_id)}.{hint} search-processes findet die vorhandenen.",
                f"There is no process {quote(process_id)}.{hint} search-processes finds those that exist.",
            ),
            code="no_such_process",
            similar=[entry.row.id for entry in similar[:3]],
        )

    def id_meant_by(self, text: str | None) -> str | None:
        """For a filter, in which a model may give a tool's name, the process's name, or another case."""
        if not text:
            return None
        caller, catalog = self._caller, self._catalog
        own = with_own_lanes(caller, catalog)
        # A task of a called process belongs to its caller's case, so that may be named too.
        calling = (
            id for id, each in catalog.entries.items() if catalog.with_ever_called(each.row.ever_calls) & own
        )
        ids = set(filter(caller.may_know, {*catalog.with_ever_called(own), *calling}))
        exact = entry.row.id if (entry := catalog.find(text)) else text
        if exact in ids:
            return exact
        known = [catalog.entries[id] for id in sorted(ids) if id in catalog.entries]
        meant = [each for each in known if caseless(text) in map(caseless, (each.row.id, each.row.name))]
        if len(meant) == 1:
            return meant[0].row.id
        hint = nearest(
            text, {name.casefold(): e.row.id for e in known for name in (e.row.name, e.row.id) if name}
        )
        raise self._no_such(text, meant or ranked(known, text[:200]), hint)

    async def start(self, entry: Entry, start: Start, correlation_id: str, payload: Any) -> str:
        return await self._engine.start(entry.row.id, start.id, correlation_id, payload)
