"""Runs the stack until it is stopped, for the `demo` and `serve` commands."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processcube_mcp.access.caller import comparable
from processcube_mcp.access.identity import Identity
from processcube_mcp.endpoint.checks.configuration import check_patterns
from processcube_mcp.endpoint.services import Services
from processcube_mcp.errors import ConfigurationError
from processcube_mcp.settings import PREFIX, Settings
from processcube_mcp_local.console import Console
from processcube_mcp_local.emulator import Emulator
from processcube_mcp_local.engine import LocalEngine
from processcube_mcp_local.engine.server import DUMMY_TOKEN
from processcube_mcp_local.folder import deploy_folder
from processcube_mcp_local.loopback import LoopbackServer
from processcube_mcp_local.office import POLICY, fill_office
from processcube_mcp_local.schedule import Schedule
from processcube_mcp_local.stack import Stack

SAMPLES = Path(__file__).parent / "diagrams"
# A shell may hold a real deployment's values for these. The local stack has its own.
OWN_SETTINGS = (
    "engine_url",
    "engine_secret_arn",
    "state_secret_arn",
    "catalog_table",
    "records_table",
    "refresh_function",
)


@dataclass(frozen=True)
class Options:
    port: int
    tools: Path | None
    no_auth: bool


def run_demo(options: Options, diagrams: Path | None, engine_port: int, console: Console) -> None:
    engine = LocalEngine(token=DUMMY_TOKEN)
    lanes = deploy_folder(engine, diagrams or SAMPLES, console.note)
    console.note(
        "The engine is a stand-in that forgets everything when it stops. "
        "It has no workers, so it finishes external tasks with the token unchanged."
    )
    try:
        server = LoopbackServer(engine_port)
    except ConfigurationError:
        server = LoopbackServer()
    policy = partial(_policy_for, lanes, console.note) if diagrams else partial(POLICY.read_text, "utf-8")
    # A script expects to find only what it has started.
    fill = None if diagrams or console.as_json else partial(fill_office, engine)
    with server.serve(engine.app):
        run_stack(options, server.url, DUMMY_TOKEN, console, policy, fill)


def run_stack(
    options: Options,
    engine_url: str,
    engine_secret: str,
    console: Console,
    default_policy: Callable[[], str] | None = None,
    fill: Callable[[Mapping[str, str]], None] | None = None,
) -> None:
    """`fill` starts cases, given each user's id in the engine."""
    settings = _settings(options)
    with LoopbackServer(options.port) as gateway, Emulator() as emulator:
        # For good, not for a while: a thread that outlives this block must not find a real account either.
        os.environ.update(emulator.environment)
        if default_policy and "policy_file" not in settings:
            path = emulator.directory / "policy.toml"
            path.write_text(default_policy(), encoding="utf-8")
            settings["policy_file"] = str(path)
        with Stack(emulator, gateway, engine_url, engine_secret, settings) as stack:
            os.environ.update(stack.environment)
            services = Services(stack.settings, None)
            people = stack.user_pool.identities if stack.user_pool else []
            asyncio.run(_introduce(people, services))
            if fill:
                fill({person.name: services.caller_for(person).engine_id for person in people})
            with Schedule(stack.refresh, console.note):
                for warning in _idle_patterns(services):
                    console.note(warning)
                console.announce(stack)
                while True:
                    time.sleep(3600)


async def _introduce(people: Iterable[Identity], services: Services) -> None:
    """So that the office's cases show names before these users have made a request."""
    for person in people:
        await services.people.records.note(person)


def _idle_patterns(services: Services) -> list[str]:
    """A misspelt hook or rule guards nothing, and is best noticed before it is deployed."""
    asyncio.run(services.catalog.look())
    findings = check_patterns(services.catalog.loaded, services) if services.catalog.loaded else []
    return [f"{finding.message} {finding.advice}" for finding in findings if finding.level != "ok"]


def _settings(options: Options) -> dict[str, str]:
    """Takes the settings out of the environment, and returns those that apply here."""
    # A changed diagram shows within seconds.
    given = {"catalog_cache_seconds": "1"}
    for variable in [variable for variable in os.environ if variable.upper().startswith(PREFIX)]:
        name = variable[len(PREFIX) :].lower()
        if name in Settings.model_fields:
            given[name] = os.environ.pop(variable).strip()
    if options.tools:
        given["tools_file"] = str(options.tools)
    if options.no_auth:
        given["auth_disabled"] = "true"
    return {
        # Other processes use these from other directories.
        name: str(Path(value).expanduser().resolve()) if name.endswith("_file") else value
        for name, value in given.items()
        if value and name not in OWN_SETTINGS and not name.startswith("cognito_")
    }


def _policy_for(lanes: Collection[str], note: Callable[[str], None]) -> str:
    """A policy under which the demo's users can work in any diagrams."""
    others = sorted(lane for lane in lanes if comparable(lane) not in ("employee", "manager"))
    if others:
        note(f"The users manager and teamlead also hold these lanes: {', '.join(others)}")
    return f"groups.manager.lanes = {_toml(others)}\ngroups.teamlead.oversees = {_toml(sorted(lanes))}\n"


def _toml(names: list[str]) -> str:
    # A JSON list of strings is also a TOML one.
    return json.dumps(names, ensure_ascii=False).replace("\x7f", "\\u007f")
