"""The catalogue: every process at one moment, and its stored form."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, Self

from processcube_mcp.bpmn.graph import reachable
from processcube_mcp.bpmn.model import DrawnTask
from processcube_mcp.catalog import names
from processcube_mcp.catalog.entry import Entry, FinishTool, Row

FORMAT = 2


class Problem(NamedTuple):
    definition_id: str
    message: str


# By process id, the node id and lane of each task. None where they are not known.
TaskLanes = dict[str, list[list[Any]] | None]


class Catalog:
    def __init__(
        self,
        entries: Iterable[Entry],
        problems: Iterable[Problem] = (),
        sources: dict[str, str] | None = None,
        removed: dict[str, float] | None = None,
        earlier: dict[str, TaskLanes] | None = None,
    ) -> None:
        # An entry whose process id another definition took is kept, for when that definition is removed.
        self.all_entries = list(entries)
        self.entries = {entry.row.id: entry for entry in self.all_entries}
        self.problems = list(problems)
        # This maps a definition id to the version that was read, which begins with the engine's hash.
        self.sources = sources or {}
        # When start tools went, by name. A repeat of a start by such a name is still worth looking up.
        self.removed = removed or {}
        # By definition id, the tasks of earlier versions that still run, and of files that cannot be read.
        self.earlier = earlier or {}
        # When the engine was last seen to hold just these versions. It is no part of the stored form.
        self.checked_at = 0.0

    def find(self, id_or_tool_name: str) -> Entry | None:
        return self.entries.get(id_or_tool_name) or self.by_tool_name(id_or_tool_name)

    def by_tool_name(self, name: str) -> Entry | None:
        """A reserved name never means the process that happens to have it as its id."""
        return (self._hashed_start_names if names.is_reserved(name) else self.entries).get(name)

    def task(self, process_id: str, node_id: str) -> DrawnTask | None:
        """As the newest diagram has it."""
        entry = self.entries.get(process_id)
        return entry.process.task(node_id) if entry else None

    def was_read_at(self, entry: Entry, definition_hash: str | None) -> bool:
        return self.sources.get(entry.row.definition_id, "").partition(" ")[0] == definition_hash

    def with_called(self, process_ids: Iterable[str]) -> set[str]:
        """The processes, and all that they call."""
        return reachable(process_ids, lambda id: self.entries[id].row.calls if id in self.entries else ())

    def with_ever_called(self, process_ids: Iterable[str]) -> set[str]:
        """As `with_called`, also by their earlier versions."""
        return reachable(
            process_ids, lambda id: self.entries[id].row.ever_calls if id in self.entries else ()
        )

    def below(self, process_id: str) -> set[str]:
        """The processes that may run below one. A call by an expression may reach any."""
        entry = self.entries.get(process_id)
        called = self.with_ever_called(entry.row.ever_calls if entry else ())
        # An expression's beginning may have been taken for a namespace prefix.
        return called.union(self.entries) if any("}" in id for id in called) else called

    def finish_name(self, tool: FinishTool) -> str:
        """The name under which a task is listed."""
        plain = tool.plain_name
        fits = plain and len(plain) <= names.MAX_LENGTH and self._plain_finish_names[plain] == 1
        return plain if plain and fits else tool.hashed_name

    def password_ids(self, process_id: str) -> frozenset[str]:
        """The password fields whose values may be in a process's data, its callers' and callees' included."""
        if not self._has_passwords:
            return frozenset()
        related = reachable([process_id], lambda id: self._call_partners[id])
        rows = (self.entries[other].row for other in related if other in self.entries)
        return frozenset(field for row in rows for field in row.password_ids)

    @cached_property
    def lanes(self) -> frozenset[str]:
        return frozenset(lane for entry in self.entries.values() for lane in entry.row.lanes if lane)

    @cached_property
    def with_earlier_versions(self) -> frozenset[str]:
        """The processes whose cases may run another diagram than the newest."""
        return frozenset(id for processes in self.earlier.values() for id in processes)

    def encode(self) -> bytes:
        """Compressed lines of JSON: the index, the sources, then two lines for each process."""
        index = {
            "rows": [e.row for e in self.all_entries],
            "problems": self.problems,
            "removed": self.removed,
            "earlier": self.earlier,
        }
        lines = [json.dumps(index).encode(), json.dumps(self.sources).encode()]
        lines += (line for entry in self.all_entries for line in (entry.process_json, entry.tools_json))
        return zlib.compress(b"\n".join(lines), level=2)

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        index_line, sources_line, *lines = zlib.decompress(stored).split(b"\n")
        index = json.loads(index_line)
        rows = (Row(*row) for row in index["rows"])
        entries = (Entry(*parts) for parts in zip(rows, lines[::2], lines[1::2], strict=True))
        problems = (Problem(*problem) for problem in index["problems"])
        return cls(entries, problems, json.loads(sources_line), index["removed"], index["earlier"])

    @cached_property
    def _hashed_start_names(self) -> dict[str, Entry]:
        return {names.hashed_start_name(process_id): entry for process_id, entry in self.entries.items()}

    @cached_property
    def _plain_finish_names(self) -> Counter[str | None]:
        enabled = (entry for entry in self.entries.values() if entry.row.enabled)
        return Counter(tool.plain_name for entry in enabled for tool in entry.finish_tools)

    @cached_property
    def _has_passwords(self) -> bool:
        return any(entry.row.password_ids for entry in self.all_entries)

    @cached_property
    def _call_partners(self) -> dict[str, set[str]]:
        partners: dict[str, set[str]] = defaultdict(set)
        for entry in self.all_entries:
            for called in entry.row.calls:
                partners[entry.row.id].add(called)
                partners[called].add(entry.row.id)
        return partners
