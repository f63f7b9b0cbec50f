"""Telling a caller its rights, so that an empty list explains itself."""

from processcube_mcp.access.caller import Caller, comparable, is_among
from processcube_mcp.json_values import as_json
from processcube_mcp.language import say
from processcube_mcp.tools.base import (
    Session,
    builtin,
)
from processcube_mcp.tools.result import Result


@builtin("whoami", "Who is signed in", read_only=True)
async def whoami(session: Session) -> Result:
    """The signed-in user's name, groups, lanes and engine user id. Explains why a process or task that the
    user expects is missing.
    """
    engine, caller = session.engine, session.engine.caller
    as_drawn = {
        comparable(lane): lane for lane in sorted(engine.catalog.lanes) if caller.holds_or_oversees(lane)
    }
    lanes = sorted(as_drawn.get(lane, lane) for lane in (as_drawn if caller.lanes is None else caller.lanes))
    message = say(
        f"Angemeldet als {caller.name}. Sichtbar ist, was in einer dieser Lanes oder in keiner Lane liegt. "
        "Weitere Lanes vergibt der Betrieb über Gruppen.",
        f"Signed in as {caller.name}. You see what is in one of these lanes, or in no lane. "
        "The operator gives further lanes through groups.",
    )
    facts = {
        "id": caller.id,
        "name": caller.name,
        "groups": list(caller.groups),
        "lanes": lanes,
        "oversees": sorted(as_drawn.get(lane, lane) for lane in caller.overseen),
        "engineUserId": caller.engine_id,
        "operator": caller.operator,
        "readOnly": caller.read_only,
    }
    return Result(message + _tell_subgroups(caller), facts)


def _tell_subgroups(caller: Caller) -> str:
    """It does not look at the diagrams, which would give away lanes that the caller may not know."""
    paths = (group for group in caller.groups if group.startswith("/") and group.count("/") > 1)
    unnamed = ((path, path.rpartition("/")[2]) for path in paths if not is_among(path, caller.policy.groups))
    lines = [
        f"groups.{as_json(path)}.lanes = {as_json([name])}"
        for path, name in unnamed
        if not caller.holds(name)
    ]
    told = say(
        " Eine Untergruppe gibt erst eine Lane, wenn oben in policy.toml ihr ganzer Pfad steht: ",
        " A subgroup gives a lane only once the top of policy.toml names its whole path: ",
    )
    return told + "; ".join(lines[:5]) if lines else ""
