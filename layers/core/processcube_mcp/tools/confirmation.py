"""Stopping an action until a person has said yes to exactly that."""

from collections.abc import Mapping, Sequence
from typing import Any

from processcube_mcp.access.policy import matches
from processcube_mcp.errors import ToolError
from processcube_mcp.forms import Field
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.json_values import as_json, present
from processcube_mcp.language import say
from processcube_mcp.records.attempts import fingerprint
from processcube_mcp.text import cut
from processcube_mcp.tools.base import Session, Write
from processcube_mcp.tools.elicitation import Confirmation, yes_or_no
from processcube_mcp.tools.result import Result

# Nobody reads more before saying yes, and cutting a question would hide what is sent.
MAX_QUESTION_CHARACTERS = 20_000


class Declined(ToolError):
    def __init__(self) -> None:
        super().__init__(
            say(
                "Die Person hat nicht zugestimmt. Es wurde nichts geändert. Nicht ungefragt wiederholen.",
                "The person did not agree. Nothing was changed. Do not repeat this unasked.",
            ),
            declined=True,
        )


def needs_confirmation(write: Write, session: Session) -> bool:
    names = (*write.names, session.batch.tool_name) if session.batch else write.names
    marked = write.ask == "always" or matches(session.engine.caller.policy.confirm, *names)
    return (
        marked or session.dialogue.from_browser or (write.ask == "when possible" and session.dialogue.can_ask)
    )


def require_confirmation(write: Write, session: Session, portal_url: str) -> None:
    """`write` is as the hooks have left it. Raises Confirmation, or ToolError where nobody can be asked."""
    if not needs_confirmation(write, session):
        return
    task_data = write.task.data if write.task else None
    agreed_to = fingerprint(write.names, write.plain_arguments, write.confirmation_scope, task_data)
    if agreed_to in session.dialogue.confirmed:
        return
    dialogue = session.dialogue
    if dialogue.confirmed:
        # Asking again would never end where a hook adds, say, the time.
        cause = say(
            "Die Person hat etwas anderem zugestimmt, als jetzt gesendet würde.",
            "The person agreed to something other than what would be sent now.",
        )
    elif not (dialogue.can_ask or dialogue.deferred):
        cause = ""
    elif len(question := _question(write)) > MAX_QUESTION_CHARACTERS:
        cause = say(
            "Dafür ist die Bestätigung einer Person nötig, und die Werte sind für eine Rückfrage zu lang.",
            "This needs a person's confirmation, and the values are too long to show in a question.",
        )
    elif dialogue.deferred and not dialogue.can_ask:
        dialogue.deferred.questions.append(Confirmation(question, [agreed_to]))
        raise cannot_ask()
    else:
        raise Confirmation(question, [agreed_to])
    refusal, advice = cannot_ask(cause), to_portal(portal_url)
    raise ToolError(f"{refusal.message} {advice.message}", **refusal.details, **advice.data)


def cannot_ask(cause: str = "") -> ToolError:
    cause = cause or say(
        "Dafür ist die Bestätigung einer Person nötig, die sich hier nicht einholen lässt.",
        "This needs a person's confirmation, which cannot be asked for here.",
    )
    return ToolError(
        cause + say(" Es wurde nichts geändert.", " Nothing was changed."), needsConfirmation=True
    )


def to_portal(url: str) -> Result:
    portal = f": {url}" if url else "."
    advice = say(f"Bitte im ProcessCube-Portal erledigen{portal}", f"Do it in the ProcessCube portal{portal}")
    return Result(advice, present({"portalUrl": url}))


def _question(write: Write) -> str:
    name = write.names[0]
    return write.question() or with_values([say(f"{name} ausführen?", f"Run {name}?")], write.plain_arguments)


def with_values(lines: Sequence[str], values: Mapping[str, Any], fields: Sequence[Field] = ()) -> str:
    """A question with every value that will be sent, one on each line."""
    by_id = {field.id: field for field in fields if field.kind != "display"}
    listed = (f"- {_line(key, value, by_id.get(key))}" for key, value in without_bytes(dict(values)).items())
    return "\n".join(map(_visible, (*lines, *listed)))


def _line(key: str, value: Any, field: Field | None) -> str:
    if field is None:
        return f"{key}: {as_json(value)}"
    name = f"{cut(field.label, 200)} ({key})" if field.label not in ("", key) else key
    items = value if field.multiple and isinstance(value, list) and value else [value]
    return f"{name}: {', '.join(_value(item, field) for item in items)}"


def _value(value: Any, field: Field) -> str:
    if field.kind == "boolean" and isinstance(value, bool):
        return f"{yes_or_no(field, value)} ({as_json(value)})"
    if field.kind == "file" and isinstance(value, dict) and "size" in value:
        name, size = as_json(value.get("name")), value["size"]
        return say(f"Datei {name} ({size} Bytes)", f"file {name} ({size} bytes)")
    label = dict(field.choices).get(value) if isinstance(value, str) else None
    return f"{label} ({as_json(value)})" if label and label != value else as_json(value)


def _visible(line: str) -> str:
    """Escapes what could pose as a further line, hide a part of the text or reverse it."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in line)
