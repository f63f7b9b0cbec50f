"""One refresh: engine definitions to a snapshot, reading only what changed."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from processcube_mcp.bpmn.model import Process
from processcube_mcp.catalog.build import clashes, in_order, read_entries
from processcube_mcp.catalog.entry import Entry
from processcube_mcp.catalog.snapshot import Catalog, Problem
from processcube_mcp.catalog.store import CatalogStore
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import NotDone
from processcube_mcp.engine.models import DeployedDefinition
from processcube_mcp.refresh.earlier_versions import StillRunning, still_running, with_stray_tasks

# Changed definitions are fetched one by one, unless there are more than this and they are most of all.
FETCHED_SINGLY = 50
# As long as a repeat of a start can be known.
REMOVED_SECONDS = 7 * 86_400


async def refresh(engine: Engine, store: CatalogStore) -> dict[str, Any]:
    began = time.time()
    pointer, old = await store.read()
    catalog, parsed = await _updated(engine, old or Catalog([]))
    snapshot = None
    if pointer and old and (catalog.sources, catalog.problems) == (old.sources, old.problems):
        await store.confirm(pointer, began)
    else:
        snapshot = await store.publish(catalog, began, instead_of=pointer)
    problems = catalog.problems + clashes(catalog.all_entries)
    return {
        "snapshot": snapshot or (pointer.snapshot if pointer else None),
        "written": snapshot is not None,
        "processes": sum(entry.row.enabled for entry in catalog.entries.values()),
        "parsed": parsed,
        "problems": [{"definitionId": source, "message": message} for source, message in problems],
    }


async def _updated(engine: Engine, old: Catalog) -> tuple[Catalog, int]:
    changes, failures = await _changes(engine, old.sources)
    sources = {source: version for source, version in old.sources.items() if source not in changes}
    entries = [entry for entry in old.all_entries if entry.row.definition_id in sources]
    failed = {problem.definition_id for problem in failures}
    problems = [problem for problem in old.problems if problem.definition_id in sources.keys() - failed]
    for definition in filter(None, changes.values()):
        read, faults = read_entries(definition.id, definition.xml or "")
        entries += (_as_the_engine_has_it(entry, definition) for entry in read)
        problems += faults
        sources[definition.id] = _version(definition)
    # What could not be fetched keeps its last tools, under a version that has it fetched again.
    sources |= dict.fromkeys(failed, "")
    gone = {entry.row.tool for entry in old.all_entries} - {entry.row.tool for entry in entries}
    removed = {name: at for name, at in old.removed.items() if at > time.time() - REMOVED_SECONDS}
    removed |= dict.fromkeys(gone, time.time())
    # In this order, a case that ends meanwhile is seen by one of the two.
    earlier, diagrams = await _earlier(engine, old, entries, changes | dict.fromkeys(failed))
    stray = await with_stray_tasks(
        engine, (each.row for each in entries if each.row.definition_id in changes)
    )
    entries = [
        _with_history(each, old.entries.get(each.row.id), diagrams, stray)
        if each.row.definition_id in changes
        else each
        for each in entries
    ]
    catalog = Catalog(in_order(entries), sorted(problems + failures), sources, removed, earlier)
    return catalog, sum(map(bool, changes.values()))


async def _earlier(
    engine: Engine, old: Catalog, entries: list[Entry], changes: dict[str, DeployedDefinition | None]
) -> StillRunning:
    processes = {source: {*old.earlier.get(source, ())} for source in changes}
    for entry in (*old.all_entries, *entries):
        processes.get(entry.row.definition_id, set()).add(entry.row.id)
    newest = {source: each.hash for source, each in changes.items() if each}
    found, diagrams = await still_running(
        engine, newest, {source: sorted(ids) for source, ids in processes.items()}
    )
    read = {(entry.row.definition_id, entry.row.id) for entry in entries}
    for definition in filter(None, changes.values()):
        if unread := [m.id for m in definition.models or () if (definition.id, m.id) not in read]:
            found.setdefault(definition.id, {}).update(dict.fromkeys(unread))
    kept = {source: tasks for source, tasks in old.earlier.items() if source not in changes}
    return StillRunning(kept | found, diagrams)


def _with_history(entry: Entry, replaced: Entry | None, running: list[Process], stray: set[str]) -> Entry:
    """What only ended cases ran is known from the entry that this one replaces."""
    versions = [each for each in running if each.id == entry.row.id]
    row = entry.row._replace(has_stray_tasks=entry.row.id in stray)
    if not (versions or replaced):
        return replace(entry, row=row)
    versions += [replaced.process] if replaced else []
    old = (replaced or entry).row

    def besides(known: Iterable[str], of: Callable[[Process], Iterable[str]]) -> list[str]:
        return sorted(set(known).union(*map(of, versions)).difference(of(entry.process)))

    row = row._replace(
        earlier_labels=besides(old.earlier_labels, lambda each: each.labels.values()),
        earlier_lanes=besides(old.earlier_lanes, lambda each: each.lanes),
        earlier_calls=besides(old.earlier_calls, lambda each: each.called_processes),
    )
    return replace(entry, row=row)


async def _changes(
    engine: Engine, known: dict[str, str]
) -> tuple[dict[str, DeployedDefinition | None], list[Problem]]:
    """The definitions that differ from what is known, with their XML; None for a removed one."""

    def changed(definitions: list[DeployedDefinition]) -> dict[str, DeployedDefinition | None]:
        return {each.id: each for each in definitions if known.get(each.id) != _version(each)}

    listed = await engine.definitions(with_xml=not known)
    if known and len(changed(listed)) > max(FETCHED_SINGLY, len(listed) // 2):
        listed = await engine.definitions(with_xml=True)
    changes = changed(listed)
    # The list is paged by offset and can skip one, so a missing definition is asked for before it goes.
    wanted = {source for source, each in changes.items() if each and each.xml is None}
    wanted |= known.keys() - {each.id for each in listed}
    failures: list[Problem] = []
    at_once = asyncio.Semaphore(10)

    async def fetch(source: str) -> None:
        try:
            async with at_once:
                changes[source] = await engine.definition(source)
        except NotDone as error:
            changes.pop(source, None)
            failures.append(Problem(source, error.message))

    await asyncio.gather(*map(fetch, wanted))
    return changes, failures


def _version(definition: DeployedDefinition) -> str:
    # Disabling a process need not change the hash.
    disabled = sorted(model.id for model in definition.models or () if model.executable is False)
    return " ".join([definition.deployment, _generator(), *disabled])


def _as_the_engine_has_it(entry: Entry, definition: DeployedDefinition) -> Entry:
    enabled = next((model.executable for model in definition.models or () if model.id == entry.row.id), None)
    return entry if enabled is None else replace(entry, row=entry.row._replace(enabled=enabled))


@cache
def _generator() -> str:
    """A digest of the code that makes entries, so that an upgrade reads every diagram again."""
    package = Path(__file__).parent.parent
    patterns = ("*.py", "bpmn/**/*.py", "forms/**/*.py", "catalog/**/*.py")
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
