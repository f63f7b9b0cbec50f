"""The earlier versions of diagrams that instances still run. Each is downloaded once, and kept in memory."""

import asyncio
from collections import defaultdict

from processcube_mcp.bpmn.model import Process
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import EngineRefusal

MAX_VERSIONS = 500


class Versions:
    def __init__(self) -> None:
        self._read: dict[str, dict[str, Process]] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run_by(self, instance_id: str, version: str | None, engine: Engine) -> dict[str, Process]:
        """Returns the processes by id, or {} for a missing or broken file. `version` is its hash."""
        if len(self._locks) > MAX_VERSIONS:
            self._read.clear()
            self._locks.clear()
        key = version or instance_id
        async with self._locks[key]:
            if key not in self._read and (xml := await _download(instance_id, version, engine)):
                self._read[key] = _processes(xml)
            return self._read.get(key, {})


async def _download(instance_id: str, version: str | None, engine: Engine) -> str | None:
    try:
        definition = await engine.definition_run_by(instance_id)
    except EngineRefusal:
        return None
    if not definition:
        return None
    # A retry may just have moved the instance to another version. Disabling may change a file's hash too.
    is_that_version = version in (None, definition.hash) or any(
        each.hash == version for each in await engine.outlines(instance_id)
    )
    return definition.xml if is_that_version else None


def _processes(xml: str) -> dict[str, Process]:
    from processcube_mcp.bpmn.reader import DiagramError, read_definition

    try:
        return {process.id: process for process in read_definition(xml).processes}
    except DiagramError:
        return {}
