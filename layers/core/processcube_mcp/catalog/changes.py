"""Which processes were deployed since the catalogue was read."""

import time
from datetime import UTC, datetime

from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.models import DeployedDefinition, Instance
from processcube_mcp.errors import ToolError
from processcube_mcp.limits import CLOCK_SLACK_SECONDS

# Up to so many files are listed and compared, and so many new ones.
CHECKED_DEFINITIONS = 25
# With more, the cases that have begun since are looked at, unless those are more than the files.
RECENT_CASES = 50


async def changed_processes(catalog: Catalog, engine: Engine) -> set[str] | None:
    """Those that may have tasks which the catalogue does not know. None if that cannot be told."""
    began, files = time.time(), len(catalog.sources)
    try:
        if files > CHECKED_DEFINITIONS and (changed := await _with_new_cases(catalog, engine)) is not None:
            return changed
        deployed = await engine.first_definitions(too_many := files + CHECKED_DEFINITIONS)
    except ToolError:
        return None
    changed = _changed_in(deployed, catalog) if len(deployed) < too_many else None
    if changed == set():
        catalog.checked_at = max(catalog.checked_at, began)
    return changed


async def _with_new_cases(catalog: Catalog, engine: Engine) -> set[str] | None:
    """A case of a new version has begun, or been retried, since the catalogue was checked."""
    since = datetime.fromtimestamp(catalog.checked_at - CLOCK_SLACK_SECONDS, UTC)
    recent = engine.instances(state="running", updated_after=since)
    page = await recent(0, RECENT_CASES)
    if not page.last and len(page.items) < (page.total or 0) <= len(catalog.sources):
        page = await recent(0, len(catalog.sources) + 1)
    if not (page.last and all(each.hash for each in page.items)):
        return None

    def is_known(instance: Instance) -> bool:
        entry = catalog.entries.get(instance.process_id)
        return bool(instance.sub_process_id or (entry and catalog.was_read_at(entry, instance.hash)))

    return {each.process_id for each in page.items if not is_known(each)}


def _changed_in(deployed: list[DeployedDefinition], catalog: Catalog) -> set[str] | None:
    sources = catalog.sources
    changed = [each for each in deployed if not sources.get(each.id, "").startswith(f"{each.deployment} ")]
    if sources.keys() - {each.id for each in deployed} or not all(each.models for each in changed):
        return None
    return {model.id for each in changed for model in each.models or ()}
